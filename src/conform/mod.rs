//! Holds one device to the rules of the protocol, for whoever is writing it.

mod rules;

use std::{net::SocketAddr, sync::Arc, time::Duration};

use tokio::{sync::mpsc, time::timeout};

pub use rules::{DeviceUnderTest, Finding, RULES};

use crate::{
    emv::Hex,
    lab::{DeviceHandler, NewConnection},
    model::{Config, Interval},
    switcloud::Embedded,
};

/// What the rules are tried with.
pub struct Setup {
    pub switcloud: Arc<Embedded>,
    /// Our address, as the device reached it.
    pub reached_at: SocketAddr,
    pub patience: Interval,
    /// A person may have to present a card for the payment.
    pub payment_patience: Interval,
    pub config: Arc<Config>,
    pub transaction_data: Hex,
    pub card: Option<String>,
}

/// Takes the devices that connect, and passes the first on.
pub struct Reception(mpsc::Sender<NewConnection>);

impl Reception {
    pub fn new() -> (Arc<Self>, FirstDevice) {
        let (sender, receiver) = mpsc::channel(1);
        (Arc::new(Self(sender)), FirstDevice(receiver))
    }
}

impl DeviceHandler for Reception {
    async fn handle(self: Arc<Self>, arrival: NewConnection) {
        self.0.try_send(arrival).ok();
    }
}

pub struct FirstDevice(mpsc::Receiver<NewConnection>);

impl FirstDevice {
    pub async fn within(mut self, limit: Duration) -> Option<NewConnection> {
        timeout(limit, self.0.recv()).await.ok()?
    }
}
