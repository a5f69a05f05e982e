//! Opening the SQLite file.

use std::{
    fs::{File, TryLockError},
    io,
    num::NonZeroU32,
    path::{Path, PathBuf},
};

use serde::Deserialize;
use sqlx::{
    ConnectOptions, Connection, SqliteConnection, SqlitePool,
    migrate::{MigrateError, Migrator},
    sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous},
};

const READERS: u32 = 4;

static MIGRATIONS: Migrator = sqlx::migrate!();

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct StoreSettings {
    #[serde(rename = "url", deserialize_with = "file_of_url")]
    pub file: PathBuf,
    /// How long a run is kept after it has ended.
    pub keep_days: Option<NonZeroU32>,
}

impl Default for StoreSettings {
    fn default() -> Self {
        Self { file: "swittest.db".into(), keep_days: None }
    }
}

fn file_of_url<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
    let url = String::deserialize(deserializer)?;
    let options = url
        .strip_prefix("sqlite:")
        .filter(|rest| !rest.contains("memory:"))
        .and_then(|_| url.parse::<SqliteConnectOptions>().ok());
    let file =
        options.map(|options| options.get_filename().to_owned()).filter(|file| file.file_name().is_some());
    file.ok_or_else(|| serde::de::Error::custom("expected sqlite:// and the path of a file"))
}

#[derive(Debug, thiserror::Error)]
#[error("cannot open the store {}: {cause}", file.display())]
pub struct OpenError {
    file: PathBuf,
    cause: Cause,
}

#[derive(Debug, thiserror::Error)]
enum Cause {
    #[error("another daemon is using it; stop that one, or set store.url to another file")]
    InUse,
    #[error("it was written by a newer version of swittest")]
    Newer,
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Sql(#[from] sqlx::Error),
    #[error(transparent)]
    Migrate(#[from] MigrateError),
}

pub struct Opened {
    /// The one connection that writes.
    pub connection: SqliteConnection,
    pub readers: SqlitePool,
    /// Keeps other daemons out for as long as it is held.
    pub lock: File,
}

pub async fn open(settings: &StoreSettings) -> Result<Opened, OpenError> {
    connect(&settings.file).await.map_err(|cause| OpenError { file: settings.file.clone(), cause })
}

async fn connect(file: &Path) -> Result<Opened, Cause> {
    let lock = lock(file)?;
    let options = SqliteConnectOptions::new().filename(file).disable_statement_logging();
    if file.exists() {
        refuse_if_newer(&options).await?;
    }
    let durable = options
        .clone()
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
        .connect_lazy_with(options.read_only(true));
    Ok(Opened { connection, readers, lock })
}

/// Only reads, so that a newer version's database is left exactly as it is.
async fn refuse_if_newer(options: &SqliteConnectOptions) -> Result<(), Cause> {
    let mut reader = options.clone().read_only(true).connect().await?;
    // A database that has no migrations yet has no table of them.
    let newest = sqlx::query_scalar("SELECT max(version) FROM _sqlx_migrations")
        .fetch_one(&mut reader)
        .await
        .unwrap_or(0);
    reader.close().await?;
    if MIGRATIONS.iter().any(|known| known.version >= newest) { Ok(()) } else { Err(Cause::Newer) }
}

/// A second daemon would take the first one's runs for those of a crash. The lock is a file of its
/// own, because closing any handle on the database would release SQLite's locks on it.
fn lock(database: &Path) -> Result<File, Cause> {
    let database = database.canonicalize().unwrap_or_else(|_| database.to_owned());
    let lock = File::create(database.with_added_extension("lock"))?;
    match lock.try_lock() {
        Ok(()) => Ok(lock),
        Err(TryLockError::WouldBlock) => Err(Cause::InUse),
        Err(TryLockError::Error(error)) => Err(error.into()),
    }
}
