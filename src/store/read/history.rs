//! Reading one test's results across runs.

use sha2::{Digest, Sha256};

use crate::{
    model::{History, HistoryEntry, RunId, Verdict},
    store::{
        Result, Store,
        backend::{
            error::DatabaseResult,
            row::SqlRow,
            sql::{Sql, sql, text},
        },
    },
};

/// Which results make up a test's history.
#[derive(Clone, Copy)]
pub struct HistoryFilter<'a> {
    pub suite: Option<&'a str>,
    /// The latest run that counts.
    pub until: Option<RunId>,
    /// List only the results of runs that are older than this one.
    pub after: Option<RunId>,
    pub limit: usize,
}

/// One test's results within a filter.
struct TestResults<'a> {
    store: &'a Store,
    name: &'a str,
    id: Option<&'a str>,
    filter: HistoryFilter<'a>,
}

#[derive(Clone, Copy)]
enum Order {
    NewestFirst,
    OldestFirst,
}

impl Store {
    /// The history of the latest test that has this ID, or else this name.
    pub async fn history_of(&self, id_or_name: &str, filter: HistoryFilter<'_>) -> Result<History> {
        for query in [by_id(id_or_name), by_name(id_or_name)] {
            let named = |row: &SqlRow| {
                Ok((
                    row.get::<String>("name")?,
                    row.get::<Option<String>>("test_id")?,
                ))
            };
            if let Some((name, id)) = self
                .read(filter.narrow(query, Order::NewestFirst, 1), named)
                .await?
                .pop()
            {
                return self.history(&name, id.as_deref(), filter).await;
            }
        }
        Ok(History::default())
    }

    /// The latest results that terminals have given a test. For one with an ID, they include those
    /// that it got under its name before it had any.
    pub async fn history(
        &self,
        name: &str,
        id: Option<&str>,
        filter: HistoryFilter<'_>,
    ) -> Result<History> {
        let results = TestResults {
            store: self,
            name,
            id,
            filter,
        };
        let older = |query: Sql| query.with_some(" AND id < ", filter.after.map(text));
        let mut items = results
            .read(older, Order::NewestFirst, filter.limit + 1)
            .await?;
        for index in 1..items.len() {
            items[index - 1].edited = items[index - 1].revision != items[index].revision;
        }
        let has_more = items.len() > filter.limit;
        items.truncate(filter.limit);
        let flaky = match filter.after {
            None => History::is_flaky(&items),
            Some(_) => History::is_flaky(
                &results
                    .read(|query| query, Order::NewestFirst, filter.limit)
                    .await?,
            ),
        };
        let broken_since = if flaky {
            None
        } else {
            results.first_fail_since_pass().await?
        };
        Ok(History {
            flaky,
            broken_since,
            next: items.last().filter(|_| has_more).map(|last| last.run),
            items,
        })
    }
}

impl TestResults<'_> {
    async fn first_fail_since_pass(&self) -> Result<Option<HistoryEntry>> {
        let with =
            |query: Sql, verdict: Verdict| query.with(" AND attempts.verdict = ", verdict.name());
        let pass = self
            .read(|query| with(query, Verdict::Pass), Order::NewestFirst, 1)
            .await?
            .pop();
        let since = |query| match &pass {
            Some(pass) => with(query, Verdict::Fail)
                .with(
                    " AND tests.run > (SELECT number FROM runs WHERE id = ",
                    text(pass.run),
                )
                .then(")"),
            None => with(query, Verdict::Fail),
        };
        let fail = self.read(since, Order::OldestFirst, 1).await?.pop();
        Ok(fail.map(|fail| HistoryEntry {
            edited: pass.is_some_and(|pass| pass.revision != fail.revision),
            ..fail
        }))
    }

    async fn read(
        &self,
        only: impl Fn(Sql) -> Sql,
        order: Order,
        limit: usize,
    ) -> Result<Vec<HistoryEntry>> {
        let queries = match self.id {
            Some(id) => vec![by_id(id), by_name(self.name).then(" AND test_id IS NULL")],
            None => vec![by_name(self.name)],
        };
        let mut entries = Vec::new();
        for query in queries {
            entries.extend(
                self.store
                    .read_intact(
                        "attempts",
                        self.filter.narrow(only(query), order, limit),
                        entry,
                    )
                    .await?,
            );
        }
        entries.sort_by_key(|entry| (entry.run, entry.index));
        if let Order::NewestFirst = order {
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
        query
            .with_some(" AND suite = ", self.suite)
            .with_some(" AND id <= ", self.until.map(text))
            .with(order, limit)
    }
}

/// CROSS JOIN keeps SQLite to this order, in which it can stop at the limit.
fn results(key: &str) -> Sql {
    sql!(
        "SELECT id, created_at, suite, pool, labels, tests.test, name, test_id, definition, size, packed, config,
                attempts.poi_id, attempt, attempts.verdict, reason
        FROM tests CROSS JOIN runs CROSS JOIN attempts LEFT JOIN contents ON digest = content
         WHERE number = tests.run AND rejudge_of IS NULL AND NOT is_deleted
            AND attempts.run = number AND attempts.test = tests.test AND attempts.state = 'settled' AND carried_from IS NULL",
        key
    )
}

fn by_id(id: &str) -> Sql {
    results(id).then(" AND test_id = $1")
}

/// `substr` is for PostgreSQL's index.
fn by_name(name: &str) -> Sql {
    results(name).then(" AND name = $1 AND substr(name, 1, 200) = substr($1, 1, 200)")
}

fn entry(row: &SqlRow) -> DatabaseResult<HistoryEntry> {
    // Damage to the definition or to the run's labels does not change what the terminal did.
    let definition = row.unpacked("definition").unwrap_or_default();
    let revision = Sha256::new()
        .chain_update(definition)
        .chain_update(row.get::<&str>("config")?);
    Ok(HistoryEntry {
        run: row.parsed("id")?,
        created_at: row.parsed("created_at")?,
        suite: row.get("suite")?,
        labels: row.json("labels").unwrap_or_default(),
        pool: row.get("pool")?,
        index: row.number("test")?,
        revision: hex::encode(&revision.finalize()[..4]),
        edited: false,
        poi_id: row.optional("poi_id")?,
        attempts: row.number("attempt")?,
        verdict: row.parsed("verdict")?,
        reason: row.optional("reason")?,
    })
}
