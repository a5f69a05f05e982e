//! Deleting old runs. That is done in small steps between the other commits, so that it holds up no
//! payment for long.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::{
    Result, Store, StoreError,
    backend::{
        error::DatabaseResult,
        row::SqlRow,
        sql::{Sql, SqlValue, sql, text},
    },
    write::journal::Change,
};
use crate::model::{RunId, Timestamp};

const DELETE_EVERY: Duration = Duration::from_hours(1);
const TESTS_PER_STEP: u64 = 100;
/// A test usually has four events.
const EVENTS_PER_STEP: u64 = 4 * TESTS_PER_STEP;
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

impl Store {
    /// Call this after reading a run's rows. A run is marked as deleted before it loses any, so if
    /// this succeeds, what was read is whole.
    pub(super) async fn check_not_deleted(&self, run: RunId) -> Result<()> {
        let query = sql!(
            "SELECT number FROM runs WHERE id = $1 AND NOT is_deleted",
            text(run)
        );
        self.read(query, |_| Ok(()))
            .await?
            .pop()
            .ok_or(StoreError::Deleted(run))
    }

    /// Without an age, this only finishes the deletions that were begun earlier.
    pub(super) async fn delete_runs_older_than(&self, age: Option<Duration>) {
        loop {
            let limit = age.and_then(|age| jiff::Timestamp::now().checked_sub(age).ok());
            match self
                .delete_runs_that_ended_before(limit.map(Timestamp))
                .await
            {
                Ok(0) => {}
                Ok(runs) => {
                    tracing::info!(runs, "deleted the runs that are older than store.keep_days")
                }
                Err(error) => tracing::warn!(%error, "cannot delete old runs"),
            }
            if age.is_none() {
                return;
            }
            sleep(DELETE_EVERY).await;
        }
    }

    async fn delete_runs_that_ended_before(&self, limit: Option<Timestamp>) -> Result<usize> {
        let query = sql!("SELECT number FROM runs WHERE is_deleted")
            .with_some(" OR ended_at < ", limit.map(text));
        let old: Vec<u64> = self
            .read(query.then(" ORDER BY number"), |row| row.number("number"))
            .await?;
        let mut deleted = 0;
        for number in old {
            if self.hide_run(number).await? {
                self.delete_run(number).await?;
                deleted += 1;
            }
        }
        if deleted > 0 {
            self.delete_unused("configs", |row| Ok(row.get::<&str>("digest")?.into()))
                .await?;
            self.delete_unused("contents", |row| Ok(row.get::<&[u8]>("digest")?.into()))
                .await?;
        }
        Ok(deleted)
    }

    /// Marks a run as deleted. Returns false if it must stay, because an unfinished run may still
    /// be reading its results.
    async fn hide_run(&self, number: u64) -> Result<bool> {
        // This waits for a daemon that is storing such a run. Only the statement after it can see
        // that run.
        let lock = sql!(
            "UPDATE runs SET is_deleted = is_deleted WHERE number = $1",
            number
        );
        let hide = sql!(
            "UPDATE runs SET is_deleted = TRUE, idempotency_key = NULL WHERE number = $1 AND (is_deleted OR NOT EXISTS (
                SELECT 1 FROM runs AS later
                WHERE later.state IN ('queued', 'running') AND runs.id IN (later.resume_of, later.rejudge_of)))",
            number
        );
        let changed_rows = self.apply(Change::new(vec![lock, hide])).await?;
        Ok(changed_rows == 2)
    }

    /// Nothing of the run's own row is read, so a damaged run is deleted like any other.
    async fn delete_run(&self, number: u64) -> Result<()> {
        let sizes = sql!(
            "SELECT (SELECT count(*) FROM tests WHERE run = $1) AS tests,
                    (SELECT count(*) FROM events WHERE run = $1) AS events",
            number
        );
        let steps_for = |row: &SqlRow| {
            let tests: u64 = row.number("tests")?;
            let events: u64 = row.number("events")?;
            Ok(tests
                .div_ceil(TESTS_PER_STEP)
                .max(events.div_ceil(EVENTS_PER_STEP)))
        };
        let steps = self.read(sizes, steps_for).await?.pop().unwrap_or_default();
        for _ in 1..steps {
            self.take_step(delete_first_rows(number)).await?;
        }
        self.take_step(vec![
            sql!("DELETE FROM attempts WHERE run = $1", number),
            sql!("DELETE FROM tests WHERE run = $1", number),
            sql!("DELETE FROM events WHERE run = $1", number),
            sql!(
                "DELETE FROM labels WHERE run_id = (SELECT id FROM runs WHERE number = $1)",
                number
            ),
            sql!("DELETE FROM runs WHERE number = $1", number),
        ])
        .await
    }

    /// Deletes the rows that only runs older than any that is left have used.
    async fn delete_unused(
        &self,
        table: &'static str,
        digest: fn(&SqlRow) -> DatabaseResult<SqlValue>,
    ) -> Result<()> {
        const IS_UNUSED: &str =
            " WHERE last_run < COALESCE((SELECT min(number) FROM runs), last_run + 1)";
        loop {
            let query = sql!("SELECT digest, last_run FROM ")
                .then(table)
                .then(IS_UNUSED);
            let row = |row: &SqlRow| Ok((digest(row)?, row.number::<u64>("last_run")?));
            let unused = self
                .read(query.with(" LIMIT ", TESTS_PER_STEP), row)
                .await?;
            let (digests, last_runs): (Vec<_>, Vec<_>) = unused.into_iter().unzip();
            let Some(last_run) = last_runs.into_iter().max() else {
                return Ok(());
            };
            // Another daemon may be storing a run that uses a row again. The statement would not
            // see that run, but it does see the row's higher number.
            let delete = sql!("DELETE FROM ")
                .then(table)
                .then(IS_UNUSED)
                .with(" AND last_run <= ", last_run);
            self.take_step(vec![delete.then(" AND digest IN ").list(digests)])
                .await?;
        }
    }

    /// Pauses for twice as long as the step took, so that the busier the writer is, the less of its
    /// time this takes.
    async fn take_step(&self, statements: Vec<Sql>) -> Result<()> {
        let started = Instant::now();
        self.apply(Change::new(statements)).await?;
        sleep(LONGEST_PAUSE.min(2 * started.elapsed())).await;
        Ok(())
    }
}

/// The statements that delete one step's worth of a run, from its first test and its first event
/// on.
fn delete_first_rows(run: u64) -> Vec<Sql> {
    vec![
        sql!(
            "DELETE FROM attempts WHERE run = $1 AND test < (SELECT min(test) FROM attempts WHERE run = $1) + $2",
            run,
            TESTS_PER_STEP
        ),
        sql!(
            "DELETE FROM tests WHERE run = $1 AND test < (SELECT min(test) FROM tests WHERE run = $1) + $2",
            run,
            TESTS_PER_STEP
        ),
        sql!(
            "DELETE FROM events WHERE run = $1 AND seq < (SELECT min(seq) FROM events WHERE run = $1) + $2",
            run,
            EVENTS_PER_STEP
        ),
    ]
}
