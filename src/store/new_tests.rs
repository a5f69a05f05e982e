//! The rows of tests that are added to a run, turned into JSON ahead of the commit that all runs wait for.

use std::{collections::HashMap, sync::Arc};

use sha2::{Digest, Sha256};
use sqlx::{QueryBuilder, Sqlite, SqliteConnection};

use super::{
    ledger::AttemptState,
    rows::{ROWS_PER_STATEMENT, json, text},
};
use crate::model::{PlannedTest, RunId};

#[derive(Default)]
pub struct NewTests {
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

impl NewTests {
    pub fn new(first: u32, tests: &[PlannedTest]) -> Self {
        let (mut configs, mut seen) = (Vec::new(), HashMap::new());
        let row = |(test, index): (&PlannedTest, u32)| {
            let config = *seen.entry(Arc::as_ptr(&test.config)).or_insert_with(|| {
                let body = json(&test.config);
                configs.push(ConfigRow { digest: hex::encode(Sha256::digest(&body)), body });
                configs.len() - 1
            });
            TestRow { index, name: test.name.clone(), definition: json(&test.definition), config }
        };
        Self { tests: tests.iter().zip(first..).map(row).collect(), configs }
    }

    pub async fn insert(&self, run: RunId, connection: &mut SqliteConnection) -> sqlx::Result<()> {
        let Some(first) = self.tests.first() else { return Ok(()) };
        let id = text(run);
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
        let attempts = sqlx::query(
            "INSERT INTO attempts (run_id, test, attempt, state)
             SELECT run_id, test, 1, $2 FROM tests WHERE run_id = $1 AND test >= $3",
        );
        attempts
            .bind(&id)
            .bind(AttemptState::Queued.name())
            .bind(first.index)
            .execute(connection)
            .await
            .map(drop)
    }
}
