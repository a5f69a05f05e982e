//! A run's tests as they ran, written as a bundle piece by piece.

use indexmap::IndexMap;
use serde::Serialize;

use super::json;
use crate::model::{Config, Definition, PlannedTest, Scope, Test};

#[derive(Default)]
pub struct BundleWriter {
    configs: IndexMap<String, Scope>,
    has_tests: bool,
}

impl BundleWriter {
    pub const HEAD: &str = "{\"tests\":[";

    pub fn tests(&mut self, planned: &[PlannedTest]) -> String {
        let write = |PlannedTest {
                         name,
                         definition,
                         config,
                     }: &PlannedTest| {
            let test = definition.as_test()?.clone();
            let test = Test {
                name: Some(name.clone()),
                poi_config: config.name_in(&mut self.configs),
                ..test
            };
            let comma = if std::mem::replace(&mut self.has_tests, true) {
                ","
            } else {
                ""
            };
            Some(format!("{comma}\n{}", json(&test)))
        };
        planned.iter().filter_map(write).collect()
    }

    pub fn tail(&self) -> String {
        format!("\n],\"configs\":{}}}\n", json(&self.configs))
    }
}

/// Writes a line of JSON for each script's case, wiki row and payment of the user's own. A bundle
/// cannot hold those.
pub fn other_tests(planned: &[PlannedTest]) -> String {
    #[derive(Serialize)]
    struct Line<'a> {
        name: &'a str,
        definition: &'a Definition,
        config: &'a Config,
    }
    let others = planned
        .iter()
        .filter(|test| test.definition.as_test().is_none());
    others
        .map(
            |PlannedTest {
                 name,
                 definition,
                 config,
             }| {
                json(&Line {
                    name,
                    definition,
                    config,
                }) + "\n"
            },
        )
        .collect()
}
