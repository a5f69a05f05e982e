//! Reading what happened in a run, from its events.

mod damage;
mod follow;
mod messages;
mod summaries;

use std::{
    collections::{BTreeMap, VecDeque},
    ops::{Range, RangeInclusive},
    sync::Arc,
};

use futures_util::{Stream, stream};
use sqlx::any::AnyRow;

pub use messages::MessageCursor;

use super::{
    access::{BYTES_PER_READ, StoreAccess},
    database::{
        columns::Columns,
        sql::{sql, text},
    },
    error::StoreResult,
    planned::{StoredTests, TESTS_PER_READ},
    rows::{self, damage::Damage},
    runs::StoredRuns,
};
use crate::model::{Config, Run, RunId, TestDetail, TestIdentity, TestResult};

#[derive(Clone)]
pub struct StoredResults {
    access: Arc<StoreAccess>,
    runs: StoredRuns,
}

impl StoredResults {
    pub(super) fn new(access: Arc<StoreAccess>) -> Self {
        Self {
            runs: StoredRuns::new(access.clone()),
            access,
        }
    }

    /// These tests, with the results that they had when `run` was read. A damaged test keeps only
    /// what came before the damage.
    pub async fn read(&self, run: &Run, indexes: Range<u32>) -> StoreResult<Vec<TestResult>> {
        let mut results = BTreeMap::new();
        let mut damaged = BTreeMap::new();
        for row in self.read_names(run.id, &indexes).await? {
            let index = row.number("test")?;
            let mut result = TestResult::new(index, row.string("name")?);
            if let Ok(identity) = identity(&row) {
                result.identity = identity;
            } else {
                let part = "the identity".to_owned();
                damaged.insert(
                    index,
                    Damage {
                        run: run.id,
                        test: Some(index),
                        part,
                    },
                );
            }
            results.insert(index, result);
        }

        let span = self.event_span(run.id, &indexes).await?;
        let query = rows::event::select(run.id)
            .with(" AND seq BETWEEN ", *span.start())
            .with(" AND ", run.last_event.min(*span.end()))
            .with(" AND test >= ", indexes.start)
            .with(" AND test < ", indexes.end)
            .then(" ORDER BY seq");
        for stored in self.access.read(query, rows::event::read).await? {
            match stored {
                Ok(event) => {
                    if let Some(attempt) = event.what.attempt()
                        && !damaged.contains_key(&attempt.test)
                        && let Some(result) = results.get_mut(&attempt.test)
                    {
                        result.apply(event.what);
                    }
                }
                Err(event) => {
                    if let Some(test) = event.test {
                        damaged.entry(test).or_insert_with(|| event.in_run(run.id));
                    }
                }
            }
        }

        for (test, damage) in damaged {
            self.access.note_damage(&damage).await;
            if let Some(ending) = self.damaged_ending(&damage).await?
                && let Some(result) = results.get_mut(&test)
            {
                result.apply(ending.event);
            }
        }
        self.access.check_not_deleted(run.id).await?;
        Ok(results.into_values().collect())
    }

    async fn read_names(&self, run: RunId, indexes: &Range<u32>) -> StoreResult<Vec<AnyRow>> {
        let query = sql!("SELECT test")
            .text_columns(&["name", "test_id", "tags", "requirements"])
            .with(
                " FROM tests WHERE run = (SELECT number FROM runs WHERE id = ",
                text(run),
            )
            .with(") AND test >= ", indexes.start)
            .with(" AND test < ", indexes.end);
        self.access.fetch(query).await
    }

    /// One test's result, with its definition and its configuration.
    pub async fn detail(&self, run: &Run, index: u32) -> StoreResult<Option<TestDetail>> {
        if index >= run.tests {
            return Ok(None);
        }
        let result = self.read(run, index..index + 1).await?.pop();
        let tests = StoredTests::new(self.access.clone());
        let planned = tests.read(run.id, index..index + 1).await?.pop();
        Ok(result.zip(planned).map(|(result, planned)| TestDetail {
            result,
            definition: planned.definition,
            config: Config::clone(&planned.config),
        }))
    }

