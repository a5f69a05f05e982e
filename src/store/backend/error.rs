//! The errors of the two databases, and which of them can go away by themselves.

use std::io;

use sqlx::{migrate::MigrateError, sqlite::SqliteError};

use crate::store::settings::Location;

#[derive(Debug, thiserror::Error)]
#[error("cannot open the store {location}: {cause}")]
pub struct OpenError {
    pub location: Location,
    pub cause: OpenCause,
}

impl OpenError {
    /// Whether a later try may succeed. A server can be down for a while, or still starting.
    pub fn is_temporary(&self) -> bool {
        matches!(
            (&self.location, &self.cause),
            (Location::Postgres(_), OpenCause::Sql(_) | OpenCause::Migrate(MigrateError::Execute(_)))
        )
    }
}

#[derive(Debug, thiserror::Error)]
pub enum OpenCause {
    #[error("another daemon is using it; stop that one, or set store.url to another file")]
    InUse,
    #[error("it was written by a newer version of swittest")]
    Newer,
    #[error("its encoding is {0}; create it with ENCODING 'UTF8'")]
    Encoding(String),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("{}", describe(.0))]
    Sql(#[from] sqlx::Error),
    #[error(transparent)]
    Migrate(#[from] MigrateError),
}

/// Why a batch is not on disk, as far as is known.
#[derive(Debug, thiserror::Error)]
pub enum CommitError {
    #[error("this daemon was silent for longer than store.lease, and the others have given it up")]
    Fenced,
    #[error("{}", describe(.0))]
    Sql(#[from] sqlx::Error),
}

/// The database's own message, without the source location that sqlx adds.
pub fn describe(error: &sqlx::Error) -> String {
    match error {
        sqlx::Error::Database(error) => error.message().to_owned(),
        sqlx::Error::PoolTimedOut => "the database does not answer".to_owned(),
        other => other.to_string(),
    }
}

/// Whether the data of a write is the cause, so that trying again cannot help. A full disk, a lock or a lost
/// connection can go away, and an operator can repair a missing table or permission.
pub fn is_permanent(error: &sqlx::Error) -> bool {
    /// SQLite's TOOBIG, CONSTRAINT, MISMATCH and RANGE.
    const SQLITE_CODES: [u32; 4] = [18, 19, 20, 25];
    /// PostgreSQL's classes for cardinality, bad data, constraints, limits, and errors that a trigger raises.
    const POSTGRES_CLASSES: [&str; 5] = ["21", "22", "23", "54", "P0"];
    match error {
        sqlx::Error::Database(error) => {
            let code = error.code().unwrap_or_default();
            match error.try_downcast_ref::<SqliteError>() {
                Some(_) => {
                    code.parse::<u32>().is_ok_and(|extended| SQLITE_CODES.contains(&(extended & 0xFF)))
                }
                None => POSTGRES_CLASSES.iter().any(|class| code.starts_with(class)),
            }
        }
        sqlx::Error::Decode(_)
        | sqlx::Error::ColumnDecode { .. }
        | sqlx::Error::Encode(_)
        | sqlx::Error::RowNotFound => true,
        _ => false,
    }
}
