//! The one connection that writes, to either database.

use std::fs::File;

use tokio::task::spawn_blocking;

use super::{commit, commit::Committed, journal::Write, projection::Projections};
use crate::store::{
    Subscribers,
    backend::{
        database::Database,
        error::{CommitError, DatabaseResult, OpenCause},
        postgres,
        postgres::Postgres,
        sql::sql,
        sqlite::Sqlite,
        transaction::Transaction,
    },
    cluster::{epoch::NO_DAEMON, fenced_writer::FencedWriter},
    settings::{Location, StoreSettings},
};

pub enum WriteConnection {
    Sqlite(SqliteWriter),
    Postgres(Box<FencedWriter>),
}

impl WriteConnection {
    /// Opens the database, and creates or migrates it as needed. `name` is what other daemons call
    /// this one.
    pub async fn open(settings: &StoreSettings, name: &str) -> Result<(Database, Self), OpenCause> {
        Ok(match &settings.url {
            Location::Sqlite(file) => {
                let file = file.clone();
                let (database, connection, _lock) = spawn_blocking(move || Sqlite::open(&file))
                    .await
                    .map_err(std::io::Error::from)??;
                let writer = SqliteWriter {
                    connection,
                    projections: Projections::new(),
                    _lock,
                };
                (Database::Sqlite(database), Self::Sqlite(writer))
            }
            Location::Postgres(url) => {
                let database = Postgres::open(url, settings.lease.0).await?;
                let mut writer = FencedWriter::new(&database, name);
                writer.join().await?;
                (
                    Database::Postgres(database),
                    Self::Postgres(Box::new(writer)),
                )
            }
        })
    }

    pub fn fence(&self) -> u64 {
        match self {
            Self::Sqlite(_) => NO_DAEMON,
            Self::Postgres(connection) => connection.fence,
        }
    }

    pub async fn commit(
        &mut self,
        batch: &[Write],
        subscribers: &Subscribers,
    ) -> Result<Committed, CommitError> {
        match self {
            Self::Sqlite(connection) => Ok(connection.commit(batch, subscribers).await?),
            Self::Postgres(connection) => {
                postgres::with_timeout(connection.commit(batch, subscribers)).await
            }
        }
    }

    /// Whether the last batch may be on disk although it reported an error. It must then be retried
    /// unchanged.
    pub fn is_in_doubt(&self) -> bool {
        matches!(self, Self::Postgres(connection) if connection.in_doubt.is_some())
    }

    /// Takes a new fencing number.
    pub async fn rejoin(&mut self) -> DatabaseResult<()> {
        match self {
            Self::Sqlite(_) => Ok(()),
            Self::Postgres(connection) => postgres::with_timeout(connection.join()).await,
        }
    }

    pub async fn close(self) -> DatabaseResult<()> {
        match self {
            Self::Sqlite(writer) => Ok(writer.connection.close().map_err(|(_, error)| error)?),
            Self::Postgres(connection) => connection.leave().await,
        }
    }
}

pub struct SqliteWriter {
    connection: rusqlite::Connection,
    /// The projections of unfinished runs. Nobody else writes those rows, so they need not be read
    /// again.
    projections: Projections,
    _lock: File,
}

impl SqliteWriter {
    /// Without a batch, writes something that changes nothing, to learn whether writing works.
    pub async fn commit(
        &mut self,
        batch: &[Write],
        subscribers: &Subscribers,
    ) -> DatabaseResult<Committed> {
        let attempt = async {
            let mut transaction = Transaction::Sqlite(&mut self.connection).begin().await?;
            if batch.is_empty() {
                transaction.execute(sql!("PRAGMA user_version = 0")).await?;
            }
            let committed = commit::apply(
                &mut transaction,
                batch,
                subscribers,
                NO_DAEMON,
                &mut self.projections,
            )
            .await?;
            transaction.commit().await.map(|()| committed)
        };
        let outcome = attempt.await;
        if outcome.is_err() {
            self.projections.clear();
            // Some errors end the transaction by themselves, so this may have nothing to do.
            self.connection.execute_batch("ROLLBACK").ok();
        }
        outcome
    }
}
