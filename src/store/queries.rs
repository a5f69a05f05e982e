//! Reading what was committed.

use std::{
    collections::{BTreeMap, HashMap, hash_map::Entry},
    fmt,
    str::FromStr,
    sync::Arc,
};

use futures_util::TryStreamExt;
use sqlx::{Executor, QueryBuilder, Row, Sqlite, sqlite::SqliteRow};

use super::{
    Store, StoreError,
    ledger::{AttemptState, Ledger},
    rows::{self, RUN_COLUMNS, text},
};
use crate::{
    model::{
        Event, Message, Page, Plan, PlannedTest, PoiId, Run, RunEvent, RunId, RunState, Step, TestDetail,
        TestResult, Verdict,
    },
    text::text_type,
};

type Result<T> = std::result::Result<T, StoreError>;

#[derive(Debug, Default)]
pub struct RunFilter {
    pub poi_id: Option<PoiId>,
    pub suite: Option<String>,
    pub state: Option<RunState>,
    pub verdict: Option<Verdict>,
}

/// A run that had not ended when the daemon last stopped.
pub struct Unfinished {
    pub run: Run,
    pub stopping: Option<RunState>,
}

/// An attempt that has no verdict yet.
pub struct Unsettled {
    pub step: Step,
    pub name: String,
    pub has_payment: bool,
}

/// A message's place in its run: its event, and its index within that.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct MessageCursor(u32, usize);

text_type!(MessageCursor, "The `next` of the page before");

impl FromStr for MessageCursor {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        let parse = || {
            text.split_once('.').and_then(|(seq, index)| Some(Self(seq.parse().ok()?, index.parse().ok()?)))
        };
        parse().ok_or("not the `next` of a page of messages")
    }
}

impl fmt::Display for MessageCursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

pub(super) async fn run_with_key(
    executor: impl Executor<'_, Database = Sqlite>,
    key: &str,
) -> sqlx::Result<Option<RunId>> {
    let row = sqlx::query("SELECT id FROM runs WHERE idempotency_key = $1")
        .bind(key)
        .fetch_optional(executor)
        .await?;
    row.map(|row| rows::parsed(&row, "id")).transpose()
}

fn select_runs() -> QueryBuilder<Sqlite> {
    QueryBuilder::new(format!("SELECT {RUN_COLUMNS} FROM runs WHERE TRUE"))
}

impl Store {
    pub async fn run(&self, id: RunId) -> Result<Option<Run>> {
        let row = select_runs()
            .push(" AND id = ")
            .push_bind(text(id))
            .build()
            .fetch_optional(&self.readers)
            .await?;
        Ok(row.as_ref().map(rows::run).transpose()?)
    }

    pub async fn run_with_key(&self, idempotency_key: &str) -> Result<Option<RunId>> {
        Ok(run_with_key(&self.readers, idempotency_key).await?)
    }

    /// Newest first.
    pub async fn runs(&self, filter: RunFilter, after: Option<RunId>, limit: usize) -> Result<Page<Run>> {
        let mut query = select_runs();
        for (condition, value) in [
            (" AND poi_id = ", filter.poi_id.map(text)),
            (" AND suite = ", filter.suite),
            (" AND state = ", filter.state.map(text)),
            (" AND verdict = ", filter.verdict.map(text)),
            (" AND id < ", after.map(text)),
        ] {
            if let Some(value) = value {
                query.push(condition).push_bind(value);
            }
        }
        query.push(" ORDER BY id DESC LIMIT ").push_bind(limit as u32 + 1);
        let runs = query.build().try_map(|row| rows::run(&row)).fetch_all(&self.readers).await?;
        Ok(Page::of(runs.into_iter().map(|run| (run.id, run)), limit))
    }

    pub async fn run_counts(&self) -> Result<BTreeMap<RunState, u64>> {
        let query = sqlx::query("SELECT state, runs FROM run_counts");
        let counts = query.try_map(|row: SqliteRow| {
            Ok((rows::parsed::<RunState>(&row, "state")?, row.try_get::<u64, _>("runs")?))
        });
        Ok(counts.fetch(&self.readers).try_collect().await?)
    }

    /// The tests from index `first` on, with their results so far.
    pub async fn tests(&self, run: RunId, first: u32, limit: usize) -> Result<Page<TestResult>> {
        let found = sqlx::query(
            "SELECT test, name, first_event, last_event FROM tests JOIN attempts USING (run_id, test)
             WHERE run_id = $1 AND test >= $2 AND test <= $3 ORDER BY test",
        );
        let last = i64::from(first) + limit as i64;
        let found = found.bind(text(run)).bind(first).bind(last).fetch_all(&self.readers).await?;

        let mut results = BTreeMap::new();
        let (mut first_event, mut last_event) = (i64::MAX, 0);
        for row in &found {
            let index = row.try_get("test")?;
            results.insert(index, TestResult::new(index, row.try_get("name")?));
            first_event = first_event.min(row.try_get::<Option<i64>, _>("first_event")?.unwrap_or(i64::MAX));
            last_event = last_event.max(row.try_get::<Option<i64>, _>("last_event")?.unwrap_or(0));
        }
        let events = sqlx::query(
            "SELECT seq, at, version, body FROM events
             WHERE run_id = $1 AND seq BETWEEN $2 AND $3 AND test >= $4 AND test < $5 ORDER BY seq",
        );
        let events = events.bind(text(run)).bind(first_event).bind(last_event).bind(first).bind(last);
        let mut events = events.try_map(|row| rows::event(&row)).fetch(&self.readers);
        while let Some(Event { what, .. }) = events.try_next().await? {
            if let Some(result) = what.step().and_then(|step| results.get_mut(&step.test)) {
                result.apply(what);
            }
        }
        Ok(Page::of(results, limit))
    }

