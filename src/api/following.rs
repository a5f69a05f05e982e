//! Waits for a run's events or for its end, within `limits.followers`.

use std::time::Duration;

use futures_util::{Stream, StreamExt};
use tokio::time::sleep;

use super::Api;
use crate::{
    model::{Event, Problem, ProblemCode, Run},
    store::StoreError,
};

/// How long a client may go on reading when the daemon stops, so that it gets the events that the
/// stop caused.
const SHUTDOWN_GRACE: Duration = Duration::from_millis(500);

impl Api {
    /// Streams the run's events whose number is above `after`, until the run ends or the daemon
    /// stops.
    pub fn follow(
        &self,
        run: &Run,
        after: u64,
    ) -> Result<impl Stream<Item = Result<Event, StoreError>> + use<>, Problem> {
        Ok(self
            .store
            .results
            .follow(run, after)
            .take_until(self.admit_follower()?))
    }

    /// Resolves when the run ends or the daemon stops.
    pub async fn await_end(&self, run: &Run) -> Result<(), Problem> {
        tokio::select! {
            () = self.store.runs.until(run.id, |status| status.run.state.has_ended()) => {}
            () = self.admit_follower()? => {}
        }
        Ok(())
    }

    /// Takes one of the `limits.followers` permits. The future holds it, and resolves when the
    /// daemon stops.
    fn admit_follower(&self) -> Result<impl Future<Output = ()> + use<>, Problem> {
        let Ok(permit) = self.followers.clone().try_acquire_owned() else {
            return Err(ProblemCode::TooMany
                .because("too many clients are following runs; see limits.followers"));
        };
        let closing = self.closing.clone();
        Ok(async move {
            let _permit = permit;
            closing.cancelled().await;
            sleep(SHUTDOWN_GRACE).await;
        })
    }
}
