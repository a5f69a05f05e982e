//! Reading runs.

use std::collections::BTreeMap;

use super::rows::{RunStatus, select_runs, status};
use crate::{
    model::{Page, PoiId, Run, RunId, RunState, Verdict},
    store::{
        Result, Store,
        backend::{
            row::SqlRow,
            sql::{Sql, sql, text},
        },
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

pub fn run_with_key(key: &str) -> Sql {
    sql!("SELECT id FROM runs WHERE idempotency_key = $1", key)
}

impl Store {
    pub async fn run(&self, id: RunId) -> Result<Option<Run>> {
        Ok(self.status(id).await?.map(|status| status.run))
    }

    pub async fn status(&self, id: RunId) -> Result<Option<RunStatus>> {
        Ok(self
            .read(select_runs().with("id = ", text(id)), status)
            .await?
            .pop())
    }

    pub async fn run_with_key(&self, idempotency_key: &str) -> Result<Option<RunId>> {
        Ok(self
            .read(run_with_key(idempotency_key), |row| row.parsed("id"))
            .await?
            .pop())
    }

    /// Newest first.
    pub async fn runs(
        &self,
        filter: RunFilter,
        after: Option<RunId>,
        limit: usize,
    ) -> Result<Page<Run>> {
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
                .with(
                    " AND id IN (SELECT run_id FROM labels WHERE label BETWEEN ",
                    least,
                )
                .with(" AND ", most)
                .then(")");
        }
        let runs = self
            .read_runs(query.with(" ORDER BY id DESC LIMIT ", limit + 1))
            .await?;
        let mut page = Page::of(runs.into_iter().map(|run| (run.id, run)), limit);
        // A damaged row may still say PASS.
        page.items
            .retain(|run| filter.verdict.is_none() || run.verdict == filter.verdict);
        Ok(page)
    }

    async fn read_runs(&self, query: Sql) -> Result<Vec<Run>> {
        self.read_intact("runs", query, |row| Ok(status(row)?.run))
            .await
    }

    pub async fn run_counts(&self) -> Result<BTreeMap<RunState, u64>> {
        let count = |row: &SqlRow| Ok((row.parsed("state")?, row.number("runs")?));
        Ok(self
            .read(sql!("SELECT state, runs FROM run_counts"), count)
            .await?
            .into_iter()
            .collect())
    }

    /// The latest run with this `NAME=VALUE` that has all its tests, and all the results that it
    /// was to carry over. A resumption counts as being as old as the run that gave it the label.
    pub async fn latest_whole_run(&self, label: &str) -> Result<Option<Run>> {
        let whole = "NOT is_partial AND carried >= to_carry";
        let query = select_runs()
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
        Ok(self.read_runs(query).await?.pop())
    }

    /// The runs whose IDs end in these digits, of which there are at least [`RunId::SHORT`].
    pub async fn runs_ending_in(&self, digits: &str) -> Result<Vec<Run>> {
        let query = select_runs().with("substr(id, 29) = ", &digits[digits.len() - RunId::SHORT..]);
        let mut runs = self.read_runs(query.then(" ORDER BY id")).await?;
        runs.retain(|run| run.id.digits().ends_with(digits));
        Ok(runs)
    }
}
