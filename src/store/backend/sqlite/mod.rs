//! A SQLite file, which one daemon has to itself.

mod backup;
mod migrate;

use std::{
    fs::{File, TryLockError},
    path::Path,
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use rusqlite::{
    Connection, OpenFlags, Row,
    types::{Value, ValueRef},
};
use tokio::{sync::Semaphore, task::spawn_blocking};

pub use backup::Backup;
pub use migrate::version;

use super::{
    error::{DatabaseError, DatabaseResult, OpenCause},
    migrations,
    row::{Rows, SqlRow},
    sql::{Sql, SqlValue},
};
use crate::{store::READERS, text::join};

/// How long another process may hold the file's lock before the store counts as unable to write.
const LOCK_WAIT: Duration = Duration::from_secs(1);

/// - Pages are small, because a commit changes a few rows in each of many pages and writes each
///   page whole.
/// - What is deleted is also overwritten, since it may be card data.
/// - Checking foreign keys would read all tests for each configuration that is deleted.
const WRITER_SETTINGS: &str = "
    PRAGMA page_size = 2048; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
    PRAGMA wal_autocheckpoint = 2000; PRAGMA journal_size_limit = 16777216; PRAGMA cache_size = -8192;
    PRAGMA temp_store = MEMORY; PRAGMA secure_delete = ON; PRAGMA foreign_keys = OFF";

#[derive(Clone)]
pub struct Sqlite {
    file: Arc<Path>,
    idle_readers: Arc<Mutex<Vec<Connection>>>,
    reading: Arc<Semaphore>,
    /// One copy is on the disk at a time.
    backing_up: Arc<Semaphore>,
}

impl Sqlite {
    /// Also returns the connection that writes, and the lock that keeps other daemons out. This
    /// blocks.
    pub fn open(file: &Path) -> Result<(Self, Connection, File), OpenCause> {
        let lock = lock(file)?;
        // This connection only reads, so that a newer version's database is left exactly as it is.
        if file.exists() && version(&read_only(file)?) > migrations::LATEST {
            return Err(OpenCause::Newer);
        }
        backup::remove_leftovers(file);
        let mut connection = connect(
            file,
            OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE,
        )?;
        connection.execute_batch(WRITER_SETTINGS)?;
        migrate::migrate(&mut connection, file)?;
        connection.busy_timeout(LOCK_WAIT)?;
        let [reading, backing_up] =
            [READERS as usize, 1].map(|permits| Arc::new(Semaphore::new(permits)));
        Ok((
            Self {
                file: file.into(),
                idle_readers: Arc::default(),
                reading,
                backing_up,
            },
            connection,
            lock,
        ))
    }

    pub async fn fetch(&self, query: Sql) -> DatabaseResult<Vec<SqlRow>> {
        let permit = self
            .reading
            .clone()
            .acquire_owned()
            .await
            .map_err(|_| DatabaseError::data("the store is closed"))?;
        let this = self.clone();
        let read = spawn_blocking(move || {
            let (_permit, idle) = (permit, this.idle_readers.lock().pop());
            let connection = idle.map_or_else(|| read_only(&this.file), Ok)?;
            let rows = fetch(&connection, &query);
            this.idle_readers.lock().push(connection);
            rows
        });
        read.await.map_err(DatabaseError::data)?
    }

    /// Waits for the queries under way, and refuses later ones.
    pub async fn close_readers(&self) {
        let _all = self.reading.acquire_many(READERS).await;
        self.reading.close();
        self.idle_readers.lock().clear();
    }
}

fn connect(file: &Path, flags: OpenFlags) -> rusqlite::Result<Connection> {
    let connection = Connection::open_with_flags(file, flags | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    connection.set_prepared_statement_cache_capacity(64);
    Ok(connection)
}

pub fn read_only(file: &Path) -> rusqlite::Result<Connection> {
    connect(file, OpenFlags::SQLITE_OPEN_READ_ONLY)
}

/// Keeps a second daemon out, which would take the first one's runs for the remains of a crash. The
/// lock is a file of its own, because closing any handle on the database would release SQLite's
/// locks on it.
pub fn lock(database: &Path) -> Result<File, OpenCause> {
    let database = database
        .canonicalize()
        .unwrap_or_else(|_| database.to_owned());
    let lock = File::create(database.with_added_extension("lock"))?;
    match lock.try_lock() {
        Ok(()) => Ok(lock),
        Err(TryLockError::WouldBlock) => Err(OpenCause::InUse),
        Err(TryLockError::Error(error)) => Err(error.into()),
    }
}

pub fn fetch(connection: &Connection, query: &Sql) -> DatabaseResult<Vec<SqlRow>> {
    let (mut statement, mut rows) = (
        query.on_sqlite(connection)?,
        Rows::within(query.byte_limit()),
    );
    let columns: Arc<[_]> = statement.column_names().map(str::to_owned).collect();
    let mut found = statement.raw_query();
    while !rows.is_full()
        && let Some(row) = found.next()?
    {
        let values = (0..columns.len())
            .map(|index| cell(row, index))
            .collect::<Result<_, _>>()?;
        rows.push(SqlRow::Sqlite {
            columns: columns.clone(),
            values,
        });
    }
    Ok(rows.all)
}

/// Text that is not UTF-8 gets replacement characters, so that the damage does not fail the whole
/// query.
fn cell(row: &Row<'_>, index: usize) -> rusqlite::Result<Value> {
    match row.get_ref(index)? {
        ValueRef::Text(bytes) => Ok(Value::Text(String::from_utf8_lossy(bytes).into_owned())),
        _ => row.get(index),
    }
}

/// Executes `head VALUES (…) tail` for each row.
pub fn insert_rows<const COLUMNS: usize>(
    connection: &Connection,
    head: &str,
    rows: Vec<[SqlValue; COLUMNS]>,
    tail: &str,
) -> rusqlite::Result<()> {
    for_rows(
        connection,
        &format!("{head} VALUES (?{}){tail}", ",?".repeat(COLUMNS - 1)),
        rows,
    )
}

/// The first column is the key.
pub fn update_rows<const COLUMNS: usize>(
    connection: &Connection,
    table: &str,
    columns: [&str; COLUMNS],
    rows: Vec<[SqlValue; COLUMNS]>,
) -> rusqlite::Result<()> {
    let assignments = join(
        columns
            .iter()
            .zip(1..)
            .skip(1)
            .map(|(column, number)| format!("{column} = ?{number}")),
        ", ",
    );
    for_rows(
        connection,
        &format!("UPDATE {table} SET {assignments} WHERE {} = ?1", columns[0]),
        rows,
    )
}

fn for_rows<const COLUMNS: usize>(
    connection: &Connection,
    statement: &str,
    rows: Vec<[SqlValue; COLUMNS]>,
) -> rusqlite::Result<()> {
    let mut statement = connection.prepare_cached(statement)?;
    rows.iter()
        .try_for_each(|row| statement.execute(rusqlite::params_from_iter(row)).map(drop))
}
