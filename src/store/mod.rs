//! All the SQL: the journal that writes events, and the queries that read them.

/// The two databases, and what hides their differences.
mod backend {
    pub mod checksum;
    pub mod copy;
    pub mod database;
    pub mod error;
    pub mod migrations;
    pub mod packed;
    pub mod postgres;
    pub mod row;
    pub mod sql;
    pub mod sqlite;
    pub mod transaction;
}
/// The way from an event to the disk: each run's journal, the one writer, and what it does in a
/// commit.
mod write {
    pub mod claim;
    pub mod commit;
    pub mod connection;
    pub mod health;
    pub mod journal;
    pub mod metrics;
    pub mod new_run;
    pub mod new_tests;
    pub mod origin;
    pub mod pending;
    pub mod projection;
    pub mod sweep;
    pub mod tables;
    pub mod writer;
}
/// The queries.
mod read {
    pub mod baseline;
    pub mod events;
    pub mod follow;
    pub mod history;
    pub mod messages;
    pub mod plans;
    pub mod results;
    pub mod rows;
    pub mod runs;
    pub mod stored_tests;
    pub mod summaries;
}
/// What is needed only when several daemons share a PostgreSQL database.
mod cluster {
    pub mod availability;
    pub mod benches;
    pub mod epoch;
    pub mod fenced_writer;
    pub mod lease;
    pub mod notices;
    pub mod ownership;
}
mod damage;
mod deliveries;
mod digests;
mod quarantines;
mod retention;
mod settings;
#[cfg(test)]
mod tests;
mod topics;
mod uploads;

use std::{sync::Arc, time::Duration};

use tokio::sync::{oneshot, watch};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

pub use backend::{copy::copy, error::OpenError, sqlite::Backup};
pub use cluster::availability::Availability;
pub use damage::Damage;
pub use deliveries::{Delivery, Notice, Subscribers};
pub use quarantines::QuarantineRecord;
pub use read::{
    history::HistoryFilter, messages::MessageCursor, rows::RunStatus, runs::RunFilter,
    stored_tests::StoredTests,
};
pub use settings::{Location, StoreSettings};
pub use uploads::Upload;
pub use write::{
    claim::Claim,
    journal::{Journal, Refused, RunJournal},
    new_run::{NewRun, Ownership},
    origin::OriginError,
    sweep::{Progress, Sweep, SweepScope, Unsettled},
};

use crate::{
    model::{RunEvent, RunId, Timestamp},
    store::backend::{error::DatabaseResult, row::SqlRow},
};
use backend::{
    database::Database,
    error::DatabaseError,
    sql::{Sql, json, sql, text},
};
use cluster::epoch::Epoch;
use topics::{Followers, Notifier, Topic};
use write::{
    connection::WriteConnection,
    health::WriteHealth,
    journal::{Change, Done, OnFailure, Write},
    metrics::StoreMetrics,
    pending::PendingEvent,
    writer::Writer,
};

const READERS: u32 = 4;
/// A long list is read in pieces that hold about this much JSON.
const BYTES_PER_READ: u64 = 256 << 10;
const RETRY_AFTER: Duration = Duration::from_secs(1);
/// How long closing waits for a writer that cannot write.
const CLOSE_WAIT: Duration = Duration::from_secs(2);

