//! Reading a run's tests. They are read when they are needed, so a queued run holds none. Each
//! definition, scope and configuration is compared with the digest that it is stored under.

use std::{collections::HashMap, ops::Range, pin::pin, sync::Arc};

use futures_util::{Stream, TryStreamExt, stream};
use tokio::time::sleep;

use super::results::TESTS_PER_READ;
use crate::{
    model::{Config, Definition, PlannedTest, Run, RunId, Scope},
    store::{
        BYTES_PER_READ, Damage, RETRY_AFTER, Result, Store, StoreError,
        backend::{
            row::SqlRow,
            sql::{Sql, sql, text},
        },
        digests::{DIGEST_BYTES, config_digest, content_digest},
    },
};

/// How many tests a run that is under way reads ahead.
const TESTS_AHEAD: u32 = 32;

impl Store {
    pub fn stored_tests(&self, run: RunId) -> StoredTests {
        StoredTests {
            store: self.clone(),
            run,
            configs: HashMap::new(),
            scopes: HashMap::new(),
            first: 0,
            ahead: Vec::new(),
        }
    }

    /// The run must have all these tests.
    pub fn planned_tests_in_pieces(
        &self,
        run: RunId,
        indexes: Range<u32>,
    ) -> impl Stream<Item = Result<Vec<PlannedTest>>> + use<> {
        stream::try_unfold(
            (self.stored_tests(run), indexes),
            async |(mut stored, rest)| {
                if rest.is_empty() {
                    return Ok(None);
                }
                let tests = stored
                    .read(rest.start..rest.end.min(rest.start.saturating_add(TESTS_PER_READ)))
                    .await;
                stored.store.check_not_deleted(stored.run).await?;
                let tests = tests?;
                let rest = rest.start + tests.len() as u32..rest.end;
                Ok(Some((tests, (stored, rest))))
            },
        )
    }

    pub async fn planned_tests(&self, run: RunId, indexes: Range<u32>) -> Result<Vec<PlannedTest>> {
        self.planned_tests_in_pieces(run, indexes)
            .try_concat()
            .await
    }

    /// Fails if one of the run's tests is damaged.
    pub async fn check_planned_tests(&self, run: &Run) -> Result<()> {
        let mut pieces = pin!(self.planned_tests_in_pieces(run.id, 0..run.tests));
        while pieces.try_next().await?.is_some() {}
        Ok(())
    }
}

/// The tests of one run. Those that have equal configurations or scopes get the same `Arc`.
pub struct StoredTests {
    store: Store,
    run: RunId,
    configs: HashMap<String, Arc<Config>>,
    scopes: HashMap<Vec<u8>, StoredScope>,
    /// The tests that have been read ahead, from index `first` on.
    ahead: Vec<Arc<PlannedTest>>,
    first: u32,
}

struct StoredScope {
    scope: Scope,
    /// The digest of each configuration that has the scope is made from this.
    json: String,
}

impl StoredTests {
    /// While the database is unreachable, this waits.
    pub async fn get(&mut self, index: u32) -> Result<Arc<PlannedTest>> {
        loop {
            if let Some(test) = index
                .checked_sub(self.first)
                .and_then(|position| self.ahead.get(position as usize))
            {
                return Ok(test.clone());
            }
            // An earlier test is a retry, or was claimed a moment before the latest. The next ones
            // are still needed.
            let is_earlier = index < self.first;
            match self
                .read(index..index + if is_earlier { 1 } else { TESTS_AHEAD })
                .await
            {
                Ok(mut tests) if is_earlier => return Ok(Arc::new(tests.remove(0))),
                Ok(tests) => {
                    self.first = index;
                    self.ahead = tests.into_iter().map(Arc::new).collect();
                }
                Err(error) if error.is_temporary() => sleep(RETRY_AFTER).await,
                Err(error) => return Err(error),
            }
        }
    }

