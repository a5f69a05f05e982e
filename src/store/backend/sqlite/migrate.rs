//! Bringing a SQLite file up to this version's format. Each migration is one transaction, so a
//! crash leaves the file as it was before or after. None rewrites a test or an event.

use std::{
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::{Duration, Instant},
};

use rusqlite::{Batch, Connection, OptionalExtension, fallible_iterator::FallibleIterator};
use sqlx::migrate::Migration;

use crate::store::backend::{error::OpenCause, migrations};

/// The table in which sqlx records migrations, as it does on PostgreSQL.
const CREATE_RECORD: &str = "CREATE TABLE IF NOT EXISTS _sqlx_migrations (
    version BIGINT PRIMARY KEY, description TEXT NOT NULL, installed_on TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP,
    success BOOLEAN NOT NULL, checksum BLOB NOT NULL, execution_time BIGINT NOT NULL)";
const PROGRESS_EVERY: Duration = Duration::from_secs(1);
const MIB: u64 = 1 << 20;

/// The number of the last migration, or 0 if the database has had none.
pub fn version(connection: &Connection) -> i64 {
    connection
        .query_one("SELECT max(version) FROM _sqlx_migrations", [], |row| {
            row.get(0)
        })
        .unwrap_or(0)
}

pub fn migrate(connection: &mut Connection, file: &Path) -> Result<(), OpenCause> {
    let (from, started) = (version(connection), Instant::now());
    let is_upgrade = (1..migrations::LATEST).contains(&from);
    if is_upgrade {
        check_free_space(connection, file)?;
        tracing::info!(
            "migrating the store from format {from} to {}",
            migrations::LATEST
        );
    }
    connection.execute_batch(CREATE_RECORD)?;
    for migration in migrations::sqlite() {
        let recorded = "SELECT checksum FROM _sqlx_migrations WHERE version = ?";
        match connection
            .query_one(recorded, [migration.version], |row| {
                row.get::<_, Vec<u8>>(0)
            })
            .optional()?
        {
            Some(checksum) if checksum == *migration.checksum => {}
            Some(_) => return Err(OpenCause::OtherMigration(migration.version)),
            None => apply(connection, &migration)?,
        }
    }
    if is_upgrade {
        tracing::info!("migrated the store in {:.1?}", started.elapsed());
    }
    Ok(())
}

/// A migration may rewrite the rows of runs and configurations, and each is first written to the
/// log.
fn check_free_space(connection: &Connection, file: &Path) -> Result<(), OpenCause> {
    let size = "SELECT (SELECT count(*) * 1024 + total(octet_length(options)) FROM runs) + (SELECT total(octet_length(body)) FROM configs)";
    let needed = 2 * connection.query_one(size, [], |row| row.get::<_, f64>(0))? as u64 / MIB + 4;
    let disk = rustix::fs::statvfs(file).map_err(std::io::Error::from)?;
    let free = disk.f_bavail * disk.f_frsize / MIB;
    if free < needed {
        Err(OpenCause::DiskTooSmall { needed, free })
    } else {
        Ok(())
    }
}

fn apply(connection: &mut Connection, migration: &Migration) -> rusqlite::Result<()> {
    let changes = ["ALTER", "CREATE", "INSERT", "UPDATE"];
    let is_step = |line: &&str| changes.iter().any(|word| line.starts_with(word));
    let (sql, started) = (migration.sql.as_str(), Instant::now());
    let (step, steps) = (
        Arc::new(AtomicUsize::new(0)),
        sql.lines().filter(is_step).count(),
    );
    connection.progress_handler(10_000, Some(progress_reporter(step.clone(), steps)))?;
    let transaction = connection.transaction()?;
    let mut statements = Batch::new(&transaction, sql);
    while let Some(mut statement) = statements.next()? {
        step.fetch_add(1, Ordering::Relaxed);
        statement.execute([])?;
    }
    transaction.execute(
        "INSERT INTO _sqlx_migrations (version, description, success, checksum, execution_time) VALUES (?, ?, TRUE, ?, ?)",
        (migration.version, &migration.description, &*migration.checksum, started.elapsed().as_nanos() as i64),
    )?;
    transaction.commit()?;
    connection.progress_handler(0, None::<fn() -> bool>)
}

/// SQLite calls this as it works. Returning `false` lets it go on.
fn progress_reporter(step: Arc<AtomicUsize>, steps: usize) -> impl FnMut() -> bool {
    let (started, mut reported) = (Instant::now(), Instant::now());
    move || {
        if reported.elapsed() >= PROGRESS_EVERY {
            let step = step.load(Ordering::Relaxed);
            tracing::info!(
                "migrating the store: step {step} of {steps}, after {:.0?}",
                started.elapsed()
            );
            reported = Instant::now();
        }
        false
    }
}
