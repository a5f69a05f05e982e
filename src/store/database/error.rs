//! The errors of the two databases, and which of them can go away by themselves.

use std::io;

use sqlx::{migrate::MigrateError, sqlite::SqliteError};

use crate::store::settings::Location;

/// SQLite's codes for a value that is too big, a constraint, a wrong type and a wrong parameter.
const SQLITE_DATA_CODES: [u8; 4] = [18, 19, 20, 25];
/// PostgreSQL's classes for cardinality, bad data, constraints, limits, and a trigger's errors.
const POSTGRES_DATA_CLASSES: [&str; 5] = ["21", "22", "23", "54", "P0"];

#[derive(Debug, thiserror::Error)]
#[error("cannot open the store {location}: {cause}")]
pub struct OpenError {
    pub location: Location,
    pub cause: OpenCause,
}

impl OpenError {
    /// Whether a later try may succeed. A server can be down for a while, or still starting.
    pub fn is_temporary(&self) -> bool {
        let has_no_answer = matches!(
            self.cause,
            OpenCause::Sql(_) | OpenCause::Migrate(MigrateError::Execute(_))
        );
        has_no_answer && matches!(self.location, Location::Postgres(_))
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
    #[error(
        "migrating it needs {needed} MiB of free space, and its disk has {free} MiB; \
         nothing was changed"
    )]
    DiskTooSmall { needed: u64, free: u64 },
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("{}", describe(.0))]
    Sql(#[from] sqlx::Error),
    #[error(transparent)]
    Migrate(#[from] MigrateError),
}

pub fn bad_value(cause: impl ToString) -> sqlx::Error {
    sqlx::Error::Decode(cause.to_string().into())
}

/// Returns the database's own message, without the codes and source locations that sqlx adds.
pub fn describe(error: &sqlx::Error) -> String {
    match error {
        sqlx::Error::Database(error) => error.message().to_owned(),
        sqlx::Error::PoolTimedOut => "the database does not answer".to_owned(),
        sqlx::Error::Decode(cause) => format!("a stored value is not as it should be: {cause}"),
        other => other.to_string(),
    }
}

/// Whether the data is the cause, so that trying again cannot help. A full disk, a lock or a lost
/// connection can go away, and an operator can repair a missing table or permission.
pub fn is_permanent(error: &sqlx::Error) -> bool {
    match error {
        sqlx::Error::Database(error) => {
            let code = error.code().unwrap_or_default();
            if error.try_downcast_ref::<SqliteError>().is_some() {
                // The lowest byte of an extended code is the primary code.
                code.parse::<u32>()
                    .is_ok_and(|code| SQLITE_DATA_CODES.contains(&(code as u8)))
            } else {
                POSTGRES_DATA_CLASSES
                    .iter()
                    .any(|class| code.starts_with(class))
            }
        }
        sqlx::Error::Encode(_) | sqlx::Error::Decode(_) | sqlx::Error::ColumnDecode { .. } => true,
        _ => false,
    }
}
