//! Events and tests that wait for a commit. They are turned into JSON beforehand, so that the writer, which all
//! runs share, has less to do.

use std::{collections::HashMap, sync::Arc};

use sha2::{Digest, Sha256};

use super::projection::AttemptState;
use crate::{
    model::{PlannedTest, RunEvent, TestIdentity, Timestamp},
    store::backend::{
        sql::{json, sql},
        transaction::Transaction,
    },
};

/// An event that has no number yet.
pub struct PendingEvent {
    pub at: Timestamp,
    pub event: RunEvent,
    /// The event as JSON.
    pub body: String,
    /// The tests that the event adds to its run.
    pub tests: NewTests,
    /// The event is copied from another run, and so is not counted again in the metrics.
    pub is_copy: bool,
}

impl PendingEvent {
    pub fn now(event: RunEvent) -> Self {
        Self { at: Timestamp::now(), body: json(&event), event, tests: NewTests::default(), is_copy: false }
    }
}

/// The rows of the tests that an event adds to its run.
#[derive(Default)]
pub struct NewTests {
    tests: Vec<TestRow>,
    configs: Vec<ConfigRow>,
}

struct TestRow {
    index: u32,
    name: String,
    id: Option<String>,
    tags: Option<String>,
    requirements: Option<String>,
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
            let TestIdentity { id, tags, requirements } = test.definition.identity();
            let [tags, requirements] =
                [tags, requirements].map(|names| (!names.is_empty()).then(|| json(&names)));
            TestRow {
                index,
                name: test.name.clone(),
                id,
                tags,
                requirements,
                definition: json(&test.definition),
                config,
            }
        };
        Self { tests: tests.iter().zip(first..).map(row).collect(), configs }
    }

    pub async fn insert(
        &self,
        run: u64,
        state: AttemptState,
        transaction: &mut Transaction<'_>,
    ) -> sqlx::Result<()> {
        let Some(first) = self.tests.first() else { return Ok(()) };

        let configs = self
            .configs
            .iter()
            .map(|ConfigRow { digest, body }| [digest.as_str().into(), body.as_str().into()]);
        transaction
            .for_rows("INSERT INTO configs (digest, body)", configs.collect(), " ON CONFLICT DO NOTHING")
            .await?;
        let tests =
            self.tests.iter().map(|TestRow { index, name, id, tags, requirements, definition, config }| {
                let digest = self.configs[*config].digest.as_str();
                let [id, tags, requirements] = [id, tags, requirements].map(|value| value.as_deref().into());
                [
                    run.into(),
                    (*index).into(),
                    name.as_str().into(),
                    id,
                    tags,
                    requirements,
                    definition.as_str().into(),
                    digest.into(),
                ]
            });
        transaction
            .for_rows(
                "INSERT INTO tests (run, test, name, test_id, tags, requirements, definition, config)",
                tests.collect(),
                "",
            )
            .await?;
        let attempts = sql!(
            "INSERT INTO attempts (run, test, attempt, state, has_checks)
             SELECT run, test, 1, $2, FALSE FROM tests WHERE run = $1 AND test >= $3",
            run,
            state.name(),
            first.index
        );
        transaction.execute(attempts).await.map(drop)
    }
}
