//! Why the store cannot do what it was asked.

use super::{
    database::error::{describe, is_permanent},
    rows::damage::Damage,
    write::{origin::OriginError, request::Refused},
};
use crate::model::RunId;

pub type StoreResult<T> = Result<T, StoreError>;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("the store cannot be read: {}", describe(.0))]
    Read(#[from] sqlx::Error),
    #[error("the store cannot write, so no run goes on: {0}")]
    Write(String),
    #[error(transparent)]
    Refused(#[from] Refused),
    #[error("run {0} has just been deleted, since it is older than store.keep_days")]
    Deleted(RunId),
    #[error(transparent)]
    RunOrigin(#[from] OriginError),
    #[error(transparent)]
    Damaged(#[from] Damage),
    /// Runs share equal definitions and configurations, so storing one again repairs it for all.
    #[error("{0}; submitting the same test again repairs it")]
    DamagedTest(Damage),
    #[error("the store cannot be copied: {}", describe(.0))]
    Copy(sqlx::Error),
}

impl StoreError {
    pub(super) fn closed() -> Self {
        Self::Write("it is closed".to_owned())
    }

    /// Whether the same read may succeed later.
    pub fn is_temporary(&self) -> bool {
        matches!(self, Self::Read(error) if !is_permanent(error))
    }

    /// Whether the cause is a damaged value of one run.
    pub fn is_damage(&self) -> bool {
        matches!(self, Self::Damaged(_) | Self::DamagedTest(_))
    }
}
