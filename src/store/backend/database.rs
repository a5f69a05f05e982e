//! Either database, for reading.

use super::{
    error::DatabaseResult, postgres, postgres::Postgres, row::SqlRow, sql::Sql, sqlite::Sqlite,
};

#[derive(Clone)]
pub enum Database {
    Sqlite(Sqlite),
    Postgres(Postgres),
}

impl Database {
    pub async fn fetch(&self, query: Sql) -> DatabaseResult<Vec<SqlRow>> {
        match self {
            Self::Sqlite(database) => database.fetch(query).await,
            Self::Postgres(database) => {
                postgres::with_timeout(postgres::fetch(&database.readers, query)).await
            }
        }
    }
}
