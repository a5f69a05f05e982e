//! Creating, finding and watching runs.

mod baseline;
mod plans;

use std::{collections::BTreeMap, sync::Arc};

use sqlx::any::AnyRow;
use tokio::time::sleep;

use super::{
    access::StoreAccess,
    database::{
        columns::Columns,
        postgres::{ANSWER_WAIT, within},
        sql::{Sql, json, sql, text},
    },
    error::StoreResult,
    rows::{self, run::RunStatus},
    topics::{Subscription, Topic},
    write::{
        new_run::NewRun,
        notice::Notice,
        origin,
        pending::PendingEvent,
        request::{OnFailure, RowChange, WriteRequest},
        writer::RETRY_AFTER,
    },
};
use crate::model::{Page, PoiId, Run, RunEvent, RunId, RunState, Timestamp, Verdict};

#[derive(Debug, Clone, Default)]
pub struct RunFilter {
    pub poi_id: Option<PoiId>,
    pub pool: Option<String>,
    pub suite: Option<String>,
    /// Some of the suite's name, in any letter case.
    pub suite_part: Option<String>,
    /// `NAME=VALUE`, or a name with any value.
    pub label: Option<String>,
    pub state: Option<RunState>,
    pub verdict: Option<Verdict>,
    pub without_explorations: bool,
}

#[derive(Clone)]
pub struct StoredRuns {
    access: Arc<StoreAccess>,
}

impl StoredRuns {
    pub(super) fn new(access: Arc<StoreAccess>) -> Self {
        Self { access }
    }

    /// Stores a new run and returns its ID. If an earlier run has the same idempotency key, returns
    /// that run's ID instead.
    pub async fn create(&self, run: NewRun) -> StoreResult<RunId> {
        self.access.check_writable()?;
        let run = Box::new(run);
        let created = self
            .access
            .submit(|done| WriteRequest::Create { run, done })
            .await?;
        Ok(created?)
    }

    /// Stores one event of a run, which may belong to another daemon. After an error, it is not
    /// stored later.
    pub async fn append(&self, run: RunId, event: RunEvent) -> StoreResult<()> {
        self.access.check_writable()?;
        let request = |done| WriteRequest::Append {
            run,
            events: vec![PendingEvent::now(event)],
            then: None,
            on_failure: OnFailure::GiveUp,
            done,
        };
        self.access.submit(request).await?;
        Ok(())
    }

    /// Ends a run whose events the store refuses, by changing its row alone.
    pub async fn end_without_events(&self, run: RunId, why: &str) -> StoreResult<()> {
        let end = sql!(
            "UPDATE runs SET state = 'interrupted', objections = $2, ended_at = $3,
                verdict = CASE WHEN fail > 0 THEN 'FAIL' ELSE 'NON CONCLUSIVE' END,
                waiting = NULL, held = NULL, last_event = last_event + 1
             WHERE id = $1 AND state IN ('queued', 'running')",
            text(run),
            json(&[why]),
            text(Timestamp::now())
        );
        let change = RowChange {
            topic: Some(Topic::Events(run)),
            notice: Some(Notice::RunEnded(run)),
            ..RowChange::new(vec![end])
        };
        self.access.apply(change).await?;
        self.access.followers.announce(Topic::Control(run));
        Ok(())
    }

    pub async fn get(&self, id: RunId) -> StoreResult<Option<Run>> {
        Ok(self.status(id).await?.map(|status| status.run))
    }

    pub async fn status(&self, id: RunId) -> StoreResult<Option<RunStatus>> {
        let query = rows::run::select().with("id = ", text(id));
        self.access.read_one(query, rows::run::status).await
    }

    pub async fn with_key(&self, idempotency_key: &str) -> StoreResult<Option<RunId>> {
        let query = rows::run::select_id_by_key(idempotency_key);
        self.access.read_one(query, |row| row.parsed("id")).await
    }

    /// The newest comes first.
    pub async fn list(
        &self,
        filter: RunFilter,
        after: Option<RunId>,
        limit: usize,
    ) -> StoreResult<Page<Run>> {
        let mut query = rows::run::select()
            .then("TRUE")
            .with_some(" AND poi_id = ", filter.poi_id.map(text))
            .with_some(" AND pool = ", filter.pool)
            .with_some(" AND suite = ", filter.suite)
            .with_some(" AND state = ", filter.state.map(text))
            .with_some(" AND verdict = ", filter.verdict.map(text))
            .with_some(" AND id < ", after.map(text));
        if filter.without_explorations {
            query = query.then(" AND NOT is_exploration");
        }
        if let Some(part) = filter.suite_part {
            query = query
                .then_by_database(" AND instr", " AND strpos")
                .with("(lower(suite), lower(", part)
                .then(")) > 0");
        }
        if let Some(label) = &filter.label {
            query = with_label(query, label);
        }
        let runs = self
            .read(query.with(" ORDER BY id DESC LIMIT ", limit + 1))
            .await?;
        let mut page = Page::of(runs.into_iter().map(|run| (run.id, run)), limit);
        // A damaged row may still say PASS.
        page.items
            .retain(|run| filter.verdict.is_none() || run.verdict == filter.verdict);
        Ok(page)
    }

