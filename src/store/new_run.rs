//! The row of a run that has just been asked for.

use sqlx::SqliteConnection;

use super::{
    journal::Entry,
    new_tests::NewTests,
    queries,
    rows::{json, text},
};
use crate::model::{Plan, PoiId, RunEvent, RunId, RunOptions, RunState};

pub struct NewRun {
    pub id: RunId,
    /// The run's first event, which brings its tests.
    pub(super) first: Entry,
    idempotency_key: Option<String>,
    poi_id: Option<PoiId>,
    suite: Option<String>,
    options: Option<RunOptions>,
    warnings: Vec<String>,
}

impl NewRun {
    pub fn new(plan: &Plan, idempotency_key: Option<String>) -> Self {
        let queued = RunEvent::RunQueued { tests: plan.tests.len() as u32, warnings: plan.warnings.clone() };
        Self {
            id: RunId::now(),
            first: Entry { tests: NewTests::new(0, &plan.tests), ..Entry::now(queued) },
            idempotency_key,
            poi_id: Some(plan.options.poi_id.clone()),
            suite: plan.suite.clone(),
            options: Some(plan.options.clone()),
            warnings: plan.warnings.clone(),
        }
    }

    /// A run whose tests are added as it goes.
    pub fn session(name: &str) -> Self {
        Self {
            id: RunId::now(),
            first: Entry::now(RunEvent::SessionStarted),
            idempotency_key: None,
            poi_id: None,
            suite: Some(name.to_owned()),
            options: None,
            warnings: Vec::new(),
        }
    }

    /// Inserts the run and gives its ID, unless another has its idempotency key: then gives that one's.
    pub(super) async fn insert(&self, connection: &mut SqliteConnection) -> sqlx::Result<RunId> {
        if let Some(key) = &self.idempotency_key
            && let Some(first) = queries::run_with_key(&mut *connection, key).await?
        {
            return Ok(first);
        }
        sqlx::query(
            "INSERT INTO runs (id, idempotency_key, state, poi_id, suite, options, warnings, created_at)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
        )
        .bind(text(self.id))
        .bind(&self.idempotency_key)
        .bind(RunState::Queued.name())
        .bind(self.poi_id.as_ref().map(text))
        .bind(&self.suite)
        .bind(self.options.as_ref().map(json))
        .bind(json(&self.warnings))
        .bind(text(self.first.at))
        .execute(connection)
        .await?;
        Ok(self.id)
    }
}
