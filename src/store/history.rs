//! Reading one test's results across runs.

use std::sync::Arc;

use sha2::{Digest, Sha256};
use sqlx::any::AnyRow;

use super::{
    access::StoreAccess,
    database::{
        columns::Columns,
        sql::{Sql, sql, text},
    },
    error::StoreResult,
    rows::packed::unpack,
};
use crate::model::{History, HistoryEntry, Place, RunId, Verdict};

/// Which results make up a test's history.
#[derive(Clone, Copy)]
pub struct HistoryFilter<'a> {
    pub suite: Option<&'a str>,
    /// Only the results of this POI or this pool, unless there are none.
    pub place: Option<&'a Place>,
    /// The latest run that counts.
    pub until: Option<RunId>,
    /// List only the results of runs that are older than this one.
    pub after: Option<RunId>,
    pub limit: usize,
}

#[derive(Clone)]
pub struct StoredHistory {
    access: Arc<StoreAccess>,
}

impl StoredHistory {
    pub(super) fn new(access: Arc<StoreAccess>) -> Self {
        Self { access }
    }

    /// The history of the latest test that has this ID, or else this name.
    pub async fn find(&self, id_or_name: &str, filter: HistoryFilter<'_>) -> StoreResult<History> {
        for query in [by_id(id_or_name), by_name(id_or_name)] {
            let query = filter.narrow(query, Order::NewestFirst, 1);
            if let Some(row) = self.access.fetch(query).await?.pop() {
                return self
                    .of_test(row.text("name")?, row.optional_text("test_id")?, filter)
                    .await;
            }
        }
        Ok(History::default())
    }

    /// The latest results that terminals have given a test. For one with an ID, they include those
    /// that it got under its name before it had any.
    pub async fn of_test(
        &self,
        name: &str,
        id: Option<&str>,
        filter: HistoryFilter<'_>,
    ) -> StoreResult<History> {
        let mut results = ResultsOfTest {
            access: &self.access,
            name,
            id,
            filter,
        };
        if filter.place.is_some() && !results.has_earlier_verdict().await? {
            results.filter.place = None;
        }
        let older = |query: Sql| query.with_some(" AND id < ", filter.after.map(text));
        let mut items = results
            .read(older, Order::NewestFirst, filter.limit + 1)
            .await?;
        for index in 1..items.len() {
            items[index - 1].edited = items[index - 1].revision != items[index].revision;
        }
        let has_more = items.len() > filter.limit;
        items.truncate(filter.limit);
        let flaky = if filter.after.is_none() {
            History::is_flaky(&items)
        } else {
            let latest = results
                .read(|query| query, Order::NewestFirst, filter.limit)
                .await?;
            History::is_flaky(&latest)
        };
        let broken_since = if flaky {
            None
        } else {
            results.first_fail_since_pass().await?
        };
        let next = items.last().filter(|_| has_more).map(|last| last.run);
        Ok(History {
            flaky,
            broken_since,
            next,
            items,
        })
    }
}

/// One test's results within a filter.
struct ResultsOfTest<'a> {
    access: &'a StoreAccess,
    name: &'a str,
    id: Option<&'a str>,
    filter: HistoryFilter<'a>,
}

#[derive(Clone, Copy, PartialEq)]
enum Order {
    NewestFirst,
    OldestFirst,
}

