//! The two things that stop a run early.

use tokio_util::sync::CancellationToken;

use crate::model::{Reason, ReasonCode};

#[derive(Clone)]
pub struct Halt {
    /// Someone has cancelled this run.
    pub cancel: CancellationToken,
    /// The daemon is stopping.
    pub stop: CancellationToken,
}

impl Halt {
    pub fn cancelled() -> Reason {
        ReasonCode::Cancelled.because("the run was cancelled")
    }

    pub fn interrupted() -> Reason {
        ReasonCode::Interrupted.because("the daemon stopped")
    }

    /// Awaits `work`, unless the run is halted first, or already has been.
    pub async fn unless<T>(&self, work: impl Future<Output = T>) -> Result<T, Reason> {
        tokio::select! {
            biased;
            () = self.cancel.cancelled() => Err(Self::cancelled()),
            () = self.stop.cancelled() => Err(Self::interrupted()),
            done = work => Ok(done),
        }
    }
}
