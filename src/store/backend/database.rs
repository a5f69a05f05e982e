//! Either database, for reading and for deleting old runs.

use sqlx::{ConnectOptions, Connection};

use super::{
    postgres,
    postgres::Postgres,
    sql::{Sql, SqlRow},
    sqlite,
    sqlite::{Sqlite, SqliteTransaction},
    transaction::Transaction,
};

#[derive(Clone)]
pub enum Database {
    Sqlite(Sqlite),
    Postgres(Postgres),
}

impl Database {
    pub async fn fetch(&self, query: Sql) -> sqlx::Result<Vec<SqlRow>> {
        match self {
            Self::Sqlite(database) => {
                query.on_sqlite().map(SqlRow::Sqlite).fetch_all(&database.readers).await
            }
            Self::Postgres(database) => {
                postgres::with_timeout(query.on_postgres().map(SqlRow::Postgres).fetch_all(&database.readers))
                    .await
            }
        }
    }

    /// Runs the statements in one transaction, on a connection other than the writer's.
    pub async fn delete(&self, statements: Vec<Sql>) -> sqlx::Result<()> {
        match self {
            Self::Sqlite(database) => {
                // What is deleted is also overwritten, since it may be card data.
                let mut connection =
                    sqlite::options(&database.file).pragma("secure_delete", "ON").connect().await?;
                Transaction::Sqlite(SqliteTransaction::begin(&mut connection)).commit_all(statements).await?;
                connection.close().await
            }
            Self::Postgres(database) => {
                let mut connection = database.readers.acquire().await?.detach();
                Transaction::on_postgres(&mut connection).await?.commit_all(statements).await?;
                connection.close().await
            }
        }
    }
}
