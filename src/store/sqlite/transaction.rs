//! A transaction that makes as few calls to SQLite's thread as it can.

use std::mem::take;

use sqlx::SqliteConnection;

use crate::store::sql::{Sql, SqlRow, SqlValue, sql};

/// SQLite gets rows in powers of two up to this, so that a few compiled statements serve every batch.
const MAX_ROWS: usize = 256;
/// Each call wakes SQLite's thread and then ours, which takes longer than a small statement does. So
/// statements go together while they have no more values than this: one bench's commit is one call.
const MAX_VALUES_TOGETHER: usize = 64;

/// Dropping it does not roll it back.
pub struct SqliteTransaction<'c> {
    connection: &'c mut SqliteConnection,
    unsent: Sql,
}

impl<'c> SqliteTransaction<'c> {
    pub fn begin(connection: &'c mut SqliteConnection) -> Self {
        Self { connection, unsent: sql!("BEGIN IMMEDIATE;") }
    }

    pub async fn execute(&mut self, statement: Sql) -> sqlx::Result<u64> {
        self.send().await?;
        Ok(statement.on_sqlite().execute(&mut *self.connection).await?.rows_affected())
    }

    pub async fn fetch(&mut self, query: Sql) -> sqlx::Result<Vec<SqlRow>> {
        self.send().await?;
        query.on_sqlite().map(SqlRow::Sqlite).fetch_all(&mut *self.connection).await
    }

    pub async fn for_rows<const COLUMNS: usize>(
        &mut self,
        head: &'static str,
        rows: Vec<[SqlValue; COLUMNS]>,
        tail: &'static str,
    ) -> sqlx::Result<()> {
        let mut rows = rows.into_iter();
        while let Some(power) = rows.len().min(MAX_ROWS).checked_ilog2() {
            if self.unsent.values() > 0 && self.unsent.values() + (COLUMNS << power) > MAX_VALUES_TOGETHER {
                self.send().await?;
            }
            self.unsent.push(head, []);
            for (index, row) in rows.by_ref().take(1 << power).enumerate() {
                // SQLite looks up a `$1` in a list of all the statement's names, and a `?` by its place.
                self.unsent.push(if index == 0 { " VALUES (?" } else { ", (?" }, row);
                (1..COLUMNS).for_each(|_| self.unsent.push(",?", []));
                self.unsent.push(")", []);
            }
            self.unsent.push(tail, []);
            self.unsent.push(";", []);
        }
        Ok(())
    }

    pub async fn commit(mut self) -> sqlx::Result<()> {
        self.unsent.push("COMMIT", []);
        self.send().await
    }

    async fn send(&mut self) -> sqlx::Result<()> {
        if !self.unsent.is_empty() {
            take(&mut self.unsent).on_sqlite().execute(&mut *self.connection).await?;
        }
        Ok(())
    }
}
