//! What the writer can be asked to do.

use tokio::sync::oneshot;

use super::{
    claim::Claim, new_run::NewRun, notice::Notice, origin::OriginError, pending::PendingEvent,
    sweep::Sweep,
};
use crate::{
    model::{AttemptId, RunId},
    store::{database::sql::Sql, topics::Topic},
};

/// Why a write can never be stored, though others can.
#[derive(Debug, Clone, thiserror::Error)]
#[error("the store refused a write: {0}")]
pub struct Refused(pub String);

/// The channel for the writer's answer. It is dropped if the writer is gone, or if the daemon's
/// epoch is over.
pub type Done<T> = oneshot::Sender<Result<T, Refused>>;

pub enum WriteRequest {
    Change {
        change: RowChange,
        /// Receives the number of rows that changed.
        done: Done<u64>,
    },
    Create {
        run: Box<NewRun>,
        done: Done<Result<RunId, OriginError>>,
    },
    Append {
        run: RunId,
        events: Vec<PendingEvent>,
        then: Option<AfterAppend>,
        on_failure: OnFailure,
        /// Receives the attempt that was claimed.
        done: Done<Option<AttemptId>>,
    },
}

/// What the writer does with a request while the store cannot write.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OnFailure {
    Retry,
    /// A client waits for the answer. It is told of the failure, and the write is never made.
    GiveUp,
}

/// Statements that change rows other than a run's events.
pub struct RowChange {
    pub statements: Vec<Sql>,
    /// The topic to fire if a row changes.
    pub topic: Option<Topic>,
    /// What to tell the webhooks if a row changes.
    pub notice: Option<Notice>,
    pub on_failure: OnFailure,
}

impl RowChange {
    pub fn new(statements: Vec<Sql>) -> Self {
        Self {
            statements,
            topic: None,
            notice: None,
            on_failure: OnFailure::Retry,
        }
    }
}

/// What follows an append in the same commit.
pub enum AfterAppend {
    Claim(Claim),
    Sweep(Sweep),
}

impl WriteRequest {
    /// Returns a request that changes nothing, and is answered after the next commit.
    pub fn nothing(done: Done<u64>) -> Self {
        let change = RowChange {
            on_failure: OnFailure::GiveUp,
            ..RowChange::new(Vec::new())
        };
        Self::Change { change, done }
    }

    pub fn is_retried(&self) -> bool {
        match self {
            Self::Change { change, .. } => change.on_failure == OnFailure::Retry,
            Self::Create { .. } => false,
            Self::Append { on_failure, .. } => *on_failure == OnFailure::Retry,
        }
    }

    pub fn refuse(self, why: Refused) {
        match self {
            Self::Change { done, .. } => done.send(Err(why)).ok(),
            Self::Create { done, .. } => done.send(Err(why)).ok(),
            Self::Append { done, .. } => done.send(Err(why)).ok(),
        };
    }
}
