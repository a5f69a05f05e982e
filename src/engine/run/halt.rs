//! The things that stop a run early.

use std::sync::{Arc, OnceLock};

use tokio_util::sync::CancellationToken;

use crate::model::{Reason, ReasonCode};

#[derive(Clone, Default)]
pub struct Halt {
    /// Cancelled when this run is to stop.
    pub cancel: CancellationToken,
    /// Cancelled when the daemon is stopping.
    pub stop: CancellationToken,
    /// The test that made the run cancel itself.
    first_failure: Arc<OnceLock<u32>>,
}

impl Halt {
    pub fn under(stop: CancellationToken) -> Self {
        Self {
            stop,
            ..Self::default()
        }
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

    /// Returns why the run has been halted, if it has.
    pub fn check(&self) -> Result<(), Reason> {
        if self.cancel.is_cancelled() {
            return Err(match self.first_failure.get() {
                Some(test) => ReasonCode::Cancelled
                    .because(format!("test {test} failed, and the run has fail_fast")),
                None => Self::cancelled(),
            });
        }
        if self.stop.is_cancelled() {
            return Err(Self::interrupted());
        }
        Ok(())
    }

    /// Resolves when the run is halted.
    pub async fn halted(&self) -> Reason {
        self.cancel.run_until_cancelled(self.stop.cancelled()).await;
        self.check()
            .expect_err("one of the two tokens has been cancelled")
    }

    /// Awaits `work`, unless the run is halted first, or already has been.
    pub async fn unless<T>(&self, work: impl Future<Output = T>) -> Result<T, Reason> {
        tokio::select! {
            biased;
            reason = self.halted() => Err(reason),
            done = work => Ok(done),
        }
    }
}