    pub async fn test(&self, run: RunId, index: u32) -> Result<Option<TestDetail>> {
        let Some(result) = self.tests(run, index, 1).await?.items.pop() else { return Ok(None) };
        let query = sqlx::query(
            "SELECT definition, body FROM tests JOIN configs ON digest = config WHERE run_id = $1 AND test = $2",
        );
        let row = query.bind(text(run)).bind(index).fetch_one(&self.readers).await?;
        Ok(Some(TestDetail {
            result,
            definition: rows::from_json(&row, "definition")?,
            config: rows::from_json(&row, "body")?,
        }))
    }

    /// A run's messages, or those of one of its tests.
    pub async fn messages(
        &self,
        run: RunId,
        test: Option<u32>,
        after: MessageCursor,
        limit: usize,
    ) -> Result<Page<Message>> {
        let query = sqlx::query(
            "SELECT seq, at, version, body FROM events
             WHERE run_id = $1 AND seq >= $2 AND type IN ('payment_ended', 'messages') AND ($3 IS NULL OR test = $3)
             ORDER BY seq",
        );
        let mut events = query
            .bind(text(run))
            .bind(after.0)
            .bind(test)
            .try_map(|row| rows::event(&row))
            .fetch(&self.readers);
        let mut found = Vec::new();
        while found.len() <= limit
            && let Some(event) = events.try_next().await?
        {
            if let RunEvent::PaymentEnded { messages, .. } | RunEvent::Messages { messages } = event.what {
                let placed = (0..).map(|index| MessageCursor(event.seq as u32, index)).zip(messages);
                found.extend(placed.filter(|(cursor, _)| *cursor > after));
            }
        }
        Ok(Page::of(found, limit))
    }

    pub(super) async fn events(&self, run: RunId, after: u64, limit: u32) -> Result<Vec<Event>> {
        let query = sqlx::query(
            "SELECT seq, at, version, body FROM events WHERE run_id = $1 AND seq > $2 ORDER BY seq LIMIT $3",
        );
        let query = query.bind(text(run)).bind(after.cast_signed()).bind(limit);
        Ok(query.try_map(|row| rows::event(&row)).fetch_all(&self.readers).await?)
    }

    /// Oldest first.
    pub async fn unfinished(&self) -> Result<Vec<Unfinished>> {
        let mut query = select_runs();
        let ledgers = query
            .push(" AND state IN ('queued', 'running') ORDER BY id")
            .build()
            .try_map(|row| rows::ledger(&row));
        let ledgers = ledgers.fetch_all(&self.readers).await?;
        Ok(ledgers.into_iter().map(|Ledger { run, stopping, .. }| Unfinished { run, stopping }).collect())
    }

    pub async fn unsettled(&self, run: RunId) -> Result<Vec<Unsettled>> {
        let query = sqlx::query(
            "SELECT test, attempt, name, state FROM attempts JOIN tests USING (run_id, test)
             WHERE run_id = $1 AND state <> $2 ORDER BY test",
        );
        let unsettled = query.bind(text(run)).bind(AttemptState::Settled.name()).try_map(|row: SqliteRow| {
            Ok(Unsettled {
                step: Step { test: row.try_get("test")?, attempt: row.try_get("attempt")? },
                name: row.try_get("name")?,
                has_payment: rows::parsed::<AttemptState>(&row, "state")? == AttemptState::Sent,
            })
        });
        Ok(unsettled.fetch_all(&self.readers).await?)
    }

    /// What a run was asked to do.
    pub async fn plan(&self, run: &Run) -> Result<Plan> {
        let options = sqlx::query("SELECT options FROM runs WHERE id = $1")
            .bind(text(run.id))
            .fetch_one(&self.readers)
            .await?;
        let query = sqlx::query("SELECT name, definition, config FROM tests WHERE run_id = $1 ORDER BY test");
        let (mut tests, mut configs) = (Vec::new(), HashMap::new());
        for row in query.bind(text(run.id)).fetch_all(&self.readers).await? {
            let config = match configs.entry(row.try_get::<String, _>("config")?) {
                Entry::Occupied(known) => Arc::clone(known.get()),
                Entry::Vacant(new) => {
                    let query = sqlx::query("SELECT body FROM configs WHERE digest = $1").bind(new.key());
                    let config = rows::from_json(&query.fetch_one(&self.readers).await?, "body")?;
                    Arc::clone(new.insert(config))
                }
            };
            tests.push(PlannedTest {
                name: row.try_get("name")?,
                definition: rows::from_json(&row, "definition")?,
                config,
            });
        }
        Ok(Plan {
            suite: run.suite.clone(),
            options: rows::from_json(&options, "options")?,
            tests,
            warnings: run.warnings.clone(),
        })
    }
}
