//! Copying the database while it is in use, and deleting old runs.

use std::{path::Path, time::Duration};

use tempfile::NamedTempFile;
use tokio::time::sleep;

use super::{
    Result, Store, StoreError,
    backend::{
        database::Database,
        sql::{sql, text},
    },
};
use crate::model::Timestamp;

const DELETE_EVERY: Duration = Duration::from_hours(1);
/// This pause lets the writer commit between two deletions.
const PAUSE_BETWEEN_RUNS: Duration = Duration::from_millis(20);

impl Store {
    /// Copies all that has been committed to a file beside the store. Returns `None` on PostgreSQL.
    pub async fn back_up(&self) -> Result<Option<NamedTempFile>> {
        let Database::Sqlite(database) = &self.database else { return Ok(None) };
        let folder = database.file.parent().unwrap_or(Path::new(""));
        let copy = tempfile::Builder::new()
            .prefix("backup-")
            .tempfile_in(folder)
            .map_err(|error| StoreError::Copy(error.to_string()))?;
        database.back_up(copy.path()).await.map_err(|error| StoreError::Copy(error.to_string()))?;
        Ok(Some(copy))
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
            sleep(DELETE_EVERY).await;
        }
    }

    async fn delete_runs_that_ended_before(&self, limit: Timestamp) -> Result<usize> {
        let old = sql!("SELECT number FROM runs WHERE ended_at < $1", text(limit));
        let old: Vec<u64> = self.read(old, |row| row.number("number")).await?;
        for &run in &old {
            let statements = [
                "DELETE FROM events WHERE run = $1",
                "DELETE FROM attempts WHERE run = $1",
                "DELETE FROM tests WHERE run = $1",
                "DELETE FROM runs WHERE number = $1",
            ];
            self.database.delete(statements.map(|statement| sql!(statement, run)).into()).await?;
            sleep(PAUSE_BETWEEN_RUNS).await;
        }
        if !old.is_empty() {
            let unused = vec![
                sql!("DELETE FROM labels WHERE NOT EXISTS (SELECT 1 FROM runs WHERE id = run_id)"),
                sql!("DELETE FROM configs WHERE digest NOT IN (SELECT DISTINCT config FROM tests)"),
            ];
            self.database.delete(unused).await?;
        }
        Ok(old.len())
    }
}
