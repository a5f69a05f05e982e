//! Moving a SQLite history into PostgreSQL.

use std::path::Path;

use futures_util::{StreamExt, TryStreamExt};
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, PgConnection, Row, SqliteConnection};

use super::{
    error::{OpenCause, describe},
    migrations,
    postgres::migrated,
    sqlite,
};
use crate::{
    store::{Location, OpenError},
    text::join,
};

/// Each table comes after the tables that it refers to.
const TABLES: [&str; 9] =
    ["runs", "labels", "configs", "tests", "attempts", "events", "uploads", "quarantines", "deliveries"];
const ROWS_PER_STATEMENT: usize = 1_000;

#[derive(Debug, thiserror::Error)]
pub enum CopyError {
    #[error("a store is copied from sqlite://FILE to postgres://…")]
    Direction,
    #[error("a daemon is using {0}; stop it first")]
    InUse(Location),
    #[error(transparent)]
    Open(#[from] OpenError),
    #[error("{0} is not a store of this version; if it is of an older one, run `swittest serve` on it once")]
    Version(Location),
    #[error("{0} already has runs; a history goes only into a database that has none")]
    NotEmpty(Location),
    #[error("row {row} of `{table}` does not read back as it was, so nothing was copied")]
    Differs { table: &'static str, row: u64 },
    #[error("nothing was copied: {}", describe(.0))]
    Sql(#[from] sqlx::Error),
}

/// Copies every row and reads it back, in one transaction. `done` is called with each table and its number of
/// rows.
pub async fn copy(from: &Location, to: &Location, done: impl Fn(&str, u64)) -> Result<(), CopyError> {
    let (Location::Sqlite(file), Location::Postgres(url)) = (from, to) else {
        return Err(CopyError::Direction);
    };
    let failed = |location: &Location, cause| OpenError { location: location.clone(), cause };
    let (mut source, _lock) = open(file).await.map_err(|cause| match cause {
        OpenCause::InUse => CopyError::InUse(from.clone()),
        other => failed(from, other).into(),
    })?;
    if sqlite::version(&mut source).await != migrations::LATEST {
        return Err(CopyError::Version(from.clone()));
    }
    let mut target =
        migrated(&url.clone().disable_statement_logging()).await.map_err(|cause| failed(to, cause))?;
    let mut target = target.begin().await?;
    sqlx::query("LOCK runs IN EXCLUSIVE MODE").execute(&mut *target).await?;
    if sqlx::query_scalar("SELECT EXISTS (SELECT FROM runs)").fetch_one(&mut *target).await? {
        return Err(CopyError::NotEmpty(to.clone()));
    }
    for name in TABLES {
        let table = CopiedTable::describe(name, &mut source).await?;
        table.transfer(&mut source, &mut target).await?;
        done(name, table.verify(&mut source, &mut target).await?);
    }
    sqlx::query("SELECT setval(pg_get_serial_sequence('runs', 'number'), max(number)) FROM runs")
        .execute(&mut *target)
        .await?;
    sqlx::query(AssertSqlSafe(format!("ANALYZE {}", join(TABLES, ", ")))).execute(&mut *target).await?;
    Ok(target.commit().await?)
}

/// Takes the file's lock, since a daemon that went on using the file would carry out its queued runs a second
/// time.
async fn open(file: &Path) -> Result<(SqliteConnection, Option<std::fs::File>), OpenCause> {
    let has_served = file.canonicalize()?.with_added_extension("lock").exists();
    let lock = has_served.then(|| sqlite::lock(file)).transpose()?;
    Ok((sqlite::options(file).read_only(true).connect().await?, lock))
}

/// A table whose values are all copied as text.
struct CopiedTable {
    name: &'static str,
    /// The quoted name and the PostgreSQL type of each column.
    columns: Vec<(String, &'static str)>,
    key: String,
}

impl CopiedTable {
    async fn describe(name: &'static str, source: &mut SqliteConnection) -> sqlx::Result<Self> {
        let query = r#"SELECT format('"%w"', name), type, pk FROM pragma_table_info($1) ORDER BY pk"#;
        let found: Vec<(String, String, i64)> = sqlx::query_as(query).bind(name).fetch_all(source).await?;
        let key = join(
            found.iter().filter(|(.., place)| *place > 0).map(|(column, ..)| format!("{name}.{column}")),
            ", ",
        );
        let typed = |(column, kind, _): (_, String, _)| match kind.as_str() {
            "TEXT" => (column, "text"),
            "BOOLEAN" => (column, "boolean"),
            _ => (column, "bigint"),
        };
        Ok(Self { name, key, columns: found.into_iter().map(typed).collect() })
    }

    /// A query that returns the same text from both databases.
    fn select(&self) -> AssertSqlSafe<String> {
        let cells = self.columns.iter().map(|(column, kind)| match *kind {
            "boolean" => format!("CAST(CAST({column} AS INTEGER) AS TEXT)"),
            _ => format!("CAST({column} AS TEXT)"),
        });
        AssertSqlSafe(format!("SELECT {} FROM {} ORDER BY {}", join(cells, ", "), self.name, self.key))
    }

    async fn transfer(&self, source: &mut SqliteConnection, target: &mut PgConnection) -> sqlx::Result<()> {
        let names = join(self.columns.iter().map(|(column, _)| column), ", ");
        let arrays = join(
            self.columns.iter().zip(1..).map(|((_, kind), place)| format!("${place}::text[]::{kind}[]")),
            ", ",
        );
        let insert = format!("INSERT INTO {} ({names}) SELECT * FROM unnest({arrays})", self.name);
        let mut pages = sqlx::query(self.select()).fetch(source).try_chunks(ROWS_PER_STATEMENT);
        while let Some(rows) = pages.try_next().await.map_err(|stopped| stopped.1)? {
            let mut query = sqlx::query(AssertSqlSafe(insert.as_str()));
            for column in 0..self.columns.len() {
                query = query.bind(
                    rows.iter().map(|row| row.try_get(column)).collect::<Result<Vec<Option<&str>>, _>>()?,
                );
            }
            query.execute(&mut *target).await?;
        }
        Ok(())
    }

    /// Compares every row, and returns how many there are.
    async fn verify(
        &self,
        source: &mut SqliteConnection,
        target: &mut PgConnection,
    ) -> Result<u64, CopyError> {
        type Cells = sqlx::Result<Vec<Option<String>>>;
        let columns = 0..self.columns.len();
        let mut theirs = sqlx::query(self.select())
            .try_map(|row: sqlx::sqlite::SqliteRow| -> Cells {
                columns.clone().map(|column| row.try_get(column)).collect()
            })
            .fetch(source);
        let mut ours = sqlx::query(self.select())
            .try_map(|row: sqlx::postgres::PgRow| -> Cells {
                columns.clone().map(|column| row.try_get(column)).collect()
            })
            .fetch(target);
        let mut rows = 0;
        loop {
            match (theirs.next().await.transpose()?, ours.next().await.transpose()?) {
                (None, None) => return Ok(rows),
                (theirs, ours) if theirs == ours => rows += 1,
                _ => return Err(CopyError::Differs { table: self.name, row: rows + 1 }),
            }
        }
    }
}