    /// All of a run's tests, some at a time.
    pub fn all(&self, run: &Run) -> impl Stream<Item = StoreResult<Vec<TestResult>>> + use<> {
        self.in_pieces(run, 0..run.tests)
    }

    pub fn in_pieces(
        &self,
        run: &Run,
        indexes: Range<u32>,
    ) -> impl Stream<Item = StoreResult<Vec<TestResult>>> + use<> {
        let pieces = ResultPieces {
            results: self.clone(),
            run: run.clone(),
            next_pieces: VecDeque::new(),
            rest: indexes,
        };
        stream::try_unfold(pieces, async |mut pieces| {
            let piece = pieces.next().await?;
            Ok(piece.map(|piece| (piece, pieces)))
        })
    }

    /// Splits tests into ranges whose events are few enough to be read at once.
    async fn split_by_size(
        &self,
        run: RunId,
        tests: Range<u32>,
    ) -> StoreResult<VecDeque<Range<u32>>> {
        let span = self.event_span(run, &tests).await?;
        let sizes = sql!(
            "SELECT test, CAST(sum(COALESCE(size, octet_length(body))) AS BIGINT) AS size
             FROM events WHERE run = (SELECT number FROM runs WHERE id = $1)
                AND seq BETWEEN $2 AND $3 AND test >= $4 AND test < $5
             GROUP BY test ORDER BY test",
            text(run),
            *span.start(),
            *span.end(),
            tests.start,
            tests.end
        );
        let mut pieces = VecDeque::new();
        let mut start = tests.start;
        let mut bytes = 0;
        for row in self.access.fetch(sizes).await? {
            let test = row.number("test")?;
            let size: u64 = row.number("size").unwrap_or_default();
            if bytes > 0 && bytes + size > BYTES_PER_READ {
                pieces.push_back(start..test);
                start = test;
                bytes = 0;
            }
            bytes += size;
        }
        pieces.push_back(start..tests.end);
        Ok(pieces)
    }

    /// The numbers from the first to the last event of these tests.
    async fn event_span(&self, run: RunId, tests: &Range<u32>) -> StoreResult<RangeInclusive<u64>> {
        let query = sql!(
            "SELECT COALESCE(min(first_event), 0) AS first, COALESCE(max(last_event), 0) AS last
             FROM attempts
             WHERE run = (SELECT number FROM runs WHERE id = $1) AND test >= $2 AND test < $3",
            text(run),
            tests.start,
            tests.end
        );
        let span = |row: &AnyRow| Ok(row.number("first")?..=row.number("last")?);
        Ok(self.access.read_one(query, span).await?.unwrap_or(0..=0))
    }
}

/// The tests that a stream of results has yet to give.
struct ResultPieces {
    results: StoredResults,
    run: Run,
    next_pieces: VecDeque<Range<u32>>,
    /// The tests after those pieces.
    rest: Range<u32>,
}

impl ResultPieces {
    async fn next(&mut self) -> StoreResult<Option<Vec<TestResult>>> {
        if self.next_pieces.is_empty() && !self.rest.is_empty() {
            let end = self.rest.end.min(self.rest.start + TESTS_PER_READ);
            let tests = self.rest.start..end;
            self.next_pieces = self.results.split_by_size(self.run.id, tests).await?;
            self.rest.start = end;
        }
        let Some(piece) = self.next_pieces.pop_front() else {
            return Ok(None);
        };
        Ok(Some(self.results.read(&self.run, piece).await?))
    }
}

fn identity(row: &AnyRow) -> sqlx::Result<TestIdentity> {
    Ok(TestIdentity {
        id: row.optional("test_id")?,
        tags: row.json_or_default("tags")?,
        requirements: row.json_or_default("requirements")?,
    })
}
