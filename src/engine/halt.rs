//! The things that stop a run early.

use std::sync::{Arc, OnceLock};

use tokio_util::sync::CancellationToken;

use crate::model::{Reason, ReasonCode};

#[derive(Clone, Default)]
pub struct Halt {
    /// This run is to stop.
    pub cancel: CancellationToken,
    /// The daemon is stopping.
    pub stop: CancellationToken,
    /// The test that made the run cancel itself.
    first_failure: Arc<OnceLock<u32>>,
}

impl Halt {
    pub fn under(stop: CancellationToken) -> Self {
        Self { stop, ..Self::default() }
    }

    pub fn cancelled() -> Reason {
        ReasonCode::Cancelled.because("the run was cancelled")
    }

    pub fn interrupted() -> Reason {
        ReasonCode::Interrupted.because("the daemon stopped")
    }

    pub fn fail_fast(&self, test: u32) {
        self.first_failure.get_or_init(|| test);
        self.cancel.cancel();
    }

    /// Awaits `work`, unless the run is halted first, or already has been.
    pub async fn unless<T>(&self, work: impl Future<Output = T>) -> Result<T, Reason> {
        let failed =
            |test| ReasonCode::Cancelled.because(format!("test {test} failed, and the run has fail_fast"));
        tokio::select! {
            biased;
            () = self.cancel.cancelled() => Err(self.first_failure.get().map_or_else(Self::cancelled, failed)),
            () = self.stop.cancelled() => Err(Self::interrupted()),
            done = work => Ok(done),
        }
    }
}
