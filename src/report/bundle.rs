//! A run's tests as they ran, written as a bundle piece by piece.

use indexmap::IndexMap;
use serde::Serialize;

use super::json::to_json;
use crate::model::{Config, Definition, PlannedTest, Scope, Test};

#[derive(Default)]
pub struct BundleWriter {
    configs: IndexMap<String, Scope>,
    has_tests: bool,
}

impl BundleWriter {
    pub const HEAD: &str = "{\"tests\":[";

    pub fn tests(&mut self, planned: &[PlannedTest]) -> String {
        let mut text = String::new();
        for planned in planned {
            let Some(test) = planned.definition.as_test() else {
                continue;
            };
            let test = Test {
                name: Some(planned.name.clone()),
                poi_config: planned.config.name_in(&mut self.configs),
                ..test.clone()
            };
            if self.has_tests {
                text.push(',');
            }
            self.has_tests = true;
            text.push('\n');
            text += &to_json(&test);
        }
        text
    }

    pub fn tail(&self) -> String {
        format!("\n],\"configs\":{}}}\n", to_json(&self.configs))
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
    let mut text = String::new();
    for test in planned {
        if test.definition.as_test().is_none() {
            text += &to_json(&Line {
                name: &test.name,
                definition: &test.definition,
                config: &test.config,
            });
            text.push('\n');
        }
    }
    text
}
