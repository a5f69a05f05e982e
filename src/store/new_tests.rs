//! The rows of tests that are added to a run, turned into JSON ahead of the commit that all runs wait for.

use std::{collections::HashMap, sync::Arc};

use sha2::{Digest, Sha256};

use super::{
    ledger::AttemptState,
    sql::{Connection, Sql, json, sql, text},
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

    pub async fn insert(
        &self,
        run: RunId,
        state: AttemptState,
        connection: &mut Connection,
    ) -> sqlx::Result<()> {
        let Some(first) = self.tests.first() else { return Ok(()) };
        let id = text(run);
        let configs = self
            .configs
            .iter()
            .map(|ConfigRow { digest, body }| [digest.as_str().into(), body.as_str().into()]);
        Sql::for_rows(
            connection,
            "INSERT INTO configs (digest, body)",
            configs.collect(),
            " ON CONFLICT DO NOTHING",
        )
        .await?;
        let tests = self.tests.iter().map(|TestRow { index, name, definition, config }| {
            let digest = self.configs[*config].digest.as_str();
            [
                id.as_str().into(),
                (*index).into(),
                name.as_str().into(),
                definition.as_str().into(),
                digest.into(),
            ]
        });
        Sql::for_rows(
            connection,
            "INSERT INTO tests (run_id, test, name, definition, config)",
            tests.collect(),
            "",
        )
        .await?;
        let attempts = sql!(
            "INSERT INTO attempts (run_id, test, attempt, state)
            SELECT run_id, test, 1, $2 FROM tests WHERE run_id = $1 AND test >= $3",
            id,
            state.name(),
            first.index
        );
        attempts.execute(connection).await.map(drop)
    }
}
