//! Ending a run that cannot go on. It works from the stored rows alone, so it serves after a crash too.

use std::time::Duration;

use crate::{
    engine::Tested,
    model::{Reason, ReasonCode, RunEvent, RunId, RunState},
    store::{Store, StoreError},
};

/// How long closing may take when the daemon is stopping.
pub const LIMIT: Duration = Duration::from_secs(3);
const RETRY_AFTER: Duration = Duration::from_secs(1);

/// Settles every test that has no verdict, with this reason. The last of them ends the run.
pub async fn close(store: &Store, run: RunId, reason: &Reason) -> Result<(), StoreError> {
    let journal = store.journal(run);
    let stopping = match reason.code {
        ReasonCode::Cancelled => Some(RunState::Cancelled),
        ReasonCode::Interrupted | ReasonCode::Exception => Some(RunState::Interrupted),
        _ => None,
    };
    if let Some(state) = stopping {
        // The writer keeps order, so this also waits for whatever an aborted task had handed in.
        journal.record(RunEvent::RunStopping { state });
        journal.flush().await;
    }
    for test in store.unsettled(run).await? {
        journal.record(
            Tested::cut_short(test.step, test.has_payment, reason).ending(test.step, test.name, false),
        );
    }
    journal.record(RunEvent::SessionEnded);
    journal.flush().await;
    Ok(())
}

/// Closes a run, however long the store takes to be readable.
pub async fn close_at_last(store: &Store, run: RunId, reason: &Reason) {
    tracing::warn!(reason = reason.to_string(), "ended early");
    while let Err(error) = close(store, run, reason).await {
        tracing::error!(%error, "cannot end the run yet");
        tokio::time::sleep(RETRY_AFTER).await;
    }
}