    /// The latest run with this `NAME=VALUE` that has all its tests, and all the results that it
    /// was to carry over. A resumption counts as being as old as the run that gave it the label.
    pub async fn latest_whole(&self, label: &str) -> StoreResult<Option<Run>> {
        let whole = "NOT is_partial AND carried >= to_carry";
        let query = rows::run::select()
            .then(whole)
            .with(
                " AND id IN (WITH RECURSIVE
                labelled (id) AS (SELECT run_id FROM labels WHERE label = ",
                label,
            )
            .then(
                "), night (id) AS (
                    SELECT max(id) FROM labelled JOIN runs USING (id) WHERE NOT is_deleted
                        AND (resume_of IS NULL OR resume_of NOT IN (SELECT id FROM labelled)) AND ",
            )
            .then(whole)
            .then(
                " UNION SELECT runs.id FROM night JOIN runs ON resume_of = night.id)
                SELECT id FROM night) ORDER BY id DESC LIMIT 1",
            );
        Ok(self.read(query).await?.pop())
    }

    /// The latest reruns and resumptions of a run.
    pub async fn made_from(&self, run: RunId, limit: usize) -> StoreResult<Vec<Run>> {
        let query = rows::run::select()
            .with("(rerun_of = ", text(run))
            .with(" OR resume_of = ", text(run))
            .with(") ORDER BY id DESC LIMIT ", limit);
        self.read(query).await
    }

    /// Whether the other runs of the same tests allow this one to be resumed now.
    pub async fn may_resume(&self, run: RunId) -> StoreResult<bool> {
        let mut connection = self.access.readers.acquire().await?;
        let obstacle = within(
            ANSWER_WAIT,
            origin::obstacle_to_resuming(run, &mut connection),
        );
        Ok(obstacle.await?.is_none())
    }

    /// The runs whose IDs end in these digits, of which there are at least [`RunId::SHORT`].
    pub async fn ending_in(&self, digits: &str) -> StoreResult<Vec<Run>> {
        let indexed_digits = &digits[digits.len() - RunId::SHORT..];
        let query = rows::run::select().with("substr(id, 29) = ", indexed_digits);
        let mut runs = self.read(query.then(" ORDER BY id")).await?;
        runs.retain(|run| run.id.digits().ends_with(digits));
        Ok(runs)
    }

    async fn read(&self, query: Sql) -> StoreResult<Vec<Run>> {
        let statuses = self
            .access
            .read_intact("runs", query, rows::run::status)
            .await?;
        Ok(statuses.into_iter().map(|status| status.run).collect())
    }

    pub async fn counts(&self) -> StoreResult<BTreeMap<RunState, u64>> {
        let query = sql!("SELECT state, runs FROM run_counts");
        let count = |row: &AnyRow| Ok((row.parsed("state")?, row.number("runs")?));
        Ok(self.access.read(query, count).await?.into_iter().collect())
    }

    /// Fires when a run is told to stop or to continue, has a test on offer again, or ends.
    pub fn control_changes(&self, run: RunId) -> Subscription {
        self.access.followers.subscription(Topic::Control(run))
    }

    /// Resolves when this is true of the run. It is tested after each of the run's
    /// [`Self::control_changes`].
    pub async fn until(&self, run: RunId, holds: impl Fn(&RunStatus) -> bool) {
        let mut control_changes = self.control_changes(run);
        loop {
            match self.status(run).await {
                Ok(Some(status)) if holds(&status) => return,
                Ok(_) => control_changes.changed().await,
                Err(_) => sleep(RETRY_AFTER).await,
            }
        }
    }
}

/// `label` is `NAME=VALUE`, or a name with any value.
fn with_label(query: Sql, label: &str) -> Sql {
    let query = query.then(" AND id IN (SELECT run_id FROM labels WHERE label");
    if label.contains('=') {
        return query.with(" = ", label).then(")");
    }
    // In ASCII, `>` follows `=`, so this range has all the values of a name.
    query
        .with(" BETWEEN ", format!("{label}="))
        .with(" AND ", format!("{label}>"))
        .then(")")
}
