//! Reading the results of tests.

use std::{
    collections::{BTreeMap, VecDeque},
    ops::Range,
};

use futures_util::{Stream, stream};

use super::rows;
use crate::{
    model::{Config, Event, PlannedTest, Run, RunId, TestDetail, TestIdentity, TestResult},
    store::{
        BYTES_PER_READ, Result, Store,
        backend::{
            row::SqlRow,
            sql::{sql, text},
        },
    },
};

/// The most tests that are read at once.
pub const TESTS_PER_READ: u32 = 250;

impl Store {
    /// These tests, with the results that they had when `run` was read.
    pub async fn tests(&self, run: &Run, Range { start: first, end }: Range<u32>) -> Result<Vec<TestResult>> {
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
        let events = rows::select_events(run.id)
            .with(" AND seq BETWEEN ", first_event)
            .with(" AND ", last_event.min(run.last_event));
        let events = events.with(" AND test >= ", first).with(" AND test < ", end).then(" ORDER BY seq");
        for Event { what, .. } in self.read(events, rows::event).await? {
            if let Some(result) = what.attempt().and_then(|attempt| results.get_mut(&attempt.test)) {
                result.apply(what);
            }
        }
        self.check_not_deleted(run.id).await?;
        Ok(results.into_values().collect())
    }

    /// All of a run's tests, some at a time.
    pub fn all_tests(&self, run: &Run) -> impl Stream<Item = Result<Vec<TestResult>>> + use<> {
        self.tests_in_pieces(run, 0..run.tests)
    }

    pub fn tests_in_pieces(
        &self,
        run: &Run,
        indexes: Range<u32>,
    ) -> impl Stream<Item = Result<Vec<TestResult>>> + use<> {
        let state = (self.clone(), run.clone(), indexes, VecDeque::new());
        stream::try_unfold(state, async |(store, run, mut rest, mut pieces)| {
            if pieces.is_empty() && !rest.is_empty() {
                let end = rest.end.min(rest.start + TESTS_PER_READ);
                (pieces, rest.start) = (store.split_by_size(run.id, rest.start..end).await?, end);
            }
            let Some(piece) = pieces.pop_front() else { return Ok(None) };
            Ok(Some((store.tests(&run, piece).await?, (store, run, rest, pieces))))
        })
    }

    /// Splits tests into ranges whose events are few enough to be read at once.
    async fn split_by_size(&self, run: RunId, tests: Range<u32>) -> Result<VecDeque<Range<u32>>> {
        let (first_event, last_event) = self.span(run, tests.start, tests.end - 1).await?;
        let sizes = sql!(
            "SELECT test, CAST(sum(COALESCE(size, octet_length(body))) AS BIGINT) AS size FROM events
             WHERE run = (SELECT number FROM runs WHERE id = $1) AND seq BETWEEN $2 AND $3 AND test >= $4 AND test < $5
             GROUP BY test ORDER BY test",
            text(run),
            first_event,
            last_event,
            tests.start,
            tests.end
        );
        let (mut pieces, mut start, mut bytes) = (VecDeque::new(), tests.start, 0);
        for (test, size) in
            self.read(sizes, |row| Ok((row.number("test")?, row.number::<u64>("size")?))).await?
        {
            if bytes > 0 && bytes + size > BYTES_PER_READ {
                pieces.push_back(start..test);
                (start, bytes) = (test, 0);
            }
            bytes += size;
        }
        pieces.push_back(start..tests.end);
        Ok(pieces)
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
        let only = index..index.saturating_add(1);
        let (result, planned) =
            (self.tests(run, only.clone()).await?.pop(), self.planned_tests(run.id, only).await?.pop());
        Ok(result.zip(planned).map(|(result, PlannedTest { definition, config, .. })| TestDetail {
            result,
            definition,
            config: Config::clone(&config),
        }))
    }
}
