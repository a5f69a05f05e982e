//! The one connection that writes, to either database.

use std::{fs::File, mem::take};

use sqlx::{AnyConnection, Connection};

use super::{
    commit::{self, CommitError, Committed},
    epoch::NO_DAEMON,
    fenced_writer::FencedWriter,
    notice::Subscribers,
    projection::Projections,
    request::WriteRequest,
};
use crate::{
    model::RunState,
    store::{
        database::{
            error::OpenCause,
            postgres::{ANSWER_WAIT, PostgresServer, within},
            sqlite,
        },
        settings::{Location, StoreSettings},
    },
};

pub enum WriteConnection {
    Sqlite {
        connection: AnyConnection,
        lock: File,
        /// The running runs as they were last committed, since no other daemon can change them.
        /// This saves each commit the query that reads their rows: one bench makes 1,230 payments a
        /// second with it, and 1,080 without.
        running: Projections,
    },
    Postgres(Box<FencedWriter>),
}

impl WriteConnection {
    /// Opens the database, and creates or migrates it as needed. `name` is what other daemons call
    /// this one.
    pub async fn open(settings: &StoreSettings, name: &str) -> Result<Self, OpenCause> {
        match &settings.url {
            Location::Sqlite(file) => {
                let lock = sqlite::lock(file)?;
                let connection = sqlite::open_writer(file).await?;
                Ok(Self::Sqlite {
                    connection,
                    lock,
                    running: Projections::new(),
                })
            }
            Location::Postgres(url) => {
                let server = PostgresServer::new(url);
                server.migrate().await?;
                let mut writer = FencedWriter::new(server, name, settings.lease.0);
                writer.join().await?;
                Ok(Self::Postgres(Box::new(writer)))
            }
        }
    }

    pub fn fence(&self) -> u64 {
        match self {
            Self::Sqlite { .. } => NO_DAEMON,
            Self::Postgres(writer) => writer.fence,
        }
    }

    pub async fn commit(
        &mut self,
        batch: &[WriteRequest],
        subscribers: &Subscribers,
    ) -> Result<Committed, CommitError> {
        match self {
            Self::Sqlite {
                connection,
                running,
                ..
            } => Ok(commit_to_file(connection, batch, subscribers, running).await?),
            Self::Postgres(writer) => within(ANSWER_WAIT, writer.commit(batch, subscribers)).await,
        }
    }

    /// Whether the last batch may be on disk although it reported an error. It must then be retried
    /// unchanged.
    pub fn is_in_doubt(&self) -> bool {
        matches!(self, Self::Postgres(writer) if writer.is_in_doubt())
    }

    /// Takes a new fencing number.
    pub async fn rejoin(&mut self) -> sqlx::Result<()> {
        match self {
            Self::Sqlite { .. } => Ok(()),
            Self::Postgres(writer) => within(ANSWER_WAIT, writer.join()).await,
        }
    }

    pub async fn close(self) -> sqlx::Result<()> {
        match self {
            Self::Sqlite {
                connection, lock, ..
            } => {
                connection.close().await?;
                drop(lock);
                Ok(())
            }
            Self::Postgres(writer) => writer.leave().await,
        }
    }
}

/// Without a batch, this writes something that changes nothing, to learn whether writing works.
async fn commit_to_file(
    connection: &mut AnyConnection,
    batch: &[WriteRequest],
    subscribers: &Subscribers,
    running: &mut Projections,
) -> sqlx::Result<Committed> {
    let mut transaction = connection.begin_with("BEGIN IMMEDIATE").await?;
    if batch.is_empty() {
        sqlx::raw_sql("PRAGMA user_version = 0")
            .execute(&mut *transaction)
            .await?;
    }
    let mut committed =
        commit::apply(&mut transaction, batch, subscribers, NO_DAEMON, running).await?;
    transaction.commit().await?;
    for (id, projection) in take(&mut committed.projections) {
        if projection.run.state == RunState::Running {
            running.insert(id, projection);
        }
    }
    Ok(committed)
}
