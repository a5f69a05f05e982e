//! Checks that one device follows the rules of the protocol, as an aid to the device's developer.

mod rules;

use std::{net::SocketAddr, sync::Arc, time::Duration};

use tokio::{sync::mpsc, time::timeout};

pub use rules::{DeviceUnderTest, RULES, RuleResult};

use crate::{
    emv::Hex,
    lab::{DeviceHandler, NewConnection},
    model::{Config, Interval},
    switcloud::Embedded,
};

/// The inputs and time limits of a conformance check.
pub struct ConformSetup {
    pub switcloud: Arc<Embedded>,
    /// Our address, as the device reached it.
    pub reached_at: SocketAddr,
    pub reply_timeout: Interval,
    /// The payment has its own time limit, because a person may have to present a card.
    pub payment_timeout: Interval,
    pub config: Arc<Config>,
    pub transaction_data: Hex,
    pub card: Option<String>,
}

/// Accepts device connections, and passes the first one to [`FirstDevice`].
pub struct FirstDeviceHandler(mpsc::Sender<NewConnection>);

impl FirstDeviceHandler {
    pub fn new() -> (Arc<Self>, FirstDevice) {
        let (sender, receiver) = mpsc::channel(1);
        (Arc::new(Self(sender)), FirstDevice(receiver))
    }
}

impl DeviceHandler for FirstDeviceHandler {
    async fn handle(self: Arc<Self>, connection: NewConnection) {
        self.0.try_send(connection).ok();
    }
}

pub struct FirstDevice(mpsc::Receiver<NewConnection>);

impl FirstDevice {
    pub async fn within(mut self, limit: Duration) -> Option<NewConnection> {
        timeout(limit, self.0.recv()).await.ok()?
    }
}
