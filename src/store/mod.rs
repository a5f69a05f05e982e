//! All the SQL: the journal that writes events, and the queries that read them.

mod claim;
mod commit;
mod database;
mod follow;
mod journal;
mod ledger;
mod messages;
mod new_run;
mod new_tests;
mod quarantines;
mod queries;
mod results;
mod rows;
mod sql;
mod tally;
mod transaction;
mod upkeep;
mod uploads;
mod writer;

use std::{path::Path, sync::Arc, time::Duration};

use sqlx::SqlitePool;
use tokio::sync::{oneshot, watch};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

pub use claim::Claim;
pub use database::{OpenError, StoreSettings};
pub use journal::{Journal, RunJournal};
pub use messages::MessageCursor;
pub use new_run::NewRun;
pub use queries::{RunFilter, Standing};
pub use uploads::Upload;

use crate::model::RunId;
use follow::Followers;
use journal::Write;
use sql::{Row, Sql};
use tally::Tally;
use writer::Writer;

const RETRY_AFTER: Duration = Duration::from_secs(1);
/// How long closing waits for a writer that cannot write.
const CLOSE_WAIT: Duration = Duration::from_secs(2);

type Result<T, E = StoreError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("the store cannot be read: {0}")]
    Read(#[from] sqlx::Error),
    #[error("the store cannot write, so no run goes on: {0}")]
    Write(String),
    #[error("the store cannot be copied: {0}")]
    Copy(String),
}

#[derive(Clone)]
pub struct Store {
    pub tally: Tally,
    file: Arc<Path>,
    readers: SqlitePool,
    journal: Journal,
    followers: Arc<Followers>,
    /// Why the last commit failed, until one succeeds.
    trouble: watch::Receiver<Option<String>>,
    closing: CancellationToken,
    writer: TaskTracker,
}

impl Store {
    /// Opens the database, creating and migrating it as needed.
    pub async fn open(settings: &StoreSettings) -> Result<Self, OpenError> {
        let database::Opened { connection, readers, lock } = database::open(settings).await?;
        let (journal, writes) = Journal::channel();
        let (report, trouble) = watch::channel(None);
        let store = Self {
            tally: Tally::default(),
            file: settings.file.as_path().into(),
            readers,
            journal,
            followers: Arc::default(),
            trouble,
            closing: CancellationToken::new(),
            writer: TaskTracker::new(),
        };
        let writing = Writer::new(connection, store.followers.clone(), store.tally.clone(), report)
            .run(writes, store.closing.clone());
        store.writer.spawn(async move {
            writing.await;
            drop(lock);
        });
        store.writer.close();
        if let Some(days) = settings.keep_days {
            let (store, age) = (store.clone(), Duration::from_hours(24) * days.get());
            tokio::spawn(async move {
                store.closing.run_until_cancelled(store.delete_runs_older_than(age)).await
            });
        }
        Ok(store)
    }

    pub fn journal(&self, run: RunId) -> RunJournal {
        self.journal.of(run)
    }

    /// Whether results can be stored.
    pub fn health(&self) -> Result<(), StoreError> {
        match &*self.trouble.borrow() {
            Some(cause) => Err(StoreError::Write(cause.clone())),
            None if self.writer.is_empty() => Err(closed()),
            None => Ok(()),
        }
    }

    /// Resolves once the writer has shown that it is alive, with the reason if it cannot write.
    pub async fn pulse(&self) -> Result<Option<StoreError>, StoreError> {
        let (done, committed) = oneshot::channel();
        let mut trouble = self.trouble.clone();
        let commit = async {
            self.journal
                .send(Write::Append { run: RunId::now(), entries: Vec::new(), claim: None, done })
                .await;
            committed.await.map_err(|_| closed())
        };
        tokio::select! {
            biased;
            Ok(cause) = trouble.wait_for(Option::is_some) => Ok(cause.clone().map(StoreError::Write)),
            committed = commit => committed.map(|_| None),
        }
    }

    /// Stores a new run, and gives its ID; or the ID of the run that came first with its idempotency key.
    pub async fn create(&self, run: NewRun) -> Result<RunId, StoreError> {
        self.health()?;
        let (done, created) = oneshot::channel();
        self.journal.send(Write::Create { run: Box::new(run), done }).await;
        created.await.map_err(|_| self.health().err().unwrap_or_else(closed))
    }

    /// Returns when the change is on disk, or the store has closed.
    async fn change(&self, change: Sql) -> Result<()> {
        let (done, committed) = oneshot::channel();
        self.journal.send(Write::Change { change, done }).await;
        committed.await.map_err(|_| closed())
    }

    async fn read<T>(&self, query: Sql, each: impl Fn(&Row) -> sqlx::Result<T>) -> Result<Vec<T>> {
        let rows = query.fetch(&mut *self.readers.acquire().await?).await?;
        Ok(rows.iter().map(each).collect::<sqlx::Result<_>>()?)
    }

    /// Commits what has been handed in, and closes the database.
    pub async fn close(&self) {
        self.readers.close().await;
        self.closing.cancel();
        if tokio::time::timeout(CLOSE_WAIT, self.writer.wait()).await.is_err() {
            tracing::error!("stopping with events that could not be stored");
        }
    }
}

fn closed() -> StoreError {
    StoreError::Write("it is closed".to_owned())
}
