//! Why a call to a remote Switcloud failed.

use reqwest::StatusCode;

use crate::model::{Reason, ReasonCode};

#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct CallError {
    pub message: String,
    pub status: Option<StatusCode>,
    /// Whether the same call would fail again.
    pub is_final: bool,
}

pub type CallResult<T> = Result<T, CallError>;

impl CallError {
    /// An error that swittest found itself, without calling Switcloud.
    pub fn local(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            status: None,
            is_final: true,
        }
    }
}

impl From<CallError> for Reason {
    fn from(failure: CallError) -> Self {
        ReasonCode::Switcloud.because(failure.message)
    }
}
