//! Deleting old runs. That is done in small steps between the other commits, so that it holds up no
//! payment for long.

use std::{num::NonZeroU32, sync::Arc, time::Duration};

use sqlx::{Row, any::AnyRow};
use tokio::time::{Instant, sleep};

use super::{
    access::StoreAccess,
    database::{
        columns::Columns,
        sql::{Sql, SqlValue, sql, text},
    },
    error::StoreResult,
    write::request::RowChange,
};
use crate::model::Timestamp;

const DELETE_EVERY: Duration = Duration::from_hours(1);
const TESTS_PER_STEP: u64 = 100;
/// A test usually has four events.
const EVENTS_PER_STEP: u64 = 4 * TESTS_PER_STEP;
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// True of a row that only runs older than any that is left have used.
const IS_UNUSED: &str = " WHERE last_run < COALESCE((SELECT min(number) FROM runs), last_run + 1)";

/// Without `keep_days`, this only finishes the deletions that were begun earlier.
pub async fn delete_old_runs(access: Arc<StoreAccess>, keep_days: Option<NonZeroU32>) {
    let age = keep_days.map(|days| Duration::from_hours(24) * days.get());
    loop {
        let limit = age.and_then(|age| jiff::Timestamp::now().checked_sub(age).ok());
        match delete_runs_that_ended_before(&access, limit.map(Timestamp)).await {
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

async fn delete_runs_that_ended_before(
    access: &StoreAccess,
    limit: Option<Timestamp>,
) -> StoreResult<usize> {
    let query = sql!("SELECT number FROM runs WHERE is_deleted")
        .with_some(" OR ended_at < ", limit.map(text))
        .then(" ORDER BY number");
    let mut deleted = 0;
    for number in access.read(query, |row| row.number("number")).await? {
        if hide_run(access, number).await? {
            delete_run(access, number).await?;
            deleted += 1;
        }
    }
    if deleted > 0 {
        let as_text = |row: &AnyRow| Ok(row.text("digest")?.into());
        let as_bytes = |row: &AnyRow| Ok(row.try_get::<&[u8], _>("digest")?.into());
        delete_unused(access, "configs", as_text).await?;
        delete_unused(access, "contents", as_bytes).await?;
    }
    Ok(deleted)
}

/// Marks a run as deleted. Returns false if it must stay, because an unfinished run may still be
/// reading its results.
async fn hide_run(access: &StoreAccess, number: u64) -> StoreResult<bool> {
    // This waits for a daemon that is storing such a run. Only the next statement can see that run.
    let lock = sql!(
        "UPDATE runs SET is_deleted = is_deleted WHERE number = $1",
        number
    );
    let hide = sql!(
        "UPDATE runs SET is_deleted = TRUE, idempotency_key = NULL
         WHERE number = $1 AND (is_deleted OR NOT EXISTS (
            SELECT 1 FROM runs AS later WHERE later.state IN ('queued', 'running')
                AND runs.id IN (later.resume_of, later.rejudge_of)))",
        number
    );
    let changed_rows = access.apply(RowChange::new(vec![lock, hide])).await?;
    Ok(changed_rows == 2)
}

/// Nothing of the run's own row is read, so a damaged run is deleted like any other.
async fn delete_run(access: &StoreAccess, number: u64) -> StoreResult<()> {
    let sizes = sql!(
        "SELECT (SELECT count(*) FROM tests WHERE run = $1) AS tests,
                (SELECT count(*) FROM events WHERE run = $1) AS events",
        number
    );
    let steps = access
        .read_one(sizes, steps_needed)
        .await?
        .unwrap_or_default();
    for _ in 1..steps {
        take_step(access, delete_first_rows(number)).await?;
    }
    let delete_the_rest = vec![
        sql!("DELETE FROM attempts WHERE run = $1", number),
        sql!("DELETE FROM tests WHERE run = $1", number),
        sql!("DELETE FROM events WHERE run = $1", number),
        sql!(
            "DELETE FROM labels WHERE run_id = (SELECT id FROM runs WHERE number = $1)",
            number
        ),
        sql!("DELETE FROM runs WHERE number = $1", number),
    ];
    take_step(access, delete_the_rest).await
}

fn steps_needed(sizes: &AnyRow) -> sqlx::Result<u64> {
    let tests: u64 = sizes.number("tests")?;
    let events: u64 = sizes.number("events")?;
    Ok(u64::max(
        tests.div_ceil(TESTS_PER_STEP),
        events.div_ceil(EVENTS_PER_STEP),
    ))
}

/// The statements that delete one step's worth of a run, from its first test and event on.
fn delete_first_rows(run: u64) -> Vec<Sql> {
    vec![
        sql!(
            "DELETE FROM attempts
             WHERE run = $1 AND test < (SELECT min(test) FROM attempts WHERE run = $1) + $2",
            run,
            TESTS_PER_STEP
        ),
        sql!(
            "DELETE FROM tests
             WHERE run = $1 AND test < (SELECT min(test) FROM tests WHERE run = $1) + $2",
            run,
            TESTS_PER_STEP
        ),
        sql!(
            "DELETE FROM events
             WHERE run = $1 AND seq < (SELECT min(seq) FROM events WHERE run = $1) + $2",
            run,
            EVENTS_PER_STEP
        ),
    ]
}

async fn delete_unused(
    access: &StoreAccess,
    table: &'static str,
    digest: fn(&AnyRow) -> sqlx::Result<SqlValue>,
) -> StoreResult<()> {
    loop {
        let query = sql!("SELECT digest, last_run FROM ")
            .then(table)
            .then(IS_UNUSED)
            .with(" LIMIT ", TESTS_PER_STEP);
        let mut digests = Vec::new();
        let mut last_run: u64 = 0;
        for row in access.fetch(query).await? {
            digests.push(digest(&row)?);
            last_run = last_run.max(row.number("last_run")?);
        }
        if digests.is_empty() {
            return Ok(());
        }
        // Another daemon may be storing a run that uses a row again. The statement would not see
        // that run, but it does see the row's higher number.
        let delete = sql!("DELETE FROM ")
            .then(table)
            .then(IS_UNUSED)
            .with(" AND last_run <= ", last_run)
            .then(" AND digest IN ")
            .list(digests);
        take_step(access, vec![delete]).await?;
    }
}

/// Pauses for twice as long as the step took, so that the busier the writer is, the less of its
/// time this takes.
async fn take_step(access: &StoreAccess, statements: Vec<Sql>) -> StoreResult<()> {
    let started = Instant::now();
    access.apply(RowChange::new(statements)).await?;
    sleep(LONGEST_PAUSE.min(2 * started.elapsed())).await;
    Ok(())
}
