//! A SQLite file, which one daemon has to itself.

mod transaction;

use std::{
    fs::{File, TryLockError},
    path::Path,
    sync::Arc,
};

use sqlx::{
    ConnectOptions, Connection, SqliteConnection, SqlitePool,
    migrate::Migrator,
    sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous},
};

pub use transaction::SqliteTransaction;

use super::{
    READERS,
    commit::{self, Committed, Projections},
    database::OpenFailure,
    epoch::NO_DAEMON,
    journal::Write,
    sql::Sql,
    transaction::Transaction,
};

pub static MIGRATIONS: Migrator = sqlx::migrate!("migrations/sqlite");

#[derive(Clone)]
pub struct Sqlite {
    pub file: Arc<Path>,
    pub readers: SqlitePool,
}

pub fn options(file: &Path) -> SqliteConnectOptions {
    SqliteConnectOptions::new().filename(file).disable_statement_logging()
}

impl Sqlite {
    pub async fn open(file: &Path) -> Result<(Self, SqliteWriter), OpenFailure> {
        let (_lock, read_only) = (lock(file)?, options(file).read_only(true));
        if file.exists() {
            // Only reads, so that a newer version's database is left exactly as it is.
            let mut reader = read_only.connect().await?;
            let version = version(&mut reader).await;
            reader.close().await?;
            if MIGRATIONS.iter().all(|known| known.version < version) {
                return Err(OpenFailure::Newer);
            }
        }
        let durable = options(file)
            .create_if_missing(true)
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Full)
            // A commit changes a few rows in each of many pages, and writes each of those whole.
            .page_size(2048)
            .pragma("wal_autocheckpoint", "2000")
            // What undoes a failed statement needs no file.
            .pragma("temp_store", "MEMORY");
        let mut connection = durable.connect().await?;
        MIGRATIONS.run(&mut connection).await?;
        let readers = SqlitePoolOptions::new()
            .max_connections(READERS)
            .test_before_acquire(false)
            .connect_lazy_with(read_only);
        Ok((
            Self { file: file.into(), readers },
            SqliteWriter { connection, projections: Projections::new(), _lock },
        ))
    }

    /// Writes all that has been committed to an empty file, as a database of its own.
    pub async fn back_up(&self, file: &Path) -> sqlx::Result<()> {
        let mut connection = options(&self.file).connect().await?;
        sqlx::query("VACUUM INTO $1").bind(file.to_string_lossy().as_ref()).execute(&mut connection).await?;
        connection.close().await?;
        // By the time that the copy is restored, its queued runs may have made their payments.
        let mut copy = options(file).connect().await?;
        sqlx::query("UPDATE runs SET stopping = 'interrupted' WHERE state = 'queued' AND stopping IS NULL")
            .execute(&mut copy)
            .await?;
        copy.close().await
    }

    /// What it deletes is overwritten, since it may be card data.
    pub async fn delete(&self, statements: Vec<Sql>) -> sqlx::Result<()> {
        let mut connection = options(&self.file).pragma("secure_delete", "ON").connect().await?;
        Transaction::Sqlite(SqliteTransaction::begin(&mut connection)).commit_all(statements).await?;
        connection.close().await
    }
}

/// The last migration. A database that has had none has no table of them.
pub async fn version(connection: &mut SqliteConnection) -> i64 {
    sqlx::query_scalar("SELECT max(version) FROM _sqlx_migrations").fetch_one(connection).await.unwrap_or(0)
}

/// A second daemon would take the first one's runs for those of a crash. The lock is a file of its
/// own, because closing any handle on the database would release SQLite's locks on it.
pub fn lock(database: &Path) -> Result<File, OpenFailure> {
    let database = database.canonicalize().unwrap_or_else(|_| database.to_owned());
    let lock = File::create(database.with_added_extension("lock"))?;
    match lock.try_lock() {
        Ok(()) => Ok(lock),
        Err(TryLockError::WouldBlock) => Err(OpenFailure::InUse),
        Err(TryLockError::Error(error)) => Err(error.into()),
    }
}

pub struct SqliteWriter {
    connection: SqliteConnection,
    /// Those of unfinished runs. Nobody else writes them, so they need not be read again.
    projections: Projections,
    _lock: File,
}

impl SqliteWriter {
    /// Without a batch, writes something that changes nothing, to learn whether writing works.
    pub async fn commit(&mut self, batch: &[Write]) -> sqlx::Result<Committed> {
        let attempt = async {
            let mut transaction = Transaction::Sqlite(SqliteTransaction::begin(&mut self.connection));
            if batch.is_empty() {
                transaction.execute(Sql::new("PRAGMA user_version = 0", Vec::new())).await?;
            }
            let committed = commit::apply(&mut transaction, batch, NO_DAEMON, &mut self.projections).await?;
            transaction.commit().await.map(|()| committed)
        };
        let outcome = attempt.await;
        if outcome.is_err() {
            self.projections.clear();
            // Some errors end the transaction by themselves, so this may have nothing to do.
            sqlx::query("ROLLBACK").execute(&mut self.connection).await.ok();
        }
        outcome
    }

    pub async fn close(self) -> sqlx::Result<()> {
        self.connection.close().await
    }
}
