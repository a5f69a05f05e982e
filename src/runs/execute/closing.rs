//! Ending a run that cannot go on. It works from the stored rows alone, so it serves after a crash too.

use std::time::Duration;

use crate::{
    engine::{Halt, TestOutcome},
    model::{Reason, ReasonCode, RunEvent, RunId, RunState},
    store::{Refused, Store, Sweep, SweepScope, Unsettled},
};

/// How long closing may take when the daemon is stopping.
pub const LIMIT: Duration = Duration::from_secs(3);

/// Settles, with this reason, every test that has no verdict and is in no other daemon's hands. The last ends the run.
pub async fn close(store: &Store, run: RunId, reason: &Reason) {
    store.journal.forget_refusal(run);
    let Err(refused) = settle_and_end(store, run, reason).await else { return };
    store.journal.forget_refusal(run);
    if let Err(error) = store.end_without_events(run, &refused.to_string()).await {
        tracing::error!(%run, %error, "cannot end the run; the next start tries again");
    }
}

async fn settle_and_end(store: &Store, run: RunId, reason: &Reason) -> Result<(), Refused> {
    let journal = store.journal(run);
    match reason.code {
        ReasonCode::Cancelled => journal.record(RunEvent::RunStopping { state: RunState::Cancelled }),
        ReasonCode::Interrupted | ReasonCode::Exception => {
            journal.record(RunEvent::RunStopping { state: RunState::Interrupted })
        }
        _ => {}
    }
    journal.sweep(sweep(SweepScope::Rest, reason.clone())).await?;
    journal.record(RunEvent::SessionEnded);
    journal.try_flush().await
}

impl From<Refused> for Reason {
    fn from(refused: Refused) -> Self {
        ReasonCode::Exception.because(refused.to_string())
    }
}

/// Closes a run that this daemon was carrying out.
pub async fn end_early(store: &Store, run: RunId, reason: &Reason) {
    tracing::warn!(reason = reason.to_string(), "ended early");
    close(store, run, reason).await;
}

/// Settles the tests of a shared run that daemons had begun which are gone. The run goes on.
pub async fn interrupt_abandoned(store: &Store, run: RunId) {
    if let Err(refused) = store.journal(run).sweep(sweep(SweepScope::Abandoned, abandoned(store))).await {
        end_early(store, run, &refused.into()).await;
    }
}

/// Why the work of a daemon that is gone has ended.
pub fn abandoned(store: &Store) -> Reason {
    if store.is_shared() {
        ReasonCode::Interrupted.because("its daemon stopped, or was silent for longer than store.lease")
    } else {
        Halt::interrupted()
    }
}

fn sweep(scope: SweepScope, reason: Reason) -> Sweep {
    let ending = move |Unsettled { attempt, name, has_payment }| {
        TestOutcome::ended_early(attempt, has_payment, &reason).ending(attempt, name, false)
    };
    Sweep { scope, ending: Box::new(ending) }
}
