//! The rows of a run that has just been asked for.

use std::{collections::HashMap, sync::Arc};

use sha2::{Digest, Sha256};
use sqlx::{QueryBuilder, Sqlite, SqliteConnection};

use super::{
    journal::Entry,
    ledger::AttemptState,
    queries,
    rows::{ROWS_PER_STATEMENT, json, text},
};
use crate::model::{Plan, RunEvent, RunId, RunState};

/// A plan, turned into JSON ahead of the commit that all runs wait for.
pub struct NewRun {
    pub id: RunId,
    pub(super) queued: Entry,
    idempotency_key: Option<String>,
    poi_id: String,
    suite: Option<String>,
    options: String,
    warnings: String,
    tests: Vec<TestRow>,
    configs: Vec<ConfigRow>,
}

struct TestRow {
    index: u32,
    name: String,
    definition: String,
    /// An index into `configs`.
    config: usize,
}

struct ConfigRow {
    digest: String,
    body: String,
}

impl NewRun {
    pub fn new(plan: &Plan, idempotency_key: Option<String>) -> Self {
        let (mut configs, mut seen) = (Vec::new(), HashMap::new());
        let mut tests = Vec::new();
        for (test, index) in plan.tests.iter().zip(0..) {
            let config = *seen.entry(Arc::as_ptr(&test.config)).or_insert_with(|| {
                let body = json(&test.config);
                configs.push(ConfigRow { digest: hex::encode(Sha256::digest(&body)), body });
                configs.len() - 1
            });
            tests.push(TestRow {
                index,
                name: test.name.clone(),
                definition: json(&test.definition),
                config,
            });
        }
        Self {
            id: RunId::now(),
            queued: Entry::now(RunEvent::RunQueued {
                tests: tests.len() as u32,
                warnings: plan.warnings.clone(),
            }),
            idempotency_key,
            poi_id: text(&plan.options.poi_id),
            suite: plan.suite.clone(),
            options: json(&plan.options),
            warnings: json(&plan.warnings),
            tests,
            configs,
        }
    }

    /// Inserts the run and gives its ID, unless another has its idempotency key: then gives that one's.
    pub(super) async fn insert(&self, connection: &mut SqliteConnection) -> sqlx::Result<RunId> {
        if let Some(key) = &self.idempotency_key
            && let Some(first) = queries::run_with_key(&mut *connection, key).await?
        {
            return Ok(first);
        }
        let id = text(self.id);
        sqlx::query(
            "INSERT INTO runs (id, idempotency_key, state, poi_id, suite, options, warnings, tests, created_at)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)",
        )
        .bind(&id)
        .bind(&self.idempotency_key)
        .bind(RunState::Queued.name())
        .bind(&self.poi_id)
        .bind(&self.suite)
        .bind(&self.options)
        .bind(&self.warnings)
        .bind(self.tests.len() as u32)
        .bind(text(self.queued.at))
        .execute(&mut *connection)
        .await?;

        for ConfigRow { digest, body } in &self.configs {
            let insert =
                sqlx::query("INSERT INTO configs (digest, body) VALUES ($1, $2) ON CONFLICT DO NOTHING");
            insert.bind(digest).bind(body).execute(&mut *connection).await?;
        }
        for chunk in self.tests.chunks(ROWS_PER_STATEMENT) {
            let mut query =
                QueryBuilder::<Sqlite>::new("INSERT INTO tests (run_id, test, name, definition, config) ");
            query.push_values(chunk, |mut row, test| {
                let digest = &self.configs[test.config].digest;
                row.push_bind(&id)
                    .push_bind(test.index)
                    .push_bind(&test.name)
                    .push_bind(&test.definition)
                    .push_bind(digest);
            });
            query.build().execute(&mut *connection).await?;
        }
        sqlx::query("INSERT INTO attempts (run_id, test, attempt, state) SELECT run_id, test, 1, $2 FROM tests WHERE run_id = $1")
            .bind(&id)
            .bind(AttemptState::Queued.name())
            .execute(connection)
            .await?;
        Ok(self.id)
    }
}
