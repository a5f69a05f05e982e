//! The migrations of both databases. A released one is never edited, since each store keeps its
//! checksum. The number of a store's last migration is its *format*.
//!
//! They are listed here because sqlx's `migrate!` would build sqlx and rustls a second time, for
//! the macro.

use sqlx::{
    AnyConnection, SqlStr,
    migrate::{MigrateError, Migration, MigrationType, Migrator},
};

use super::{error::OpenCause, sql::is_postgres};

/// Each migration's description, its SQL for SQLite, and its SQL for PostgreSQL.
const MIGRATIONS: [(&str, &str, &str); 3] = [
    (
        "runs",
        include_str!("../../../migrations/sqlite/0001_runs.sql"),
        include_str!("../../../migrations/postgres/0001_runs.sql"),
    ),
    (
        "plans",
        include_str!("../../../migrations/sqlite/0002_plans.sql"),
        include_str!("../../../migrations/postgres/0002_plans.sql"),
    ),
    (
        "checks",
        include_str!("../../../migrations/sqlite/0003_checks.sql"),
        include_str!("../../../migrations/postgres/0003_checks.sql"),
    ),
];

/// The number of the last migration.
pub const LATEST: i64 = MIGRATIONS.len() as i64;

/// Returns the number of the last migration that the database has had, or 0 if it has had none.
pub async fn version(connection: &mut AnyConnection) -> i64 {
    let query = sqlx::query_scalar("SELECT max(version) FROM _sqlx_migrations");
    query.fetch_one(connection).await.unwrap_or(0)
}

/// Each migration is one transaction, so a crash leaves the store as it was before or after.
pub async fn run(connection: &mut AnyConnection) -> Result<(), OpenCause> {
    let mut migrations = Vec::new();
    for (version, (description, sqlite, postgres)) in (1..).zip(MIGRATIONS) {
        let sql = SqlStr::from_static(if is_postgres(connection) {
            postgres
        } else {
            sqlite
        });
        migrations.push(Migration::new(
            version,
            description.into(),
            MigrationType::Simple,
            sql,
            false,
        ));
    }
    match Migrator::with_migrations(migrations).run(connection).await {
        Err(MigrateError::VersionMissing(_)) => Err(OpenCause::Newer),
        migrated => Ok(migrated?),
    }
}
