//! A SQLite file, which one daemon has to itself.

use std::{
    fs::{File, TryLockError},
    io,
    os::unix::ffi::OsStrExt,
    path::Path,
    time::{Duration, Instant},
};

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use sqlx::{
    AnyConnection, AnyPool, ConnectOptions, Connection,
    any::{AnyConnectOptions, AnyPoolOptions},
};
use tokio::time::sleep;

use super::{error::OpenCause, migrations};

const MIB: u64 = 1 << 20;
const PROGRESS_EVERY: Duration = Duration::from_secs(1);
/// How long a query may wait for one of the connections that read.
const READER_WAIT: Duration = Duration::from_secs(60);

/// - Pages are small, because a commit changes a few rows in each of many pages, and writes each
///   page whole.
/// - What is deleted is also overwritten, since it may be card data.
/// - Checking foreign keys would read all tests for each configuration that is deleted.
const WRITER_SETTINGS: &str = "
    PRAGMA page_size = 2048; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
    PRAGMA wal_autocheckpoint = 2000; PRAGMA journal_size_limit = 16777216;
    PRAGMA cache_size = -8192; PRAGMA temp_store = MEMORY; PRAGMA secure_delete = ON;
    PRAGMA foreign_keys = OFF";
/// If another process holds the file's lock for longer, the store counts as unable to write.
const LOCK_WAIT: &str = "PRAGMA busy_timeout = 1000";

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

/// Opens the connection that writes, and creates or migrates the database as needed.
pub async fn open_writer(file: &Path) -> Result<AnyConnection, OpenCause> {
    let version = if file.exists() {
        version(file).await?
    } else {
        0
    };
    if version > migrations::LATEST {
        return Err(OpenCause::Newer);
    }
    let mut connection = options(file, "rwc")?.connect().await?;
    sqlx::raw_sql(WRITER_SETTINGS)
        .execute(&mut connection)
        .await?;
    if (1..migrations::LATEST).contains(&version) {
        check_free_space(&mut connection, file).await?;
        upgrade(&mut connection, version).await?;
    } else {
        migrations::run(&mut connection).await?;
    }
    sqlx::raw_sql(LOCK_WAIT).execute(&mut connection).await?;
    Ok(connection)
}

pub fn readers(file: &Path, connections: u32) -> sqlx::Result<AnyPool> {
    let pool = AnyPoolOptions::new()
        .max_connections(connections)
        .test_before_acquire(false)
        .acquire_timeout(READER_WAIT)
        .acquire_slow_threshold(READER_WAIT);
    Ok(pool.connect_lazy_with(options(file, "ro")?))
}

/// Returns the store's format. This only reads, so that a newer version's store stays as it is.
pub async fn version(file: &Path) -> sqlx::Result<i64> {
    let mut connection = options(file, "ro")?.connect().await?;
    let version = migrations::version(&mut connection).await;
    connection.close().await?;
    Ok(version)
}

fn options(file: &Path, mode: &str) -> sqlx::Result<AnyConnectOptions> {
    sqlx::any::install_default_drivers();
    let path = percent_encode(file.as_os_str().as_bytes(), NON_ALPHANUMERIC);
    let options: AnyConnectOptions = format!("sqlite:{path}?mode={mode}").parse()?;
    Ok(options.disable_statement_logging())
}

async fn upgrade(connection: &mut AnyConnection, from: i64) -> Result<(), OpenCause> {
    tracing::info!(
        "migrating the store from format {from} to {}",
        migrations::LATEST
    );
    let started = Instant::now();
    let report_progress = async {
        loop {
            sleep(PROGRESS_EVERY).await;
            tracing::info!("still migrating the store, after {:.0?}", started.elapsed());
        }
    };
    tokio::select! {
        migrated = migrations::run(connection) => migrated?,
        () = report_progress => {}
    }
    tracing::info!("migrated the store in {:.1?}", started.elapsed());
    Ok(())
}

/// A migration may rewrite the rows of runs and configurations, and each is first written to the
/// log. None rewrites a test or an event.
async fn check_free_space(connection: &mut AnyConnection, file: &Path) -> Result<(), OpenCause> {
    let size = sqlx::query_scalar(
        "SELECT (SELECT count(*) * 1024 + total(octet_length(options)) FROM runs)
              + (SELECT total(octet_length(body)) FROM configs)",
    );
    let bytes: f64 = size.fetch_one(connection).await?;
    let needed = 2 * bytes as u64 / MIB + 4;
    let disk = rustix::fs::statvfs(file).map_err(io::Error::from)?;
    let free = disk.f_bavail * disk.f_frsize / MIB;
    if free < needed {
        return Err(OpenCause::DiskTooSmall { needed, free });
    }
    Ok(())
}