    /// Reads the first of these tests, and those after it that are intact and fit in one read.
    async fn read(&mut self, indexes: Range<u32>) -> Result<Vec<PlannedTest>> {
        let query = sql!(
            "SELECT test, name, config, definition, content, packed, COALESCE(size, octet_length(definition)) AS size
             FROM tests LEFT JOIN contents ON digest = content
             WHERE run = (SELECT number FROM runs WHERE id = $1) AND test >= $2 AND test < $3 ORDER BY test",
            text(self.run),
            indexes.start,
            indexes.end
        );
        let rows = self
            .store
            .read(query.within(BYTES_PER_READ), |row| Ok(TestRow::read(row)))
            .await?;
        let mut tests = Vec::new();
        let mut damaged_part = "the definition";
        for (row, index) in rows.into_iter().zip(indexes.clone()) {
            let Some(row) = row.filter(|row| row.index == index) else {
                break;
            };
            let Some(config) = self.config(row.config).await? else {
                damaged_part = "the configuration";
                break;
            };
            tests.push(PlannedTest {
                name: row.name,
                definition: row.definition,
                config,
            });
        }
        if tests.is_empty() {
            let damage = Damage {
                run: self.run,
                test: Some(indexes.start),
                part: damaged_part.to_owned(),
            };
            return Err(StoreError::DamagedTest(damage));
        }
        Ok(tests)
    }

    /// Returns `None` if the configuration or one of its scopes is missing or damaged.
    async fn config(&mut self, digest: String) -> Result<Option<Arc<Config>>> {
        if let Some(known) = self.configs.get(&digest) {
            return Ok(Some(known.clone()));
        }
        let query = sql!(
            "SELECT body, scopes FROM configs WHERE digest = $1",
            digest.as_str()
        );
        let parts = |row: &SqlRow| {
            let scopes = row.get::<Option<&[u8]>>("scopes").ok()?.unwrap_or_default();
            Some((row.get::<String>("body").ok()?, scopes.to_vec()))
        };
        let Some((body, scope_digests)) = read_one(&self.store, query, parts).await? else {
            return Ok(None);
        };
        for scope_digest in scope_digests.chunks(DIGEST_BYTES) {
            if !self.scopes.contains_key(scope_digest) {
                let query = sql!(
                    "SELECT size, packed FROM contents WHERE digest = $1",
                    scope_digest
                );
                let Some(scope) = read_one(&self.store, query, StoredScope::read).await? else {
                    return Ok(None);
                };
                self.scopes.insert(scope_digest.to_vec(), scope);
            }
        }
        let scopes: Vec<_> = scope_digests
            .chunks(DIGEST_BYTES)
            .map(|digest| &self.scopes[digest])
            .collect();
        let entries = scopes
            .iter()
            .map(|stored| (stored.scope.kind().key_in_config(), stored.json.as_str()));
        if config_digest(&body, entries) != digest {
            return Ok(None);
        }
        let Ok(mut config) = serde_json::from_str::<Config>(&body) else {
            return Ok(None);
        };
        for stored in scopes {
            config.set(stored.scope.clone());
        }
        Ok(Some(
            self.configs
                .entry(digest)
                .or_insert(Arc::new(config))
                .clone(),
        ))
    }
}

async fn read_one<T>(
    store: &Store,
    query: Sql,
    read: fn(&SqlRow) -> Option<T>,
) -> Result<Option<T>> {
    Ok(store
        .read(query, |row| Ok(read(row)))
        .await?
        .pop()
        .flatten())
}

impl StoredScope {
    fn read(row: &SqlRow) -> Option<Self> {
        let json = row.unpacked("packed").ok()?;
        Some(Self {
            scope: serde_json::from_str(&json).ok()?,
            json,
        })
    }
}

struct TestRow {
    index: u32,
    name: String,
    definition: Definition,
    /// The digest of its configuration.
    config: String,
}

impl TestRow {
    /// Returns `None` if the row is damaged. A definition of format 1 has no digest.
    fn read(row: &SqlRow) -> Option<Self> {
        let json = row.unpacked("definition").ok()?;
        let digest: Option<&[u8]> = row.get("content").ok()?;
        if digest.is_some_and(|digest| digest != content_digest(&json)) {
            return None;
        }
        Some(Self {
            index: row.number("test").ok()?,
            name: row.get("name").ok()?,
            definition: serde_json::from_str(&json).ok()?,
            config: row.get("config").ok()?,
        })
    }
}
