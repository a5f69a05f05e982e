//! Reading the results of tests.

use std::{
    collections::{BTreeMap, VecDeque},
    ops::Range,
};

use futures_util::{Stream, stream};

use super::events;
use crate::{
    model::{Config, Event, PlannedTest, Run, RunId, TestDetail, TestIdentity, TestResult},
    store::{
        BYTES_PER_READ, Damage, Result, Store,
        backend::{
            row::SqlRow,
            sql::{sql, text},
        },
    },
};

/// The most tests that are read at once.
pub const TESTS_PER_READ: u32 = 250;

impl Store {
    /// These tests, with the results that they had when `run` was read. A damaged test keeps only
    /// what came before the damage.
    pub async fn tests(
        &self,
        run: &Run,
        Range { start: first, end }: Range<u32>,
    ) -> Result<Vec<TestResult>> {
        let names = sql!(
            "SELECT test, name, test_id, tags, requirements FROM tests
            WHERE run = (SELECT number FROM runs WHERE id = $1) AND test >= $2 AND test < $3",
            text(run.id),
            first,
            end
        );
        let unstarted = |row: &SqlRow| {
            Ok((
                TestResult::new(row.number("test")?, row.get("name")?),
                identity(row),
            ))
        };
        let mut results = BTreeMap::new();
        let mut damaged = BTreeMap::new();
        for (mut result, identity) in self.read(names, unstarted).await? {
            match identity {
                Some(identity) => result.identity = identity,
                None => {
                    let part = "the identity".to_owned();
                    damaged.insert(
                        result.index,
                        Damage {
                            run: run.id,
                            test: Some(result.index),
                            part,
                        },
                    );
                }
            }
            results.insert(result.index, result);
        }

        let (first_event, last_event) = self.span(run.id, first, end.saturating_sub(1)).await?;
        let query = events::select(run.id)
            .with(" AND seq BETWEEN ", first_event)
            .with(" AND ", last_event.min(run.last_event));
        let query = query
            .with(" AND test >= ", first)
            .with(" AND test < ", end)
            .then(" ORDER BY seq");
        for stored in self.read(query, events::read).await? {
            match stored {
                Ok(Event { what, .. }) => {
                    let test = what
                        .attempt()
                        .map(|attempt| attempt.test)
                        .filter(|test| !damaged.contains_key(test));
                    if let Some(result) = test.and_then(|test| results.get_mut(&test)) {
                        result.apply(what);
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
            self.note_damage(&damage).await;
            if let Some((result, ending)) = results
                .get_mut(&test)
                .zip(self.damaged_ending(&damage).await?)
            {
                result.apply(ending.event);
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
            let Some(piece) = pieces.pop_front() else {
                return Ok(None);
            };
            Ok(Some((
                store.tests(&run, piece).await?,
                (store, run, rest, pieces),
            )))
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
        for (test, size) in self
            .read(sizes, |row| {
                Ok((
                    row.number("test")?,
                    row.number::<u64>("size").unwrap_or_default(),
                ))
            })
            .await?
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
        if index >= run.tests {
            return Ok(None);
        }
        let result = self.tests(run, index..index + 1).await?.pop();
        let planned = self.planned_tests(run.id, index..index + 1).await?.pop();
        Ok(result.zip(planned).map(
            |(
                result,
                PlannedTest {
                    definition, config, ..
                },
            )| TestDetail {
                result,
                definition,
                config: Config::clone(&config),
            },
        ))
    }
}

/// Returns `None` if it is damaged.
fn identity(row: &SqlRow) -> Option<TestIdentity> {
    Some(TestIdentity {
        id: row.get("test_id").ok()?,
        tags: row.json_or_default("tags").ok()?,
        requirements: row.json_or_default("requirements").ok()?,
    })
}
