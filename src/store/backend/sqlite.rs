//! A SQLite file, which one daemon has to itself.

use std::{
    fs::{File, TryLockError},
    mem::take,
    path::Path,
    sync::Arc,
};

use sqlx::{
    ConnectOptions, Connection, SqliteConnection, SqlitePool,
    sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous},
};

use super::{
    error::OpenCause,
    migrations,
    sql::{Sql, SqlRow, SqlValue, sql},
};
use crate::store::READERS;

#[derive(Clone)]
pub struct Sqlite {
    pub file: Arc<Path>,
    pub readers: SqlitePool,
}

pub fn options(file: &Path) -> SqliteConnectOptions {
    SqliteConnectOptions::new().filename(file).disable_statement_logging()
}

impl Sqlite {
    /// Also returns the connection that writes, and the lock that keeps other daemons out.
    pub async fn open(file: &Path) -> Result<(Self, SqliteConnection, File), OpenCause> {
        let (lock, read_only) = (lock(file)?, options(file).read_only(true));
        if file.exists() {
            // This connection only reads, so that a newer version's database is left exactly as it is.
            let mut reader = read_only.connect().await?;
            let version = version(&mut reader).await;
            reader.close().await?;
            if version > migrations::LATEST {
                return Err(OpenCause::Newer);
            }
        }
        let durable = options(file)
            .create_if_missing(true)
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Full)
            // Pages are small, because a commit changes a few rows in each of many pages and writes each page
            // whole.
            .page_size(2048)
            .pragma("wal_autocheckpoint", "2000")
            // Statement journals stay in memory.
            .pragma("temp_store", "MEMORY");
        let mut connection = durable.connect().await?;
        migrations::sqlite().run(&mut connection).await?;
        let readers = SqlitePoolOptions::new()
            .max_connections(READERS)
            .test_before_acquire(false)
            .connect_lazy_with(read_only);
        Ok((Self { file: file.into(), readers }, connection, lock))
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
}

/// The number of the last migration, or 0 if the database has had none.
pub async fn version(connection: &mut SqliteConnection) -> i64 {
    sqlx::query_scalar("SELECT max(version) FROM _sqlx_migrations").fetch_one(connection).await.unwrap_or(0)
}

/// Keeps a second daemon out, which would take the first one's runs for the remains of a crash. The lock is a file
/// of its own, because closing any handle on the database would release SQLite's locks on it.
pub fn lock(database: &Path) -> Result<File, OpenCause> {
    let database = database.canonicalize().unwrap_or_else(|_| database.to_owned());
    let lock = File::create(database.with_added_extension("lock"))?;
    match lock.try_lock() {
        Ok(()) => Ok(lock),
        Err(TryLockError::WouldBlock) => Err(OpenCause::InUse),
        Err(TryLockError::Error(error)) => Err(error.into()),
    }
}

/// Rows are sent in groups whose size is a power of two up to this, so that a few compiled statements serve every
/// batch.
const MAX_ROWS: usize = 256;
/// Each call wakes SQLite's thread and then ours, which takes longer than a small statement does. So statements
/// are sent together while they have no more values than this, which makes one bench's commit a single call.
const MAX_VALUES_TOGETHER: usize = 64;

/// A transaction that makes as few calls to SQLite's thread as it can. Dropping it does not roll it back.
pub struct SqliteTransaction<'c> {
    connection: &'c mut SqliteConnection,
    unsent: Sql,
}

impl<'c> SqliteTransaction<'c> {
    pub fn begin(connection: &'c mut SqliteConnection) -> Self {
        Self { connection, unsent: sql!("BEGIN IMMEDIATE;") }
    }

    pub async fn execute(&mut self, statement: Sql) -> sqlx::Result<u64> {
        self.send().await?;
        Ok(statement.on_sqlite().execute(&mut *self.connection).await?.rows_affected())
    }

    pub async fn fetch(&mut self, query: Sql) -> sqlx::Result<Vec<SqlRow>> {
        self.send().await?;
        query.on_sqlite().map(SqlRow::Sqlite).fetch_all(&mut *self.connection).await
    }

    pub async fn for_rows<const COLUMNS: usize>(
        &mut self,
        head: &'static str,
        rows: Vec<[SqlValue; COLUMNS]>,
        tail: &'static str,
    ) -> sqlx::Result<()> {
        let mut rows = rows.into_iter();
        while let Some(power) = rows.len().min(MAX_ROWS).checked_ilog2() {
            if self.unsent.values() > 0 && self.unsent.values() + (COLUMNS << power) > MAX_VALUES_TOGETHER {
                self.send().await?;
            }
            self.unsent.push(head, []);
            for (index, row) in rows.by_ref().take(1 << power).enumerate() {
                // `?` is faster than `$1`, which SQLite looks up in a list of all the statement's names.
                self.unsent.push(if index == 0 { " VALUES (?" } else { ", (?" }, row);
                (1..COLUMNS).for_each(|_| self.unsent.push(",?", []));
                self.unsent.push(")", []);
            }
            self.unsent.push(tail, []);
            self.unsent.push(";", []);
        }
        Ok(())
    }

    pub async fn commit(mut self) -> sqlx::Result<()> {
        self.unsent.push("COMMIT", []);
        self.send().await
    }

    async fn send(&mut self) -> sqlx::Result<()> {
        if !self.unsent.is_empty() {
            take(&mut self.unsent).on_sqlite().execute(&mut *self.connection).await?;
        }
        Ok(())
    }
}
