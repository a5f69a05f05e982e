//! A transaction that writes, on either back end.

use sqlx::PgConnection;

use super::{
    postgres,
    sql::{Sql, SqlRow, SqlValue},
    sqlite::SqliteTransaction,
};

pub enum Transaction<'c> {
    Sqlite(SqliteTransaction<'c>),
    Postgres(&'c mut PgConnection),
}

impl<'c> Transaction<'c> {
    /// After an error, the connection must be dropped.
    pub async fn on_postgres(connection: &'c mut PgConnection) -> sqlx::Result<Self> {
        sqlx::query("BEGIN").execute(&mut *connection).await?;
        Ok(Self::Postgres(connection))
    }

    /// Chooses the SQL for this database.
    pub fn dialect(&self, sqlite: &'static str, postgres: &'static str) -> &'static str {
        match self {
            Self::Sqlite(_) => sqlite,
            Self::Postgres(_) => postgres,
        }
    }

    /// Returns the number of rows that the statement changed.
    pub async fn execute(&mut self, statement: Sql) -> sqlx::Result<u64> {
        match self {
            Self::Sqlite(transaction) => transaction.execute(statement).await,
            Self::Postgres(connection) => {
                Ok(statement.on_postgres().execute(&mut **connection).await?.rows_affected())
            }
        }
    }

    pub async fn fetch(&mut self, query: Sql) -> sqlx::Result<Vec<SqlRow>> {
        match self {
            Self::Sqlite(transaction) => transaction.fetch(query).await,
            Self::Postgres(connection) => {
                query.on_postgres().map(SqlRow::Postgres).fetch_all(&mut **connection).await
            }
        }
    }

    /// Executes `head rows tail`, in as many statements as it takes.
    pub async fn for_rows<const COLUMNS: usize>(
        &mut self,
        head: &'static str,
        rows: Vec<[SqlValue; COLUMNS]>,
        tail: &'static str,
    ) -> sqlx::Result<()> {
        match self {
            Self::Sqlite(transaction) => transaction.for_rows(head, rows, tail).await,
            Self::Postgres(connection) => postgres::for_rows(connection, head, rows, tail).await,
        }
    }

    pub async fn commit(self) -> sqlx::Result<()> {
        match self {
            Self::Sqlite(transaction) => transaction.commit().await,
            Self::Postgres(connection) => sqlx::query("COMMIT").execute(connection).await.map(drop),
        }
    }

    pub async fn commit_all(mut self, statements: Vec<Sql>) -> sqlx::Result<()> {
        for statement in statements {
            self.execute(statement).await?;
        }
        self.commit().await
    }
}
