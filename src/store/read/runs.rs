//! Reading runs, and what they were asked to do.

use std::{
    collections::{BTreeMap, HashMap, hash_map::Entry},
    sync::Arc,
};

use crate::model::Waivers;
use futures_util::{Stream, stream};

use super::{results::TESTS_PER_READ, rows, rows::select_runs};
use crate::{
    model::{Page, Place, Plan, PlannedTest, PoiId, Run, RunId, RunOptions, RunState, Verdict},
    store::{
        Result, Store,
        backend::sql::{Sql, SqlRow, sql, text},
        write::projection::RunProjection,
    },
};

#[derive(Debug, Default)]
pub struct RunFilter {
    pub poi_id: Option<PoiId>,
    pub pool: Option<String>,
    pub suite: Option<String>,
    /// `NAME=VALUE`, or a name with any value.
    pub label: Option<String>,
    pub state: Option<RunState>,
    pub verdict: Option<Verdict>,
}

/// A run, and the state that it has been told to end in.
pub struct RunStatus {
    pub run: Run,
    pub stopping: Option<RunState>,
}

pub fn run_with_key(key: &str) -> Sql {
    sql!("SELECT id FROM runs WHERE idempotency_key = $1", key)
}

pub fn status(row: &SqlRow) -> sqlx::Result<RunStatus> {
    rows::projection(row).map(|RunProjection { run, stopping, .. }| RunStatus { run, stopping })
}

impl Store {
    pub async fn run(&self, id: RunId) -> Result<Option<Run>> {
        Ok(self.status(id).await?.map(|status| status.run))
    }

    pub async fn status(&self, id: RunId) -> Result<Option<RunStatus>> {
        Ok(self.read(select_runs().with("id = ", text(id)), status).await?.pop())
    }

    pub async fn run_with_key(&self, idempotency_key: &str) -> Result<Option<RunId>> {
        Ok(self.read(run_with_key(idempotency_key), |row| row.parsed("id")).await?.pop())
    }

    /// Newest first.
    pub async fn runs(&self, filter: RunFilter, after: Option<RunId>, limit: usize) -> Result<Page<Run>> {
        let mut query = select_runs()
            .then("TRUE")
            .with_some(" AND poi_id = ", filter.poi_id.map(text))
            .with_some(" AND pool = ", filter.pool)
            .with_some(" AND suite = ", filter.suite)
            .with_some(" AND state = ", filter.state.map(text))
            .with_some(" AND verdict = ", filter.verdict.map(text))
            .with_some(" AND id < ", after.map(text));
        if let Some(label) = filter.label {
            // In ASCII, `>` follows `=`, so this range has all the values of a name.
            let (least, most) = if label.contains('=') {
                (label.clone(), label)
            } else {
                (format!("{label}="), format!("{label}>"))
            };
            query = query
                .with(" AND id IN (SELECT run_id FROM labels WHERE label BETWEEN ", least)
                .with(" AND ", most)
                .then(")");
        }
        let runs = self.read(query.with(" ORDER BY id DESC LIMIT ", limit + 1), rows::run).await?;
        Ok(Page::of(runs.into_iter().map(|run| (run.id, run)), limit))
    }

    pub async fn run_counts(&self) -> Result<BTreeMap<RunState, u64>> {
        let count = |row: &SqlRow| Ok((row.parsed("state")?, row.number("runs")?));
        Ok(self.read(sql!("SELECT state, runs FROM run_counts"), count).await?.into_iter().collect())
    }

    /// The runs whose IDs end in these digits, of which there are at least [`RunId::SHORT`].
    pub async fn runs_ending_in(&self, digits: &str) -> Result<Vec<Run>> {
        let query = select_runs().with("substr(id, 29) = ", &digits[digits.len() - RunId::SHORT..]);
        let mut runs = self.read(query.then(" ORDER BY id"), rows::run).await?;
        runs.retain(|run| run.id.digits().ends_with(digits));
        Ok(runs)
    }

    pub async fn waivers(&self, run: RunId) -> Result<Waivers> {
        let query = sql!("SELECT waivers FROM runs WHERE id = $1", text(run));
        Ok(self.read(query, |row| row.json_or_default("waivers")).await?.pop().unwrap_or_default())
    }

    /// A run's options, without its waivers. `None` for one that was given its tests as it went.
    pub async fn options(&self, run: RunId) -> Result<Option<RunOptions>> {
        let query = sql!("SELECT options FROM runs WHERE id = $1", text(run));
        Ok(self.read(query, |row| row.json("options")).await?.pop().flatten())
    }

    /// What a run was asked to do. `None` for one that was given its tests as it went.
    pub async fn plan(&self, run: &Run) -> Result<Option<Plan>> {
        let options = self.options(run.id).await?;
        let place = run.pool.clone().map(Place::Pool).or(run.poi_id.clone().map(Place::Poi));
        let Some((options, place)) = options.zip(place) else { return Ok(None) };
        let options = RunOptions { waivers: self.waivers(run.id).await?, ..options };
        let carried = sql!(
            "SELECT test FROM attempts WHERE run = (SELECT number FROM runs WHERE id = $1 AND carried > 0) AND carried_from IS NOT NULL",
            text(run.id)
        );
        Ok(Some(Plan {
            suite: run.suite.clone(),
            place,
            labels: run.labels.clone(),
            provenance: run.provenance.clone(),
            rerun_of: run.rerun_of,
            resume_of: run.resume_of,
            carried: self.read(carried, |row| row.number("test")).await?.into_iter().collect(),
            options,
            tests: self.planned_tests(run.id, 0, run.tests as usize).await?,
            suite_indexes: Vec::new(),
            warnings: run.warnings.clone(),
        }))
    }

    /// All that a run was asked to do, some tests at a time.
    pub fn all_planned_tests(&self, run: &Run) -> impl Stream<Item = Result<Vec<PlannedTest>>> + use<> {
        stream::try_unfold((self.clone(), run.id, 0), async |(store, run, first)| {
            let tests = store.planned_tests(run, first, TESTS_PER_READ).await?;
            let next = first + tests.len() as u32;
            Ok((next > first).then_some((tests, (store, run, next))))
        })
    }

    pub async fn planned_tests(&self, run: RunId, first: u32, count: usize) -> Result<Vec<PlannedTest>> {
        let query = sql!(
            "SELECT name, definition, config FROM tests
            WHERE run = (SELECT number FROM runs WHERE id = $1) AND test >= $2 ORDER BY test LIMIT $3",
            text(run),
            first,
            count
        );
        let rows =
            self.read(query, |row| Ok((row.get("name")?, row.json("definition")?, row.get("config")?)));
        let (mut tests, mut configs) = (Vec::new(), HashMap::<String, _>::new());
        for (name, definition, digest) in rows.await? {
            let config = match configs.entry(digest) {
                Entry::Occupied(known) => Arc::clone(known.get()),
                Entry::Vacant(new) => {
                    let query = sql!("SELECT body FROM configs WHERE digest = $1", new.key().as_str());
                    let config = self.read(query, |row| row.json("body")).await?.pop();
                    Arc::clone(new.insert(config.ok_or(sqlx::Error::RowNotFound)?))
                }
            };
            tests.push(PlannedTest { name, definition, config });
        }
        Ok(tests)
    }
}
