//! Reading the results of tests.

use std::collections::BTreeMap;

use futures_util::{Stream, stream};

use super::rows;
use crate::{
    model::{Config, Event, Page, PlannedTest, Run, RunId, TestDetail, TestIdentity, TestResult},
    store::{
        Result, Store,
        backend::sql::{SqlRow, sql, text},
    },
};

/// How many tests are in memory at once when a whole run is read.
pub const TESTS_PER_READ: usize = 250;

impl Store {
    /// The tests from index `first` on, with the results that they had when `run` was read.
    pub async fn tests(&self, run: &Run, first: u32, limit: usize) -> Result<Page<TestResult>> {
        let end = run.tests.min(first.saturating_add(limit as u32));
        let names = sql!(
            "SELECT test, name, test_id, tags, requirements FROM tests
            WHERE run = (SELECT number FROM runs WHERE id = $1) AND test >= $2 AND test < $3",
            text(run.id),
            first,
            end
        );
        let unstarted = |row: &SqlRow| {
            let identity = TestIdentity {
                id: row.get("test_id")?,
                tags: row.json_or_default("tags")?,
                requirements: row.json_or_default("requirements")?,
            };
            let result = TestResult { identity, ..TestResult::new(row.number("test")?, row.get("name")?) };
            Ok((result.index, result))
        };
        let mut results = BTreeMap::from_iter(self.read(names, unstarted).await?);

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
}