impl ResultsOfTest<'_> {
    /// Whether there is a PASS or a FAIL, besides that of the latest run that counts.
    async fn has_earlier_verdict(&self) -> StoreResult<bool> {
        let earlier = |query: Sql| {
            query
                .then(" AND attempts.verdict IN ('PASS', 'FAIL')")
                .with_some(" AND id < ", self.filter.until.map(text))
        };
        Ok(!self.read(earlier, Order::NewestFirst, 1).await?.is_empty())
    }

    async fn first_fail_since_pass(&self) -> StoreResult<Option<HistoryEntry>> {
        let passes = |query: Sql| query.with(" AND attempts.verdict = ", Verdict::Pass.name());
        let pass = self.read(passes, Order::NewestFirst, 1).await?.pop();
        let later_fails = |query: Sql| {
            let query = query.with(" AND attempts.verdict = ", Verdict::Fail.name());
            let Some(pass) = &pass else { return query };
            query
                .with(
                    " AND tests.run > (SELECT number FROM runs WHERE id = ",
                    text(pass.run),
                )
                .then(")")
        };
        let Some(mut fail) = self.read(later_fails, Order::OldestFirst, 1).await?.pop() else {
            return Ok(None);
        };
        fail.edited = pass.is_some_and(|pass| pass.revision != fail.revision);
        Ok(Some(fail))
    }

    async fn read(
        &self,
        only: impl Fn(Sql) -> Sql,
        order: Order,
        limit: usize,
    ) -> StoreResult<Vec<HistoryEntry>> {
        let queries = match self.id {
            Some(id) => vec![by_id(id), by_name(self.name).then(" AND test_id IS NULL")],
            None => vec![by_name(self.name)],
        };
        let mut entries = Vec::new();
        for query in queries {
            let query = self.filter.narrow(only(query), order, limit);
            entries.extend(self.access.read_intact("attempts", query, entry).await?);
        }
        entries.sort_by_key(|entry| (entry.run, entry.index));
        if order == Order::NewestFirst {
            entries.reverse();
        }
        entries.truncate(limit);
        Ok(entries)
    }
}

impl HistoryFilter<'_> {
    fn narrow(self, query: Sql, order: Order, limit: usize) -> Sql {
        let order = match order {
            Order::NewestFirst => " ORDER BY tests.run DESC, tests.test DESC LIMIT ",
            Order::OldestFirst => " ORDER BY tests.run, tests.test LIMIT ",
        };
        let query = match self.place {
            Some(Place::Poi(id)) => query.with(" AND attempts.poi_id = ", text(id)),
            Some(Place::Pool(name)) => query.with(" AND pool = ", name.as_str()),
            None => query,
        };
        query
            .with_some(" AND suite = ", self.suite)
            .with_some(" AND id <= ", self.until.map(text))
            .with(order, limit)
    }
}

/// CROSS JOIN keeps SQLite to this order, in which it can stop at the limit.
fn select_results(key: &str) -> Sql {
    let select = sql!(
        "SELECT id, tests.test, name, test_id, size, packed, attempts.poi_id, attempt,
            attempts.verdict, reason, CAST(is_waived AS INTEGER) AS is_waived",
        key
    );
    select
        .text_columns(&[
            "created_at",
            "suite",
            "pool",
            "labels",
            "definition",
            "config",
        ])
        .then(
            " FROM tests CROSS JOIN runs CROSS JOIN attempts LEFT JOIN contents ON digest = content
         WHERE number = tests.run AND rejudge_of IS NULL AND NOT is_deleted AND NOT is_exploration
            AND attempts.run = number AND attempts.test = tests.test
            AND attempts.state = 'settled' AND carried_from IS NULL",
        )
}

fn by_id(id: &str) -> Sql {
    select_results(id).then(" AND test_id = $1")
}

/// `substr` is for PostgreSQL's index.
fn by_name(name: &str) -> Sql {
    select_results(name).then(" AND name = $1 AND substr(name, 1, 200) = substr($1, 1, 200)")
}

fn entry(row: &AnyRow) -> sqlx::Result<HistoryEntry> {
    // Damage to the definition or to the run's labels does not change what the terminal did.
    let definition = unpack(row, "definition").unwrap_or_default();
    let labels = row.json("labels").unwrap_or_default();
    let revision = Sha256::new()
        .chain_update(definition)
        .chain_update(row.text("config")?);
    Ok(HistoryEntry {
        run: row.parsed("id")?,
        created_at: row.parsed("created_at")?,
        suite: row.optional("suite")?,
        labels,
        pool: row.optional("pool")?,
        index: row.number("test")?,
        revision: hex::encode(&revision.finalize()[..4]),
        edited: false,
        poi_id: row.optional("poi_id")?,
        attempts: row.number("attempt")?,
        verdict: row.parsed("verdict")?,
        waived: row.flag("is_waived")?,
        reason: row.optional("reason")?,
    })
}
