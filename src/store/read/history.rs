//! Reading one test's results across runs.

use std::cmp::Reverse;

use sha2::{Digest, Sha256};

use crate::{
    model::{History, HistoryEntry, RunId},
    store::{
        Result, Store,
        backend::sql::{Sql, SqlRow, sql, text},
    },
};

/// Which results make up a test's history.
#[derive(Clone, Copy)]
pub struct HistoryFilter<'a> {
    pub suite: Option<&'a str>,
    /// The latest run that counts.
    pub until: Option<RunId>,
    pub limit: usize,
}

impl Store {
    /// The history of the latest test that has this ID, or else this name.
    pub async fn history_of(&self, id_or_name: &str, filter: HistoryFilter<'_>) -> Result<History> {
        for query in [by_id(id_or_name), by_name(id_or_name)] {
            let named =
                |row: &SqlRow| Ok((row.get::<String>("name")?, row.get::<Option<String>>("test_id")?));
            if let Some((name, id)) =
                self.read(HistoryFilter { limit: 1, ..filter }.narrow(query), named).await?.pop()
            {
                return self.history(&name, id.as_deref(), filter).await;
            }
        }
        Ok(History::of(Vec::new()))
    }

    /// The latest results that terminals have given a test. For one with an ID, they include those that it got under its
    /// name before it had any.
    pub async fn history(&self, name: &str, id: Option<&str>, filter: HistoryFilter<'_>) -> Result<History> {
        let mut entries = self.read(filter.narrow(id.map_or_else(|| by_name(name), by_id)), entry).await?;
        if id.is_some() && entries.len() < filter.limit {
            entries
                .extend(self.read(filter.narrow(by_name(name).then(" AND test_id IS NULL")), entry).await?);
            entries.sort_by_key(|entry| Reverse((entry.created_at, entry.index)));
            entries.truncate(filter.limit);
        }
        Ok(History::of(entries))
    }
}

impl HistoryFilter<'_> {
    fn narrow(self, query: Sql) -> Sql {
        query
            .with_some(" AND suite = ", self.suite)
            .with_some(" AND id <= ", self.until.map(text))
            .with(" ORDER BY tests.run DESC, tests.test DESC LIMIT ", self.limit)
    }
}

/// CROSS JOIN keeps SQLite to this order, in which it can stop at the limit.
fn results(key: &str) -> Sql {
    sql!(
        "SELECT id, created_at, suite, pool, labels, tests.test, name, test_id, definition, config,
            attempts.poi_id, attempt, attempts.verdict, reason
        FROM tests CROSS JOIN runs CROSS JOIN attempts
        WHERE number = tests.run AND rejudge_of IS NULL
            AND attempts.run = number AND attempts.test = tests.test AND attempts.state = 'settled' AND NOT is_carried",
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

fn entry(row: &SqlRow) -> sqlx::Result<HistoryEntry> {
    let revision =
        Sha256::new().chain_update(row.get::<&str>("definition")?).chain_update(row.get::<&str>("config")?);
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
}
