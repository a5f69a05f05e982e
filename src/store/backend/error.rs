//! The errors of the two databases, and which of them can go away by themselves.

use std::io;

use rusqlite::ErrorCode;
use sqlx::migrate::MigrateError;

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
            (
                Location::Postgres(_),
                OpenCause::Sql(_) | OpenCause::Migrate(MigrateError::Execute(_))
            )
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
    #[error("its migration {0} is not the one that this version has")]
    OtherMigration(i64),
    #[error(
        "migrating it needs {needed} MiB of free space, and its disk has {free} MiB; nothing was changed"
    )]
    DiskTooSmall { needed: u64, free: u64 },
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Sql(#[from] DatabaseError),
    #[error(transparent)]
    Migrate(#[from] MigrateError),
}

/// Why a batch is not on disk, as far as is known.
#[derive(Debug, thiserror::Error)]
pub enum CommitError {
    #[error("this daemon was silent for longer than store.lease, and the others have given it up")]
    Fenced,
    #[error(transparent)]
    Sql(#[from] DatabaseError),
}

pub type DatabaseResult<T> = Result<T, DatabaseError>;

#[derive(Debug, thiserror::Error)]
pub enum DatabaseError {
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
    #[error("{}", describe(.0))]
    Postgres(#[from] sqlx::Error),
    #[error("a stored value is not as it should be: {0}")]
    Data(String),
}

impl From<sqlx::Error> for OpenCause {
    fn from(error: sqlx::Error) -> Self {
        Self::Sql(error.into())
    }
}

impl From<rusqlite::Error> for OpenCause {
    fn from(error: rusqlite::Error) -> Self {
        Self::Sql(error.into())
    }
}

/// PostgreSQL's own message, without the source location that sqlx adds.
fn describe(error: &sqlx::Error) -> String {
    match error {
        sqlx::Error::Database(error) => error.message().to_owned(),
        sqlx::Error::PoolTimedOut => "the database does not answer".to_owned(),
        other => other.to_string(),
    }
}

impl DatabaseError {
    pub fn data(cause: impl ToString) -> Self {
        Self::Data(cause.to_string())
    }

    /// Whether the data is the cause, so that trying again cannot help. A full disk, a lock or a
    /// lost connection can go away, and an operator can repair a missing table or permission.
    pub fn is_permanent(&self) -> bool {
        /// PostgreSQL's classes for cardinality, bad data, constraints, limits, and errors that a
        /// trigger raises.
        const POSTGRES_CLASSES: [&str; 5] = ["21", "22", "23", "54", "P0"];
        match self {
            Self::Sqlite(error) => matches!(
                error.sqlite_error_code(),
                Some(
                    ErrorCode::TooBig
                        | ErrorCode::ConstraintViolation
                        | ErrorCode::TypeMismatch
                        | ErrorCode::ParameterOutOfRange
                )
            ),
            Self::Postgres(sqlx::Error::Database(error)) => POSTGRES_CLASSES
                .iter()
                .any(|class| error.code().is_some_and(|code| code.starts_with(class))),
            Self::Postgres(error) => matches!(error, sqlx::Error::Encode(_)),
            Self::Data(_) => true,
        }
    }
}
