//! The runs that have a task at this daemon.

use std::{collections::hash_map::Entry, panic::AssertUnwindSafe, sync::Arc};

use futures_util::FutureExt;

use crate::{
    engine::Halt,
    model::{Reason, ReasonCode, RunId},
    runs::Runs,
};

/// For as long as this is held, the run can be cancelled, and gets no second task.
pub struct Activity {
    runs: Arc<Runs>,
    pub id: RunId,
    pub halt: Halt,
}

impl Drop for Activity {
    fn drop(&mut self) {
        self.runs.active.lock().remove(&self.id);
    }
}

impl Runs {
    /// `None` if the run has a task already.
    pub fn activate(self: &Arc<Self>, id: RunId) -> Option<Activity> {
        let halt = Halt::under(self.stop.clone());
        let mut active = self.active.lock();
        let Entry::Vacant(place) = active.entry(id) else {
            return None;
        };
        place.insert(halt.cancel.clone());
        Some(Activity {
            runs: self.clone(),
            id,
            halt,
        })
    }

    pub fn halt(&self, id: RunId) {
        if let Some(cancel) = self.active.lock().get(&id) {
            cancel.cancel();
        }
    }

    /// Awaits a run's work, unless that panics, the store refuses its events, or the daemon can
    /// wait no longer.
    pub async fn guard<T>(&self, run: RunId, work: impl Future<Output = T>) -> Result<T, Reason> {
        tokio::select! {
            biased;
            done = AssertUnwindSafe(work).catch_unwind() => {
                done.map_err(|_| ReasonCode::Exception.because("swittest failed; its log has the cause"))
            }
            refused = self.store.journal.refusal(run) => Err(refused.into()),
            () = self.abort.cancelled() => Err(Halt::interrupted()),
        }
    }
}
