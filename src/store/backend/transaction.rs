//! A transaction that writes, on either database.

use sqlx::PgConnection;

use super::{
    error::DatabaseResult,
    postgres,
    row::SqlRow,
    sql::{Sql, SqlValue, sql},
    sqlite,
};

/// Dropping it does not roll it back. On SQLite, each call blocks.
pub enum Transaction<'c> {
    Sqlite(&'c mut rusqlite::Connection),
    Postgres(&'c mut PgConnection),
}

impl Transaction<'_> {
    pub async fn begin(mut self) -> DatabaseResult<Self> {
        self.execute(sql!(self.dialect("BEGIN IMMEDIATE", "BEGIN")))
            .await
            .map(|_| self)
    }

    /// Chooses the SQL for this database.
    pub fn dialect(&self, sqlite: &'static str, postgres: &'static str) -> &'static str {
        match self {
            Self::Sqlite(_) => sqlite,
            Self::Postgres(_) => postgres,
        }
    }

    /// Returns the number of rows that the statement changed.
    pub async fn execute(&mut self, statement: Sql) -> DatabaseResult<u64> {
        Ok(match self {
            Self::Sqlite(connection) => statement.on_sqlite(connection)?.raw_execute()? as u64,
            Self::Postgres(connection) => statement
                .on_postgres()
                .execute(&mut **connection)
                .await?
                .rows_affected(),
        })
    }

    pub async fn fetch(&mut self, query: Sql) -> DatabaseResult<Vec<SqlRow>> {
        match self {
            Self::Sqlite(connection) => sqlite::fetch(connection, &query),
            Self::Postgres(connection) => postgres::fetch(&mut **connection, query).await,
        }
    }

    /// Executes `head rows tail`, in as many statements as it takes.
    pub async fn insert_rows<const COLUMNS: usize>(
        &mut self,
        head: &'static str,
        rows: Vec<[SqlValue; COLUMNS]>,
        tail: &'static str,
    ) -> DatabaseResult<()> {
        match self {
            _ if rows.is_empty() => Ok(()),
            Self::Sqlite(connection) => Ok(sqlite::insert_rows(connection, head, rows, tail)?),
            Self::Postgres(connection) => postgres::insert_rows(connection, head, rows, tail).await,
        }
    }

    /// Sets these columns. The first is the key by which each row is found.
    pub async fn update_rows<const COLUMNS: usize>(
        &mut self,
        table: &'static str,
        columns: [&'static str; COLUMNS],
        rows: Vec<[SqlValue; COLUMNS]>,
    ) -> DatabaseResult<()> {
        match self {
            _ if rows.is_empty() => Ok(()),
            Self::Sqlite(connection) => Ok(sqlite::update_rows(connection, table, columns, rows)?),
            Self::Postgres(connection) => {
                postgres::update_rows(connection, table, columns, rows).await
            }
        }
    }

    pub async fn commit(mut self) -> DatabaseResult<()> {
        self.execute(sql!("COMMIT")).await.map(drop)
    }
}
