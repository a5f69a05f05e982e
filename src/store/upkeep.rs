//! Copying the database while it is in use, and deleting old runs.

use std::{path::Path, time::Duration};

use sqlx::{ConnectOptions, Connection, SqliteConnection, sqlite::SqliteConnectOptions};
use tokio::time::sleep;

use super::{Store, StoreError, sql::text};
use crate::model::Timestamp;

const SWEEP_EVERY: Duration = Duration::from_hours(1);
/// Lets the writer in between two deletions.
const BREATHER: Duration = Duration::from_millis(20);

impl Store {
    /// The folder of the database, which is where there is room for a copy of it.
    pub fn folder(&self) -> &Path {
        self.file.parent().unwrap_or(Path::new(""))
    }

    /// Writes all that has been committed to an empty file, as a database of its own.
    pub async fn copy_to(&self, file: &Path) -> Result<(), StoreError> {
        let mut connection = self.connect().await?;
        sqlx::query("VACUUM INTO $1")
            .bind(file.to_string_lossy().as_ref())
            .execute(&mut connection)
            .await
            .map_err(|error| StoreError::Copy(error.to_string()))?;
        Ok(connection.close().await?)
    }

    /// Never returns.
    pub(super) async fn delete_runs_older_than(&self, age: Duration) {
        loop {
            let limit = jiff::Timestamp::now().checked_sub(age).unwrap_or(jiff::Timestamp::UNIX_EPOCH);
            match self.delete_runs_that_ended_before(Timestamp(limit)).await {
                Ok(0) => {}
                Ok(runs) => tracing::info!(runs, "deleted the runs that are older than store.keep_days"),
                Err(error) => tracing::warn!(%error, "cannot delete old runs"),
            }
            sleep(SWEEP_EVERY).await;
        }
    }

    async fn delete_runs_that_ended_before(&self, limit: Timestamp) -> sqlx::Result<usize> {
        let old = sqlx::query_scalar("SELECT number FROM runs WHERE ended_at < $1").bind(text(limit));
        let old: Vec<i64> = old.fetch_all(&self.readers).await?;
        if old.is_empty() {
            return Ok(0);
        }
        let mut connection = self.connect().await?;
        for run in &old {
            let mut transaction = connection.begin_with("BEGIN IMMEDIATE").await?;
            for statement in [
                "DELETE FROM events WHERE run = $1",
                "DELETE FROM attempts WHERE run = $1",
                "DELETE FROM tests WHERE run = $1",
                "DELETE FROM runs WHERE number = $1",
            ] {
                sqlx::query(statement).bind(run).execute(&mut *transaction).await?;
            }
            transaction.commit().await?;
            sleep(BREATHER).await;
        }
        sqlx::query("DELETE FROM labels WHERE run_id NOT IN (SELECT id FROM runs)")
            .execute(&mut connection)
            .await?;
        sqlx::query("DELETE FROM configs WHERE digest NOT IN (SELECT config FROM tests)")
            .execute(&mut connection)
            .await?;
        connection.close().await.map(|()| old.len())
    }

    /// A connection beside the writer's. What it deletes is overwritten, since it may be card data.
    async fn connect(&self) -> sqlx::Result<SqliteConnection> {
        SqliteConnectOptions::new()
            .filename(&*self.file)
            .pragma("secure_delete", "ON")
            .disable_statement_logging()
            .connect()
            .await
    }
}
