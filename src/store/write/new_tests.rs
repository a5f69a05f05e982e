//! The rows of the tests that an event adds to its run. Each distinct definition, configuration and
//! scope is stored once.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use serde::Serialize;

use super::projection::AttemptState;
use crate::{
    model::{Config, PlannedTest, TestIdentity},
    store::{
        backend::{
            error::DatabaseResult,
            packed::Packed,
            sql::{json, sql},
            transaction::Transaction,
        },
        digests::{ContentDigest, config_digest, content_digest},
    },
};

/// How many tests' values are made for the database at once.
const TESTS_PER_INSERT: usize = 1_000;

/// The maps are in the order of their keys, so that all daemons lock those rows in the same order.
#[derive(Default)]
pub struct NewTests {
    tests: Vec<TestRow>,
    configs: BTreeMap<Arc<str>, ConfigRow>,
    contents: BTreeMap<ContentDigest, Packed>,
}

struct TestRow {
    index: u32,
    name: String,
    id: Option<String>,
    tags: Option<String>,
    requirements: Option<String>,
    content: ContentDigest,
    config: Arc<str>,
}

struct ConfigRow {
    /// The configuration without its scopes.
    body: String,
    scopes: Vec<ContentDigest>,
}

/// The JSON and the digest of each scope, by its address.
type KnownScopes = HashMap<usize, (String, ContentDigest)>;

impl NewTests {
    pub fn new(first: u32, tests: &[PlannedTest]) -> Self {
        let (mut new, mut configs, mut scopes) =
            (Self::default(), HashMap::new(), KnownScopes::new());
        for (test, index) in tests.iter().zip(first..) {
            let config = configs
                .entry(Arc::as_ptr(&test.config))
                .or_insert_with(|| new.add_config(&test.config, &mut scopes))
                .clone();
            let TestIdentity {
                id,
                tags,
                requirements,
            } = test.definition.identity();
            let [tags, requirements] =
                [tags, requirements].map(|names| (!names.is_empty()).then(|| json(&names)));
            let content = new.add_content(&json(&test.definition));
            new.tests.push(TestRow {
                index,
                name: test.name.clone(),
                id,
                tags,
                requirements,
                content,
                config,
            });
        }
        new
    }

    fn add_content(&mut self, json: &str) -> ContentDigest {
        let digest = content_digest(json);
        self.contents
            .entry(digest)
            .or_insert_with(|| Packed::new(json));
        digest
    }

    /// Returns the configuration's digest.
    fn add_config(&mut self, config: &Config, known: &mut KnownScopes) -> Arc<str> {
        let addresses = [
            self.add_scope("emv_scope", &config.emv_scope, known),
            self.add_scope("capk_scope", &config.capk_scope, known),
            self.add_scope("cr_scope", &config.cr_scope, known),
            self.add_scope("bin_scope", &config.bin_scope, known),
        ];
        let scopes = || {
            addresses
                .iter()
                .flatten()
                .map(|(key, address)| (*key, &known[address]))
        };
        let body = json(&Config {
            poi_config: config.poi_config.clone(),
            ..Config::default()
        });
        let digest: Arc<str> =
            config_digest(&body, scopes().map(|(key, (json, _))| (key, json.as_str()))).into();
        self.configs.insert(
            digest.clone(),
            ConfigRow {
                body,
                scopes: scopes().map(|(_, (_, digest))| *digest).collect(),
            },
        );
        digest
    }

    fn add_scope(
        &mut self,
        key: &'static str,
        scope: &Option<Arc<impl Serialize>>,
        known: &mut KnownScopes,
    ) -> Option<(&'static str, usize)> {
        let address = Arc::as_ptr(scope.as_ref()?).addr();
        known.entry(address).or_insert_with(|| {
            let json = json(scope);
            let digest = self.add_content(&json);
            (json, digest)
        });
        Some((key, address))
    }

    /// A stored definition, scope or configuration that differs from the new one is damaged, and is
    /// overwritten.
    pub async fn insert(
        &self,
        run: u64,
        state: AttemptState,
        transaction: &mut Transaction<'_>,
    ) -> DatabaseResult<()> {
        let Some(first) = self.tests.first() else {
            return Ok(());
        };
        let contents = self.contents.iter().map(|(digest, packed)| {
            [
                digest[..].into(),
                run.into(),
                packed.size.into(),
                packed.bytes[..].into(),
            ]
        });
        transaction.insert_rows(
            "INSERT INTO contents (digest, last_run, size, packed)",
            contents.collect(),
            " ON CONFLICT (digest) DO UPDATE SET size = excluded.size, packed = excluded.packed,
                last_run = CASE WHEN contents.last_run < excluded.last_run THEN excluded.last_run ELSE contents.last_run END
              WHERE contents.last_run < excluded.last_run OR contents.size <> excluded.size OR contents.packed <> excluded.packed",
        ).await?;
        let configs = self
            .configs
            .iter()
            .map(|(digest, ConfigRow { body, scopes })| {
                [
                    (**digest).into(),
                    run.into(),
                    body.as_str().into(),
                    scopes.as_flattened().into(),
                ]
            });
        transaction.insert_rows(
            "INSERT INTO configs (digest, last_run, body, scopes)",
            configs.collect(),
            " ON CONFLICT (digest) DO UPDATE SET body = excluded.body, scopes = excluded.scopes,
                last_run = CASE WHEN configs.last_run < excluded.last_run THEN excluded.last_run ELSE configs.last_run END
              WHERE configs.last_run < excluded.last_run OR configs.body <> excluded.body OR configs.scopes <> excluded.scopes",
        ).await?;
        for tests in self.tests.chunks(TESTS_PER_INSERT) {
            let rows = tests.iter().map(
                |TestRow {
                     index,
                     name,
                     id,
                     tags,
                     requirements,
                     content,
                     config,
                 }| {
                    let [id, tags, requirements] =
                        [id, tags, requirements].map(|value| value.as_deref().into());
                    [
                        run.into(),
                        (*index).into(),
                        name.as_str().into(),
                        id,
                        tags,
                        requirements,
                        "".into(),
                        content[..].into(),
                        (**config).into(),
                    ]
                },
            );
            let insert = "INSERT INTO tests (run, test, name, test_id, tags, requirements, definition, content, config)";
            transaction.insert_rows(insert, rows.collect(), "").await?;
        }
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

#[cfg(test)]
mod tests {
    use sha2::{Digest, Sha256};

    use super::*;

    #[test]
    fn a_configurations_digest_is_that_of_its_whole_json() {
        let (names, keys) = (
            r#""poi_config":{"name":"a"}"#,
            r#""capk_scope":{"capks":{},"capk_list":{"name":"b","capks":[]}}"#,
        );
        let revoked = r#""cr_scope":{"crs":{},"cr_list":{"name":"c","crs":[]}}"#;
        for entries in [&[][..], &[names], &[keys], &[names, keys, revoked]] {
            let config: Config =
                serde_json::from_str(&format!("{{{}}}", entries.join(","))).unwrap();
            let digest = NewTests::default().add_config(&config, &mut KnownScopes::new());
            assert_eq!(*digest, hex::encode(Sha256::digest(json(&config))));
        }
    }
}
