//! Reading what a run was asked to do. Its tests are read when they are needed, so a queued run holds none.

use std::{
    collections::{BTreeSet, HashMap},
    ops::Range,
    sync::Arc,
};

use futures_util::{Stream, TryStreamExt, stream};
use tokio::time::sleep;

use super::results::TESTS_PER_READ;
use crate::{
    model::{Config, Place, Plan, PlannedTest, Run, RunId, RunOptions, Scope, Waivers},
    store::{
        BYTES_PER_READ, RETRY_AFTER, Result, Store,
        backend::{
            error::DatabaseError,
            row::SqlRow,
            sql::{sql, text},
        },
        write::new_tests::DIGEST_BYTES,
    },
};

/// How many tests a run that is under way reads ahead.
const TESTS_AHEAD: u32 = 32;

impl Store {
    pub async fn waivers(&self, run: RunId) -> Result<Waivers> {
        let query = sql!("SELECT waivers FROM runs WHERE id = $1", text(run));
        Ok(self.read(query, |row| row.json_or_default("waivers")).await?.pop().unwrap_or_default())
    }

    /// A run's options, without its waivers. `None` for one that was given its tests as it went.
    pub async fn options(&self, run: RunId) -> Result<Option<RunOptions>> {
        let query = sql!("SELECT options FROM runs WHERE id = $1", text(run));
        Ok(self.read(query, |row| row.json("options")).await?.pop().flatten())
    }

    /// What a run was asked to do, without its tests. `None` for one that was given its tests as it went.
    pub async fn plan(&self, run: &Run) -> Result<Option<Plan>> {
        let place = run.pool.clone().map(Place::Pool).or(run.poi_id.clone().map(Place::Poi));
        let Some((options, place)) = self.options(run.id).await?.zip(place) else { return Ok(None) };
        let carried = sql!(
            "SELECT test FROM attempts WHERE run = (SELECT number FROM runs WHERE id = $1 AND carried > 0)
               AND carried_from IS NOT NULL",
            text(run.id)
        );
        Ok(Some(Plan {
            suite: run.suite.clone(),
            place,
            labels: run.labels.clone(),
            provenance: run.provenance.clone(),
            rerun_of: run.rerun_of,
            resume_of: run.resume_of,
            carried: BTreeSet::from_iter(self.read(carried, |row| row.number("test")).await?),
            options: RunOptions { waivers: self.waivers(run.id).await?, ..options },
            tests: Vec::new(),
            suite_indexes: Vec::new(),
            warnings: run.warnings.clone(),
        }))
    }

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

    pub fn planned_tests_in_pieces(
        &self,
        run: RunId,
        indexes: Range<u32>,
    ) -> impl Stream<Item = Result<Vec<PlannedTest>>> + use<> {
        stream::try_unfold((self.stored_tests(run), indexes), async |(mut stored, rest)| {
            let tests =
                stored.read(rest.start..rest.end.min(rest.start.saturating_add(TESTS_PER_READ))).await?;
            stored.store.check_not_deleted(stored.run).await?;
            let rest = rest.start + tests.len() as u32..rest.end;
            Ok((!tests.is_empty()).then_some((tests, (stored, rest))))
        })
    }

    pub async fn planned_tests(&self, run: RunId, indexes: Range<u32>) -> Result<Vec<PlannedTest>> {
        self.planned_tests_in_pieces(run, indexes).try_concat().await
    }
}

/// The tests of one run. Those that have equal configurations or scopes get the same `Arc`.
pub struct StoredTests {
    store: Store,
    run: RunId,
    configs: HashMap<String, Arc<Config>>,
    scopes: HashMap<Vec<u8>, Scope>,
    /// The tests that have been read ahead, from index `first` on.
    ahead: Vec<Arc<PlannedTest>>,
    first: u32,
}

impl StoredTests {
    /// While the database is unreachable, this waits.
    pub async fn get(&mut self, index: u32) -> Result<Arc<PlannedTest>> {
        loop {
            if let Some(test) =
                index.checked_sub(self.first).and_then(|position| self.ahead.get(position as usize))
            {
                return Ok(test.clone());
            }
            // An earlier test is a retry, or was claimed a moment before the latest. The next ones are still needed.
            let is_earlier = index < self.first;
            match self.read(index..index + if is_earlier { 1 } else { TESTS_AHEAD }).await {
                Ok(tests) if tests.is_empty() => {
                    return Err(DatabaseError::data(format!("test {index} is missing")).into());
                }
                Ok(mut tests) if is_earlier => return Ok(Arc::new(tests.remove(0))),
                Ok(tests) => (self.first, self.ahead) = (index, tests.into_iter().map(Arc::new).collect()),
                Err(error) if error.is_temporary() => sleep(RETRY_AFTER).await,
                Err(error) => return Err(error),
            }
        }
    }

    /// Reads the first of these tests, as many as fit in one read.
    async fn read(&mut self, indexes: Range<u32>) -> Result<Vec<PlannedTest>> {
        let query = sql!(
            "SELECT name, config, definition, packed, COALESCE(size, octet_length(definition)) AS size
             FROM tests LEFT JOIN contents ON digest = content
             WHERE run = (SELECT number FROM runs WHERE id = $1) AND test >= $2 AND test < $3 ORDER BY test",
            text(self.run),
            indexes.start,
            indexes.end
        );
        let parts =
            |row: &SqlRow| Ok((row.get("name")?, row.unpacked_json("definition")?, row.get("config")?));
        let mut tests = Vec::new();
        for (name, definition, digest) in self.store.read(query.within(BYTES_PER_READ), parts).await? {
            tests.push(PlannedTest { name, definition, config: self.config(digest).await? });
        }
        Ok(tests)
    }

    async fn config(&mut self, digest: String) -> Result<Arc<Config>> {
        if let Some(known) = self.configs.get(&digest) {
            return Ok(known.clone());
        }
        let query = sql!("SELECT body, scopes FROM configs WHERE digest = $1", digest.as_str());
        let parts = |row: &SqlRow| {
            Ok((
                row.json::<Config>("body")?,
                row.get::<Option<&[u8]>>("scopes")?.unwrap_or_default().to_vec(),
            ))
        };
        let missing = || DatabaseError::data("a configuration is missing");
        let (mut config, scopes) = self.store.read(query, parts).await?.pop().ok_or_else(missing)?;
        for scope in scopes.chunks(DIGEST_BYTES) {
            if !self.scopes.contains_key(scope) {
                let query = sql!("SELECT size, packed FROM contents WHERE digest = $1", scope);
                let read = self
                    .store
                    .read(query, |row| row.unpacked_json("packed"))
                    .await?
                    .pop()
                    .ok_or_else(missing)?;
                self.scopes.insert(scope.to_vec(), read);
            }
            config.set(self.scopes[scope].clone());
        }
        Ok(self.configs.entry(digest).or_insert(Arc::new(config)).clone())
    }
}
