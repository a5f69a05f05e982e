//! Checks that one device follows the rules of the protocol, as an aid to the device's developer.

mod card_payment;
mod rules;

use std::{sync::Arc, time::Duration};

use tokio::{sync::mpsc, time::timeout};

pub use card_payment::CardPayment;
pub use rules::{ConformSetup, DeviceUnderTest, RULES, RuleResult};

use crate::lab::{DeviceHandler, NewConnection};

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