type Result<T, E = StoreError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("the store cannot be read: {0}")]
    Read(#[from] DatabaseError),
    #[error("the store cannot write, so no run goes on: {0}")]
    Write(String),
    #[error(transparent)]
    Refused(#[from] Refused),
    #[error("run {0} has just been deleted, since it is older than store.keep_days")]
    Deleted(RunId),
    #[error(transparent)]
    Origin(#[from] OriginError),
    #[error(transparent)]
    Damaged(#[from] Damage),
    /// Runs share equal definitions and configurations, so storing one again repairs it for all of
    /// them.
    #[error("{0}; submitting the same test again repairs it")]
    DamagedTest(Damage),
    #[error("the store cannot be copied: {0}")]
    Copy(String),
}

impl StoreError {
    /// Whether the same read may succeed later.
    pub fn is_temporary(&self) -> bool {
        matches!(self, Self::Read(error) if !error.is_permanent())
    }

    /// Whether the cause is a damaged value of one run.
    pub fn is_damage(&self) -> bool {
        matches!(self, Self::Damaged(_) | Self::DamagedTest(_))
    }
}

#[derive(Clone)]
pub struct Store {
    pub metrics: StoreMetrics,
    database: Database,
    pub journal: Journal,
    followers: Arc<Followers>,
    health: WriteHealth,
    epoch: watch::Receiver<Epoch>,
    closing: CancellationToken,
    writer: TaskTracker,
}

impl Store {
    /// Opens the database, creating and migrating it as needed. `name` is what other daemons call
    /// this one.
    pub async fn open(
        settings: &StoreSettings,
        name: &str,
        subscribers: Subscribers,
    ) -> Result<Self, OpenError> {
        let opened = WriteConnection::open(settings, name).await;
        let (database, connection) = opened.map_err(|cause| OpenError {
            location: settings.url.clone(),
            cause,
        })?;
        let ((journal, writes), (notifier, outgoing)) = (Journal::channel(), Notifier::channel());
        let epoch = watch::Sender::new(Epoch::new(connection.fence()));
        let store = Self {
            metrics: StoreMetrics::default(),
            followers: Arc::new(Followers::new(
                matches!(database, Database::Postgres(_)).then_some(notifier),
            )),
            database,
            journal,
            health: WriteHealth::default(),
            epoch: epoch.subscribe(),
            closing: CancellationToken::new(),
            writer: TaskTracker::new(),
        };

        Writer::new(connection, subscribers, writes, epoch, &store)
            .start(store.closing.clone(), &store.writer);
        store.writer.close();
        let (this, keep_days) = (store.clone(), settings.keep_days);
        tokio::spawn(store.closing.clone().run_until_cancelled_owned(async move {
            let retain = this.delete_runs_older_than(
                keep_days.map(|days| Duration::from_hours(24) * days.get()),
            );
            let cooperate = async {
                if let Database::Postgres(database) = &this.database {
                    tokio::join!(
                        database.keep_lease(&this),
                        database.pass_notices(&this, outgoing)
                    );
                }
            };
            tokio::join!(retain, cooperate)
        }));
        Ok(store)
    }

    /// Whether other daemons may use it too.
    pub fn is_shared(&self) -> bool {
        matches!(self.database, Database::Postgres(_))
    }

    pub fn journal(&self, run: RunId) -> RunJournal {
        self.journal.of(run)
    }

    /// Whether results can be stored.
    pub fn health(&self) -> Result<(), StoreError> {
        match &*self.health.0.borrow() {
            Some(cause) => Err(StoreError::Write(cause.clone())),
            None if self.writer.is_empty() => Err(closed()),
            None => Ok(()),
        }
    }

    /// Resolves once the writer has shown that it is alive. If it cannot write, this returns the
    /// cause.
    pub async fn check_writer(&self) -> Result<Option<StoreError>, StoreError> {
        let ((nothing, committed), mut health) = (Write::nothing(), self.health.0.subscribe());
        let commit = async {
            self.journal.send(nothing).await;
            committed.await.map_err(|_| closed())
        };
        tokio::select! {
            biased;
            Ok(cause) = health.wait_for(Option::is_some) => Ok(cause.clone().map(StoreError::Write)),
            committed = commit => committed.map(|_| None),
        }
    }

    /// Stores a new run and returns its ID. If an earlier run has the same idempotency key, returns
    /// that run's ID instead.
    pub async fn create(&self, run: NewRun) -> Result<RunId, StoreError> {
        self.health()?;
        Ok(self
            .submit(|done| Write::Create {
                run: Box::new(run),
                done,
            })
            .await??)
    }

    /// Commits a statement, and returns the number of rows that it changed.
    async fn change(&self, statement: Sql, topic: Option<Topic>) -> Result<u64> {
        self.apply(Change {
            topic,
            ..Change::new(vec![statement])
        })
        .await
    }

    async fn apply(&self, change: Change) -> Result<u64> {
        self.submit(|done| Write::Change { change, done }).await
    }

    /// Copies all that has been committed. Returns `None` on PostgreSQL.
    pub async fn back_up(&self) -> Result<Option<Backup>> {
        let Database::Sqlite(database) = &self.database else {
            return Ok(None);
        };
        database
            .back_up()
            .await
            .map(Some)
            .map_err(|error| StoreError::Copy(error.to_string()))
    }

    /// Stores one event of a run, which may belong to another daemon. After an error, it is not
    /// stored later.
    pub async fn append(&self, run: RunId, event: RunEvent) -> Result<()> {
        self.health()?;
        self.submit(|done| Write::Append {
            run,
            entries: vec![PendingEvent::now(event)],
            then: None,
            on_failure: OnFailure::GiveUp,
            done,
        })
        .await
        .map(drop)
    }

    /// Ends a run whose events the store refuses, by changing its row alone.
    pub async fn end_without_events(&self, run: RunId, why: &str) -> Result<()> {
        let end = sql!(
            "UPDATE runs SET state = 'interrupted', verdict = CASE WHEN fail > 0 THEN 'FAIL' ELSE 'NON CONCLUSIVE' END,
                objections = $2, ended_at = $3, waiting = NULL, held = NULL, last_event = last_event + 1
            WHERE id = $1 AND state IN ('queued', 'running')",
            text(run),
            json(&[why]),
            text(Timestamp::now())
        );
        self.apply(Change {
            topic: Some(Topic::Events(run)),
            notice: Some(Notice::RunEnded(run)),
            ..Change::new(vec![end])
        })
        .await?;
        self.followers.announce(Topic::Control(run));
        Ok(())
    }

    /// Sends a write to the writer, and returns its answer or the reason why the write was dropped.
    async fn submit<T>(&self, write: impl FnOnce(Done<T>) -> Write) -> Result<T> {
        let (done, answered) = oneshot::channel();
        self.journal.send(write(done)).await;
        Ok(answered
            .await
            .map_err(|_| self.health().err().unwrap_or_else(closed))??)
    }

    async fn read<T>(
        &self,
        query: Sql,
        each: impl Fn(&SqlRow) -> DatabaseResult<T>,
    ) -> Result<Vec<T>> {
        let rows = self.database.fetch(query).await?;
        Ok(rows.iter().map(each).collect::<DatabaseResult<_>>()?)
    }

    /// Leaves out the rows that cannot be read, so that one damaged row does not hide the others.
    async fn read_intact<T>(
        &self,
        table: &str,
        query: Sql,
        each: impl Fn(&SqlRow) -> DatabaseResult<T>,
    ) -> Result<Vec<T>> {
        let mut intact = Vec::new();
        for row in self.database.fetch(query).await? {
            match each(&row) {
                Ok(value) => intact.push(value),
                Err(error) => tracing::error!(table, %error, "left out a damaged row"),
            }
        }
        Ok(intact)
    }

    /// Commits the writes that are queued, and closes the database.
    pub async fn close(&self) {
        if let Database::Sqlite(database) = &self.database {
            // The last connection to close deletes the WAL, and only the writer may, so it closes
            // last.
            database.close_readers().await;
        }
        self.closing.cancel();
        if tokio::time::timeout(CLOSE_WAIT, self.writer.wait())
            .await
            .is_err()
        {
            tracing::error!("stopping with events that could not be stored");
        }
    }
}

fn closed() -> StoreError {
    StoreError::Write("it is closed".to_owned())
}
