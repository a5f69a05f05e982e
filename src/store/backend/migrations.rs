//! The migrations of both databases. A released one is never edited, since each store keeps its
//! checksum.
//!
//! They are listed here because sqlx's `migrate!` would build sqlx and rustls a second time, for
//! the macro.

use sqlx::{
    SqlStr,
    migrate::{Migration, MigrationType, Migrator},
};

const SQLITE: &[(&str, &str)] = &[
    (
        "runs",
        include_str!("../../../migrations/sqlite/0001_runs.sql"),
    ),
    (
        "plans",
        include_str!("../../../migrations/sqlite/0002_plans.sql"),
    ),
    (
        "checks",
        include_str!("../../../migrations/sqlite/0003_checks.sql"),
    ),
];
const POSTGRES: &[(&str, &str)] = &[
    (
        "runs",
        include_str!("../../../migrations/postgres/0001_runs.sql"),
    ),
    (
        "plans",
        include_str!("../../../migrations/postgres/0002_plans.sql"),
    ),
    (
        "checks",
        include_str!("../../../migrations/postgres/0003_checks.sql"),
    ),
];

/// The number of the last migration.
pub const LATEST: i64 = SQLITE.len() as i64;

pub fn sqlite() -> Vec<Migration> {
    numbered(SQLITE)
}

pub fn postgres() -> Migrator {
    Migrator::with_migrations(numbered(POSTGRES))
}

fn numbered(migrations: &[(&'static str, &'static str)]) -> Vec<Migration> {
    let migration = |(&(description, sql), version): (&(&'static str, _), _)| {
        Migration::new(
            version,
            description.into(),
            MigrationType::Simple,
            SqlStr::from_static(sql),
            false,
        )
    };
    migrations.iter().zip(1..).map(migration).collect()
}
