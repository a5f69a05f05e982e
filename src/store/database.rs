//! The two back ends, as one thing to read and one to write with.

use std::{io, time::Duration};

use sqlx::migrate::MigrateError;

use super::{
    commit::Committed,
    health::describe,
    journal::Write,
    postgres::{self, Postgres},
    settings::Location,
    sql::{Sql, SqlRow},
    sqlite::{self, Sqlite},
};

#[derive(Debug, thiserror::Error)]
#[error("cannot open the store {location}: {cause}")]
pub struct OpenError {
    pub(super) location: Location,
    pub(super) cause: OpenFailure,
}

impl OpenError {
    /// A server can be away, or still starting.
    pub fn is_temporary(&self) -> bool {
        matches!(
            (&self.location, &self.cause),
            (Location::Postgres(_), OpenFailure::Sql(_) | OpenFailure::Migrate(MigrateError::Execute(_)))
        )
    }
}

#[derive(Debug, thiserror::Error)]
pub enum OpenFailure {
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

#[derive(Clone)]
pub enum Database {
    Sqlite(Sqlite),
    Postgres(Postgres),
}

impl Database {
    /// Creates and migrates it as needed.
    pub async fn open(
        location: &Location,
        name: &str,
        lease: Duration,
    ) -> Result<(Self, WriteConnection), OpenFailure> {
        Ok(match location {
            Location::Sqlite(file) => {
                let (database, connection) = Sqlite::open(file).await?;
                (Self::Sqlite(database), WriteConnection::Sqlite(connection))
            }
            Location::Postgres(url) => {
                let (database, connection) = Postgres::open(url, name, lease).await?;
                (Self::Postgres(database), WriteConnection::Postgres(Box::new(connection)))
            }
        })
    }

    pub async fn fetch(&self, query: Sql) -> sqlx::Result<Vec<SqlRow>> {
        match self {
            Self::Sqlite(database) => {
                query.on_sqlite().map(SqlRow::Sqlite).fetch_all(&database.readers).await
            }
            Self::Postgres(database) => {
                postgres::in_time(query.on_postgres().map(SqlRow::Postgres).fetch_all(&database.readers))
                    .await
            }
        }
    }

    /// One transaction, on a connection beside the writer's.
    pub async fn delete(&self, statements: Vec<Sql>) -> sqlx::Result<()> {
        match self {
            Self::Sqlite(database) => database.delete(statements).await,
            Self::Postgres(database) => database.delete(statements).await,
        }
    }
}

/// Why a batch is not on disk, as far as is known.
#[derive(Debug, thiserror::Error)]
pub enum CommitError {
    #[error("this daemon was silent for longer than store.lease, and the others have given it up")]
    Fenced,
    #[error("{}", describe(.0))]
    Sql(#[from] sqlx::Error),
}

/// The one connection that writes.
pub enum WriteConnection {
    Sqlite(sqlite::SqliteWriter),
    Postgres(Box<postgres::FencedWriter>),
}

impl WriteConnection {
    pub fn fence(&self) -> u64 {
        match self {
            Self::Sqlite(_) => super::epoch::NO_DAEMON,
            Self::Postgres(connection) => connection.fence,
        }
    }

    pub async fn commit(&mut self, batch: &[Write]) -> Result<Committed, CommitError> {
        match self {
            Self::Sqlite(connection) => Ok(connection.commit(batch).await?),
            Self::Postgres(connection) => postgres::in_time(connection.commit(batch)).await,
        }
    }

    /// The last batch may be on disk after all, so it must be offered again as it was.
    pub fn is_in_doubt(&self) -> bool {
        matches!(self, Self::Postgres(connection) if connection.in_doubt.is_some())
    }

    /// Takes a new fencing number.
    pub async fn rejoin(&mut self) -> sqlx::Result<()> {
        match self {
            Self::Sqlite(_) => Ok(()),
            Self::Postgres(connection) => postgres::in_time(connection.join()).await,
        }
    }

    pub async fn close(self) -> sqlx::Result<()> {
        match self {
            Self::Sqlite(connection) => connection.close().await,
            Self::Postgres(connection) => connection.leave().await,
        }
    }
}
