//! Moving a SQLite history into PostgreSQL.

use std::{fs::File, path::Path};

use futures_util::{TryStreamExt, stream::BoxStream};
use sqlx::{
    AssertSqlSafe, ConnectOptions, Connection, PgConnection, Row, SqliteConnection,
    postgres::PgRow,
    sqlite::{SqliteConnectOptions, SqliteRow},
};

use super::{
    error::{OpenCause, OpenError, describe},
    migrations,
    postgres::PostgresServer,
    sqlite,
};
use crate::{store::settings::Location, text::join};

/// Each comes after the tables that it refers to.
///
/// Rows are compared in the order of their primary key. So a table needs one, and in PostgreSQL a
/// key of text needs `COLLATE "C"` to sort as it does in SQLite.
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
const ROWS_PER_INSERT: usize = 1_000;

#[derive(Debug, thiserror::Error)]
pub enum CopyError {
    #[error("a store is copied from sqlite://FILE to postgres://…")]
    Direction,
    #[error("a daemon is using {0}; stop it first")]
    InUse(Location),
    #[error(transparent)]
    Open(#[from] OpenError),
    #[error(
        "{0} is not a store of this version; if it is of an older one, \
         run `swittest serve` on it once"
    )]
    Version(Location),
    #[error("{0} already has runs; a history goes only into a database that has none")]
    NotEmpty(Location),
    #[error("row {row} of `{table}` does not read back as it was, so nothing was copied")]
    Differs { table: &'static str, row: u64 },
    #[error("nothing was copied: {}", describe(.0))]
    Sql(#[from] sqlx::Error),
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
    let _lock = match lock(file) {
        Err(OpenCause::InUse) => return Err(CopyError::InUse(from.clone())),
        other => other.map_err(|cause| failed(from, cause))?,
    };
    if sqlite::version(file).await? != migrations::LATEST {
        return Err(CopyError::Version(from.clone()));
    }
    let source = SqliteConnectOptions::new().filename(file).read_only(true);
    let mut source = source.disable_statement_logging().connect().await?;
    let server = PostgresServer::new(url);
    server.migrate().await.map_err(|cause| failed(to, cause))?;
    let mut target = server.options()?.connect().await?;

    let mut target = target.begin().await?;
    let prepare = "SET LOCAL synchronous_commit = on; LOCK runs IN EXCLUSIVE MODE";
    sqlx::raw_sql(prepare).execute(&mut *target).await?;
    let has_runs = sqlx::query_scalar("SELECT EXISTS (SELECT FROM runs)");
    if has_runs.fetch_one(&mut *target).await? {
        return Err(CopyError::NotEmpty(to.clone()));
    }
    for name in TABLES {
        let table = CopiedTable::describe(name, &mut source).await?;
        table.transfer(&mut source, &mut target).await?;
        done(name, table.verify(&mut source, &mut target).await?);
    }
    let finish = format!(
        "SELECT setval(pg_get_serial_sequence('runs', 'number'), max(number)) FROM runs;
         ANALYZE {}",
        join(TABLES, ", ")
    );
    sqlx::raw_sql(AssertSqlSafe(finish))
        .execute(&mut *target)
        .await?;
    Ok(target.commit().await?)
}

/// Takes the file's lock, since a daemon that went on using the file would carry out its queued
/// runs a second time.
fn lock(file: &Path) -> Result<Option<File>, OpenCause> {
    let has_served = file.canonicalize()?.with_added_extension("lock").exists();
    has_served.then(|| sqlite::lock(file)).transpose()
}

/// A row whose values are all text.
type TextRow = Vec<Option<String>>;

/// A table whose values are all copied as text.
struct CopiedTable {
    name: &'static str,
    columns: Vec<CopiedColumn>,
    key: Vec<String>,
}

struct CopiedColumn {
    quoted_name: String,
    postgres_type: &'static str,
}

impl CopiedTable {
    async fn describe(name: &'static str, source: &mut SqliteConnection) -> sqlx::Result<Self> {
        let query = sqlx::query_as(
            r#"SELECT format('"%w"', name), type, pk > 0 FROM pragma_table_info($1) ORDER BY pk"#,
        );
        let found: Vec<(String, String, bool)> = query.bind(name).fetch_all(source).await?;
        let mut table = Self {
            name,
            columns: Vec::new(),
            key: Vec::new(),
        };
        for (quoted_name, sqlite_type, is_key) in found {
            if is_key {
                table.key.push(format!("{name}.{quoted_name}"));
            }
            let postgres_type = match sqlite_type.as_str() {
                "TEXT" => "text",
                "BOOLEAN" => "boolean",
                "BLOB" => "bytea",
                _ => "bigint",
            };
            table.columns.push(CopiedColumn {
                quoted_name,
                postgres_type,
            });
        }
        Ok(table)
    }

    /// Returns a query that gives the same text from both databases. `bytes` writes a column of
    /// bytes as PostgreSQL does.
    fn select(&self, bytes: fn(&str) -> String) -> AssertSqlSafe<String> {
        let cells = self.columns.iter().map(|column| {
            let name = &column.quoted_name;
            match column.postgres_type {
                "boolean" => format!("CAST(CAST({name} AS INTEGER) AS TEXT)"),
                "bytea" => format!("CASE WHEN {name} IS NOT NULL THEN {} END", bytes(name)),
                _ => format!("CAST({name} AS TEXT)"),
            }
        });
        let cells = join(cells, ", ");
        let key = join(&self.key, ", ");
        AssertSqlSafe(format!("SELECT {cells} FROM {} ORDER BY {key}", self.name))
    }

    fn read_sqlite<'c>(
        &self,
        source: &'c mut SqliteConnection,
    ) -> BoxStream<'c, sqlx::Result<TextRow>> {
        let select = self.select(|column| format!(r"'\x' || lower(hex({column}))"));
        let cells = |row: SqliteRow| (0..row.len()).map(|index| row.try_get(index)).collect();
        sqlx::query(select).try_map(cells).fetch(source)
    }

    fn read_postgres<'c>(
        &self,
        target: &'c mut PgConnection,
    ) -> BoxStream<'c, sqlx::Result<TextRow>> {
        let select = self.select(|column| format!(r"E'\\x' || encode({column}, 'hex')"));
        let cells = |row: PgRow| (0..row.len()).map(|index| row.try_get(index)).collect();
        sqlx::query(select).try_map(cells).fetch(target)
    }

    async fn transfer(
        &self,
        source: &mut SqliteConnection,
        target: &mut PgConnection,
    ) -> sqlx::Result<()> {
        let names = join(self.columns.iter().map(|column| &column.quoted_name), ", ");
        let numbered = self.columns.iter().zip(1..);
        let arrays = numbered
            .map(|(column, number)| format!("${number}::text[]::{}[]", column.postgres_type));
        let arrays = join(arrays, ", ");
        let insert = format!(
            "INSERT INTO {} ({names}) SELECT * FROM unnest({arrays})",
            self.name
        );

        let mut chunks = self.read_sqlite(source).try_chunks(ROWS_PER_INSERT);
        while let Some(rows) = chunks.try_next().await.map_err(|error| error.1)? {
            let mut query = sqlx::query(AssertSqlSafe(insert.as_str()));
            for column in 0..self.columns.len() {
                let array: Vec<_> = rows.iter().map(|row| row[column].as_deref()).collect();
                query = query.bind(array);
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
        let mut originals = self.read_sqlite(source);
        let mut copies = self.read_postgres(target);
        let mut rows = 0;
        loop {
            let original = originals.try_next().await?;
            if original != copies.try_next().await? {
                return Err(CopyError::Differs {
                    table: self.name,
                    row: rows + 1,
                });
            }
            if original.is_none() {
                return Ok(rows);
            }
            rows += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn every_table_is_copied() {
        let folder = tempfile::tempdir().unwrap();
        let mut connection = sqlite::open_writer(&folder.path().join("db"))
            .await
            .unwrap();
        // PostgreSQL derives its own `run_counts`.
        let tables = sqlx::query_scalar(
            "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite_%'
             AND name NOT IN ('run_counts', '_sqlx_migrations') ORDER BY name",
        );
        let tables: Vec<String> = tables.fetch_all(&mut connection).await.unwrap();
        let mut copied = TABLES;
        copied.sort_unstable();
        assert_eq!(tables, copied);
    }
}
