//! Reading the results of tests.

use std::collections::BTreeMap;

use futures_util::{Stream, stream};
use sha2::{Digest, Sha256};

use super::rows;
use crate::{
    model::{
        Config, Event, History, HistoryEntry, Page, PlannedTest, Run, RunEvent, RunId, TestDetail,
        TestResult, TestSummary, Verdict,
    },
    store::{
        Result, Store,
        backend::sql::{SqlRow, sql, text},
        write::projection::AttemptState,
    },
};

/// How many tests are in memory at once when a whole run is read.
const TESTS_PER_READ: usize = 250;

impl Store {
    /// The tests from index `first` on, with the results that they had when `run` was read.
    pub async fn tests(&self, run: &Run, first: u32, limit: usize) -> Result<Page<TestResult>> {
        let end = run.tests.min(first.saturating_add(limit as u32));
        let names = sql!(
            "SELECT test, name FROM tests
            WHERE run = (SELECT number FROM runs WHERE id = $1) AND test >= $2 AND test < $3",
            text(run.id),
            first,
            end
        );
        let names = self.read(names, |row| Ok((row.number("test")?, row.get("name")?))).await?;
        let mut results: BTreeMap<_, _> =
            names.into_iter().map(|(index, name)| (index, TestResult::new(index, name))).collect();

        let (first_event, last_event) = self.span(run.id, first, end.saturating_sub(1)).await?;
        let events = sql!(
            "SELECT seq, at, version, body FROM events
            WHERE run = (SELECT number FROM runs WHERE id = $1) AND seq BETWEEN $2 AND $3 AND test >= $4 AND test < $5 ORDER BY seq",
            text(run.id),
            first_event,
            last_event.min(run.last_event),
            first,
            end
        );
        for Event { what, .. } in self.read(events, rows::event).await? {
            if let Some(result) = what.attempt().and_then(|attempt| results.get_mut(&attempt.test)) {
                result.apply(what);
            }
        }
        Ok(Page { items: results.into_values().collect(), next: (end < run.tests).then(|| text(end - 1)) })
    }

    /// All of a run's tests, some at a time.
    pub fn all_tests(&self, run: &Run) -> impl Stream<Item = Result<Vec<TestResult>>> + use<> {
        stream::try_unfold((self.clone(), run.clone(), 0), async |(store, run, first)| {
            let tests = store.tests(&run, first, TESTS_PER_READ).await?.items;
            let next = first + tests.len() as u32;
            Ok((next > first).then_some((tests, (store, run, next))))
        })
    }

    /// The numbers of the first and the last event of these tests.
    pub async fn span(&self, run: RunId, first: u32, last: u32) -> Result<(u64, u64)> {
        let query = sql!(
            "SELECT COALESCE(min(first_event), 0) AS first, COALESCE(max(last_event), 0) AS last FROM attempts
            WHERE run = (SELECT number FROM runs WHERE id = $1) AND test BETWEEN $2 AND $3",
            text(run),
            first,
            last
        );
        Ok(self
            .read(query, |row| Ok((row.number("first")?, row.number("last")?)))
            .await?
            .pop()
            .unwrap_or_default())
    }

    pub async fn test(&self, run: &Run, index: u32) -> Result<Option<TestDetail>> {
        let (result, planned) =
            (self.tests(run, index, 1).await?.items.pop(), self.planned_tests(run.id, index, 1).await?.pop());
        Ok(result.zip(planned).map(|(result, PlannedTest { definition, config, .. })| TestDetail {
            result,
            definition,
            config: Config::clone(&config),
        }))
    }

    /// The tests from index `first` on that have one of these verdicts. An empty list of verdicts selects all.
    pub async fn summaries(
        &self,
        run: RunId,
        verdicts: &[Verdict],
        first: u32,
        limit: usize,
    ) -> Result<Page<TestSummary>> {
        let mut query = sql!(
            "SELECT attempts.test, name, attempt, state, poi_id, verdict, body
            FROM attempts JOIN tests USING (run, test)
            LEFT JOIN events ON reason IS NOT NULL AND events.run = attempts.run AND seq = last_event
            WHERE attempts.run = (SELECT number FROM runs WHERE id = $1) AND attempts.test >= $2 AND state <> 'retried'",
            text(run),
            first
        );
        if !verdicts.is_empty() {
            query = query.then(" AND verdict IN ").list(verdicts.iter().map(text));
        }
        let summary = |row: &SqlRow| {
            let state = row.parsed("state")?;
            Ok(TestSummary {
                index: row.number("test")?,
                name: row.get("name")?,
                poi_id: row.optional("poi_id")?.filter(|_| state != AttemptState::Offered),
                attempts: row.number("attempt")?,
                is_under_way: matches!(state, AttemptState::Started | AttemptState::Sent),
                verdict: row.optional("verdict")?,
                reason: if let Some(RunEvent::TestEnded { reason, .. }) = row.json("body")? {
                    reason
                } else {
                    None
                },
            })
        };
        let found = self.read(query.with(" ORDER BY attempts.test LIMIT ", limit + 1), summary).await?;
        Ok(Page::of(found.into_iter().map(|summary| (summary.index, summary)), limit))
    }

    /// The latest results that terminals have given the tests of this name, up to those of run `until`.
    pub async fn history(
        &self,
        name: &str,
        suite: Option<&str>,
        until: Option<RunId>,
        limit: usize,
    ) -> Result<History> {
        // CROSS JOIN keeps SQLite to this order, in which it can stop at the limit. `substr` is for PostgreSQL's index.
        let query = sql!(
            "SELECT id, created_at, suite, pool, labels, tests.test, definition, config,
                attempts.poi_id, attempt, attempts.verdict, reason
            FROM tests CROSS JOIN runs CROSS JOIN attempts
            WHERE name = $1 AND substr(name, 1, 200) = substr($1, 1, 200) AND number = tests.run AND rejudge_of IS NULL
                AND attempts.run = number AND attempts.test = tests.test AND attempts.state = 'settled'",
            name
        );
        let query = query
            .with_some(" AND suite = ", suite)
            .with_some(" AND id <= ", until.map(text))
            .with(" ORDER BY tests.run DESC, tests.test DESC LIMIT ", limit);
        let appearance = |row: &SqlRow| {
            let revision = Sha256::new()
                .chain_update(row.get::<&str>("definition")?)
                .chain_update(row.get::<&str>("config")?);
            Ok(HistoryEntry {
                run: row.parsed("id")?,
                created_at: row.parsed("created_at")?,
                suite: row.get("suite")?,
                labels: row.json("labels")?,
                pool: row.get("pool")?,
                index: row.number("test")?,
                revision: hex::encode(&revision.finalize()[..4]),
                poi_id: row.optional("poi_id")?,
                attempts: row.number("attempt")?,
                verdict: row.parsed("verdict")?,
                reason: row.optional("reason")?,
            })
        };
        self.read(query, appearance).await.map(History::of)
    }
}
