//! Moving a SQLite history into PostgreSQL.

use std::path::Path;

use futures_util::TryStreamExt;
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, PgConnection, Row};

use super::{
    error::{DatabaseError, OpenCause},
    migrations,
    postgres::migrated,
    sqlite,
};
use crate::{
    store::{Location, OpenError},
    text::join,
};

/// Each table comes after the tables that it refers to.
const TABLES: [&str; 10] = [
    "runs",
    "labels",
    "contents",
    "configs",
    "tests",
    "attempts",
    "events",
    "uploads",
    "quarantines",
    "deliveries",
];
const ROWS_PER_STATEMENT: usize = 1_000;

#[derive(Debug, thiserror::Error)]
pub enum CopyError {
    #[error("a store is copied from sqlite://FILE to postgres://…")]
    Direction,
    #[error("a daemon is using {0}; stop it first")]
    InUse(Location),
    #[error(transparent)]
    Open(#[from] OpenError),
    #[error(
        "{0} is not a store of this version; if it is of an older one, run `swittest serve` on it once"
    )]
    Version(Location),
    #[error("{0} already has runs; a history goes only into a database that has none")]
    NotEmpty(Location),
    #[error("row {row} of `{table}` does not read back as it was, so nothing was copied")]
    Differs { table: &'static str, row: u64 },
    #[error("nothing was copied: {0}")]
    Sql(#[from] DatabaseError),
}

impl From<sqlx::Error> for CopyError {
    fn from(error: sqlx::Error) -> Self {
        Self::Sql(error.into())
    }
}

impl From<rusqlite::Error> for CopyError {
    fn from(error: rusqlite::Error) -> Self {
        Self::Sql(error.into())
    }
}

/// Copies every row and reads it back, in one transaction. `done` is called with each table and its
/// number of rows.
pub async fn copy(
    from: &Location,
    to: &Location,
    done: impl Fn(&str, u64),
) -> Result<(), CopyError> {
    let (Location::Sqlite(file), Location::Postgres(url)) = (from, to) else {
        return Err(CopyError::Direction);
    };
    let failed = |location: &Location, cause| OpenError {
        location: location.clone(),
        cause,
    };
    let (source, _lock) = open(file).map_err(|cause| match cause {
        OpenCause::InUse => CopyError::InUse(from.clone()),
        other => failed(from, other).into(),
    })?;
    if sqlite::version(&source) != migrations::LATEST {
        return Err(CopyError::Version(from.clone()));
    }
    let mut target = migrated(&url.clone().disable_statement_logging())
        .await
        .map_err(|cause| failed(to, cause))?;
    let mut target = target.begin().await?;
    sqlx::query("LOCK runs IN EXCLUSIVE MODE")
        .execute(&mut *target)
        .await?;
    if sqlx::query_scalar("SELECT EXISTS (SELECT FROM runs)")
        .fetch_one(&mut *target)
        .await?
    {
        return Err(CopyError::NotEmpty(to.clone()));
    }
    for name in TABLES {
        let table = CopiedTable::describe(name, &source)?;
        table.transfer(&source, &mut target).await?;
        done(name, table.verify(&source, &mut target).await?);
    }
    sqlx::query("SELECT setval(pg_get_serial_sequence('runs', 'number'), max(number)) FROM runs")
        .execute(&mut *target)
        .await?;
    sqlx::query(AssertSqlSafe(format!("ANALYZE {}", join(TABLES, ", "))))
        .execute(&mut *target)
        .await?;
    Ok(target.commit().await?)
}

/// Takes the file's lock, since a daemon that went on using the file would carry out its queued
/// runs a second time.
fn open(file: &Path) -> Result<(rusqlite::Connection, Option<std::fs::File>), OpenCause> {
    let has_served = file.canonicalize()?.with_added_extension("lock").exists();
    let lock = has_served.then(|| sqlite::lock(file)).transpose()?;
    Ok((sqlite::read_only(file)?, lock))
}

/// A table whose values are all copied as text.
struct CopiedTable {
    name: &'static str,
    /// The quoted name and the PostgreSQL type of each column.
    columns: Vec<(String, &'static str)>,
    key: String,
}

impl CopiedTable {
    fn describe(name: &'static str, source: &rusqlite::Connection) -> rusqlite::Result<Self> {
        let mut query = source.prepare(
            r#"SELECT format('"%w"', name), type, pk FROM pragma_table_info(?) ORDER BY pk"#,
        )?;
        let found: Vec<(String, String, i64)> = query
            .query_map([name], |row| row.try_into())?
            .collect::<Result<_, _>>()?;
        let key = join(
            found
                .iter()
                .filter(|(.., place)| *place > 0)
                .map(|(column, ..)| format!("{name}.{column}")),
            ", ",
        );
        let typed = |(column, kind, _): (_, String, _)| match kind.as_str() {
            "TEXT" => (column, "text"),
            "BOOLEAN" => (column, "boolean"),
            "BLOB" => (column, "bytea"),
            _ => (column, "bigint"),
        };
        Ok(Self {
            name,
            key,
            columns: found.into_iter().map(typed).collect(),
        })
    }

    /// A query that returns the same text from both databases. `bytes` writes a column of bytes as
    /// PostgreSQL does.
    fn select(&self, bytes: fn(&str) -> String) -> String {
        let cells = self.columns.iter().map(|(column, kind)| match *kind {
            "boolean" => format!("CAST(CAST({column} AS INTEGER) AS TEXT)"),
            "bytea" => format!("CASE WHEN {column} IS NOT NULL THEN {} END", bytes(column)),
            _ => format!("CAST({column} AS TEXT)"),
        });
        format!(
            "SELECT {} FROM {} ORDER BY {}",
            join(cells, ", "),
            self.name,
            self.key
        )
    }

    fn select_from_sqlite<'c>(
        &self,
        source: &'c rusqlite::Connection,
    ) -> rusqlite::Result<rusqlite::Statement<'c>> {
        source.prepare(&self.select(|column| format!(r"'\x' || lower(hex({column}))")))
    }

    fn cells<E>(
        &self,
        cell: impl Fn(usize) -> Result<Option<String>, E>,
    ) -> Result<Vec<Option<String>>, E> {
        (0..self.columns.len()).map(cell).collect()
    }

    async fn transfer(
        &self,
        source: &rusqlite::Connection,
        target: &mut PgConnection,
    ) -> Result<(), CopyError> {
        let names = join(self.columns.iter().map(|(column, _)| column), ", ");
        let arrays = join(
            self.columns
                .iter()
                .zip(1..)
                .map(|((_, kind), place)| format!("${place}::text[]::{kind}[]")),
            ", ",
        );
        let insert = format!(
            "INSERT INTO {} ({names}) SELECT * FROM unnest({arrays})",
            self.name
        );
        let mut select = self.select_from_sqlite(source)?;
        let mut all = select
            .query_map([], |row| self.cells(|column| row.get(column)))?
            .peekable();
        while all.peek().is_some() {
            let rows: Vec<_> = all
                .by_ref()
                .take(ROWS_PER_STATEMENT)
                .collect::<Result<_, _>>()?;
            let mut query = sqlx::query(AssertSqlSafe(insert.as_str()));
            for column in 0..self.columns.len() {
                query = query.bind(Vec::from_iter(
                    rows.iter().map(|row| row[column].as_deref()),
                ));
            }
            query.execute(&mut *target).await?;
        }
        Ok(())
    }

    /// Compares every row, and returns how many there are.
    async fn verify(
        &self,
        source: &rusqlite::Connection,
        target: &mut PgConnection,
    ) -> Result<u64, CopyError> {
        let mut select = self.select_from_sqlite(source)?;
        let mut theirs = select.query_map([], |row| self.cells(|column| row.get(column)))?;
        let ours = sqlx::query(AssertSqlSafe(
            self.select(|column| format!(r"E'\\x' || encode({column}, 'hex')")),
        ));
        let mut ours = ours
            .try_map(|row: sqlx::postgres::PgRow| self.cells(|column| row.try_get(column)))
            .fetch(target);
        let mut rows = 0;
        loop {
            match (theirs.next().transpose()?, ours.try_next().await?) {
                (None, None) => return Ok(rows),
                (theirs, ours) if theirs == ours => rows += 1,
                _ => {
                    return Err(CopyError::Differs {
                        table: self.name,
                        row: rows + 1,
                    });
                }
            }
        }
    }
}
