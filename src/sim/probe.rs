//! The simulated probe: it holds a card against the POI's reader until the POI has read it.

use std::time::Duration;

use tokio::{sync::watch, time::timeout};

use crate::{
    device::{Reaction, Responder},
    protocol::StartPayment,
};

/// How long a POI looks for a card before it decides that there is none.
const CARD_WAIT: Duration = Duration::from_secs(2);

/// Its clones share the card that is being presented.
#[derive(Clone, Default)]
pub struct SimulatedProbe(watch::Sender<Option<String>>);

impl SimulatedProbe {
    /// Waits for a card and takes it. The simulated POI calls this.
    pub async fn read_card(&self) -> Option<String> {
        timeout(CARD_WAIT, self.0.subscribe().wait_for(Option::is_some))
            .await
            .ok()?
            .ok()?;
        self.0.send_replace(None)
    }
}

/// Removes the card when a payment is abandoned, so that the next payment cannot read it.
struct CardGuard<'a>(&'a SimulatedProbe);

impl Drop for CardGuard<'_> {
    fn drop(&mut self) {
        self.0.0.send_replace(None);
    }
}

impl Responder for SimulatedProbe {
    async fn start_payment(&mut self, request: StartPayment) -> Reaction {
        self.0.send_replace(request.vcard_data);
        let _guard = CardGuard(self);
        self.0
            .subscribe()
            .wait_for(Option::is_none)
            .await
            .expect("this probe is the sender");
        Ok(()).into()
    }
}
