//! Reading runs.

use std::collections::BTreeMap;

use super::{rows, rows::select_runs};
use crate::{
    model::{Page, PoiId, Run, RunId, RunState, Verdict},
    store::{
        Result, Store,
        backend::{
            error::DatabaseResult,
            row::SqlRow,
            sql::{Sql, sql, text},
        },
        write::projection::RunProjection,
    },
};

#[derive(Debug, Default)]
pub struct RunFilter {
    pub poi_id: Option<PoiId>,
    pub pool: Option<String>,
    pub suite: Option<String>,
    /// `NAME=VALUE`, or a name with any value.
    pub label: Option<String>,
    pub state: Option<RunState>,
    pub verdict: Option<Verdict>,
}

/// A run, and the state that it has been told to end in.
pub struct RunStatus {
    pub run: Run,
    pub stopping: Option<RunState>,
}

pub fn run_with_key(key: &str) -> Sql {
    sql!("SELECT id FROM runs WHERE idempotency_key = $1", key)
}

pub fn status(row: &SqlRow) -> DatabaseResult<RunStatus> {
    rows::projection(row).map(|RunProjection { run, stopping, .. }| RunStatus { run, stopping })
}

impl Store {
    pub async fn run(&self, id: RunId) -> Result<Option<Run>> {
        Ok(self.status(id).await?.map(|status| status.run))
    }

    pub async fn status(&self, id: RunId) -> Result<Option<RunStatus>> {
        Ok(self.read(select_runs().with("id = ", text(id)), status).await?.pop())
    }

    pub async fn run_with_key(&self, idempotency_key: &str) -> Result<Option<RunId>> {
        Ok(self.read(run_with_key(idempotency_key), |row| row.parsed("id")).await?.pop())
    }

    /// Newest first.
    pub async fn runs(&self, filter: RunFilter, after: Option<RunId>, limit: usize) -> Result<Page<Run>> {
        let mut query = select_runs()
            .then("TRUE")
            .with_some(" AND poi_id = ", filter.poi_id.map(text))
            .with_some(" AND pool = ", filter.pool)
            .with_some(" AND suite = ", filter.suite)
            .with_some(" AND state = ", filter.state.map(text))
            .with_some(" AND verdict = ", filter.verdict.map(text))
            .with_some(" AND id < ", after.map(text));
        if let Some(label) = filter.label {
            // In ASCII, `>` follows `=`, so this range has all the values of a name.
            let (least, most) = if label.contains('=') {
                (label.clone(), label)
            } else {
                (format!("{label}="), format!("{label}>"))
            };
            query = query
                .with(" AND id IN (SELECT run_id FROM labels WHERE label BETWEEN ", least)
                .with(" AND ", most)
                .then(")");
        }
        let runs = self.read(query.with(" ORDER BY id DESC LIMIT ", limit + 1), rows::run).await?;
        Ok(Page::of(runs.into_iter().map(|run| (run.id, run)), limit))
    }

    pub async fn run_counts(&self) -> Result<BTreeMap<RunState, u64>> {
        let count = |row: &SqlRow| Ok((row.parsed("state")?, row.number("runs")?));
        Ok(self.read(sql!("SELECT state, runs FROM run_counts"), count).await?.into_iter().collect())
    }

    /// A run with more FAILs than this one, among the run that it resumes and all that resume either, however indirectly.
    pub async fn resumption_with_more_fails(&self, run: &Run) -> Result<Option<RunId>> {
        let query = sql!(
            "WITH RECURSIVE related (number, id) AS (
                SELECT number, id FROM runs WHERE id IN ($1, $2)
                UNION SELECT runs.number, runs.id FROM related CROSS JOIN runs
                WHERE runs.number > related.number AND resume_of = related.id)
             SELECT runs.id FROM related JOIN runs USING (number) WHERE fail > $3 AND NOT is_deleted
             ORDER BY fail DESC, number DESC LIMIT 1",
            text(run.id),
            run.resume_of.map(text),
            run.counts.fail
        );
        Ok(self.read(query, |row| row.parsed("id")).await?.pop())
    }

    /// The runs whose IDs end in these digits, of which there are at least [`RunId::SHORT`].
    pub async fn runs_ending_in(&self, digits: &str) -> Result<Vec<Run>> {
        let query = select_runs().with("substr(id, 29) = ", &digits[digits.len() - RunId::SHORT..]);
        let mut runs = self.read(query.then(" ORDER BY id"), rows::run).await?;
        runs.retain(|run| run.id.digits().ends_with(digits));
        Ok(runs)
    }
}
