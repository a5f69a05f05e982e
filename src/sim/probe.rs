//! The simulated probe: it holds a card against the POI's reader until the POI has read it.

use std::time::Duration;

use tokio::{sync::watch, time::timeout};

use super::device::{Device, FORMAT_ERROR, Reaction, error};
use crate::{
    model::{Credentials, Status},
    protocol::StartPayment,
};

/// How long a POI looks for a card before it decides that there is none.
const CARD_WAIT: Duration = Duration::from_secs(2);

/// Its clones share the card that is being presented.
#[derive(Clone, Default)]
pub struct Probe(watch::Sender<Option<String>>);

impl Probe {
    /// The POI's side.
    pub async fn read_card(&self) -> Option<String> {
        timeout(CARD_WAIT, self.0.subscribe().wait_for(Option::is_some)).await.ok()?.ok()?;
        self.0.send_replace(None)
    }
}

/// Takes the card away when the payment is given up, so that it cannot serve the next.
struct Presented<'a>(&'a Probe);

impl Drop for Presented<'_> {
    fn drop(&mut self) {
        self.0.0.send_replace(None);
    }
}

impl Device for Probe {
    async fn log_in(&mut self, _: Credentials) -> Result<(), Status> {
        Err(error(FORMAT_ERROR, "a probe takes no credentials"))
    }

    async fn start_payment(&mut self, order: StartPayment) -> Reaction {
        self.0.send_replace(order.vcard_data);
        let _presented = Presented(self);
        self.0.subscribe().wait_for(Option::is_none).await.expect("this probe is the sender");
        Ok(()).into()
    }
}
