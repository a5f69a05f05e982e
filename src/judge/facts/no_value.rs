//! Why a field has no value, and whether the terminal is to blame for that.

use std::fmt;

use crate::{
    emv::{
        Log,
        tlv::{TlvError, Unread},
    },
    model::{CheckResult, Part, Reason, ReasonCode},
};

/// Why there is no value to compare.
#[derive(Debug, Clone)]
pub enum NoValue {
    /// The terminal should have reported a value, so the check fails.
    NotReported(String),
    /// The terminal is not to blame, so the check is left unchecked.
    Unknowable(Reason),
}

impl NoValue {
    pub fn not_checked(why: impl Into<String>) -> Self {
        Self::Unknowable(ReasonCode::NotChecked.because(why))
    }

    pub fn made_elsewhere() -> Self {
        Self::not_checked("a payment that was made elsewhere has only status_code and duration_ms")
    }
}

impl From<NoValue> for CheckResult {
    fn from(no_value: NoValue) -> Self {
        match no_value {
            NoValue::NotReported(why) => Self::Failed(Some(ReasonCode::Expectation.because(why))),
            NoValue::Unknowable(reason) => Self::Unchecked(reason),
        }
    }
}

#[derive(Clone, Copy)]
pub enum SourceKind {
    Part(Part),
    Log(Log),
    Exchanges,
}

impl SourceKind {
    /// Classifies a problem with this source. A terminal must write its parts, so a bad part fails
    /// a check. Logs are optional, so a bad log leaves it unchecked.
    pub fn no_value(self, problem: &str) -> NoValue {
        let message = format!("the {self} {problem}");
        match self {
            Self::Part(_) => NoValue::NotReported(message),
            Self::Log(_) | Self::Exchanges => {
                NoValue::Unknowable(ReasonCode::MissingLog.because(message))
            }
        }
    }

    pub fn unreadable(self, unread: &Unread) -> NoValue {
        match &unread.cause {
            cause @ (TlvError::AmbiguousFiller { .. } | TlvError::Masked { .. }) => {
                NoValue::not_checked(format!("the {self} cannot be read {cause}"))
            }
            cause => self.no_value(&format!("is broken TLV {cause}")),
        }
    }
}

impl fmt::Display for SourceKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Part(part) => part.fmt(f),
            Self::Log(log) => write!(f, "{log} log"),
            Self::Exchanges => f.write_str("trace of the card"),
        }
    }
}
