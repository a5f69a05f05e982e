//! Why a run cannot be made.

use crate::{
    document::{Diagnostic, Diagnostics},
    model::Run,
    store::StoreError,
    suite::{SelectionError, SuiteError},
    text::Unknown,
};

#[derive(Debug, thiserror::Error)]
pub enum SubmitError {
    #[error(transparent)]
    Plan(#[from] PlanError),
    #[error(transparent)]
    Store(#[from] StoreError),
    /// The run that the new one is made from is not in a state that allows this.
    #[error("{0}")]
    Conflict(String),
    #[error("{0}")]
    NothingToRun(String),
    #[error("the daemon is stopping, and takes no new run")]
    Stopping,
    #[error("the other daemons have given this one up; it is joining the lab again")]
    GivenUp,
    #[error(
        "{0} runs are queued or running, which is limits.queued_runs; \
         try again when some have ended"
    )]
    Full(usize),
    #[error("the run could not be submitted: {0}")]
    Panic(#[from] tokio::task::JoinError),
}

#[derive(Debug, thiserror::Error)]
pub enum PlanError {
    #[error("{0}")]
    NotJson(Diagnostic),
    #[error("{}", .0.abridged())]
    Invalid(#[from] Diagnostics),
    #[error("{0}")]
    Pool(#[from] Unknown),
    /// The request is valid, but its tests cannot run where it asks.
    #[error("{0}")]
    Unsuitable(String),
    #[error(transparent)]
    Suite(#[from] SuiteError),
    #[error(transparent)]
    Selection(#[from] SelectionError),
    #[error(
        "keep_card_data is refused, since the API is open to the network; \
         evidence.runs_may_keep_card_data allows it"
    )]
    KeepCardData,
}

pub fn must_have_ended(run: &Run) -> Result<(), SubmitError> {
    if run.state.has_ended() {
        return Ok(());
    }
    let why = format!(
        "run {} is still {}; wait for its end, or cancel it",
        run.id, run.state
    );
    Err(SubmitError::Conflict(why))
}
