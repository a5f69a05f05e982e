//! Holds each payment of a run until a person lets it go.

use std::time::Duration;

use tokio::{sync::Mutex, time::timeout};

use crate::{
    model::{Interval, Reason, ReasonCode, RunEvent, RunId},
    store::{RunJournal, Store},
};

/// After this long the run is cancelled, so that it does not keep the bench for ever.
const MAX_HOLD: Interval = Interval(Duration::from_hours(1));

pub struct StepGate {
    store: Store,
    run: RunId,
    /// A script's threads are held one at a time.
    guard: Mutex<()>,
}

impl StepGate {
    pub fn new(store: Store, run: RunId) -> Self {
        Self {
            store,
            run,
            guard: Mutex::default(),
        }
    }

    /// Records a `payment_held`, and returns when the run has been continued.
    pub async fn hold(&self, held: RunEvent, journal: &RunJournal) -> Result<(), Reason> {
        let _guard = self.guard.lock().await;
        journal.record(held);
        journal.flush().await;
        let continued = self
            .store
            .runs
            .until(self.run, |status| status.run.held.is_none());
        timeout(MAX_HOLD.0, continued).await.map_err(|_| {
            ReasonCode::Cancelled.because(format!("nobody continued the run within {MAX_HOLD}"))
        })
    }
}
