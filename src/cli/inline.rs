//! Turning tests that were read from local files into a request that needs no file.

use crate::{
    model::{PoiConfig, RunRequest, Scope, Test},
    suite::LoadedTest,
    text::same_name,
};

impl RunRequest {
    pub(super) fn set_tests(&mut self, tests: Vec<LoadedTest>) {
        let inline = |LoadedTest { name, test, config }| {
            let poi_config = config.map(|config| {
                let mut names: PoiConfig = config.poi_config.clone().unwrap_or_default();
                config.scopes().for_each(|scope| names.set(scope.kind(), self.add_scope(scope)));
                names
            });
            Test { name: Some(name), poi_config, ..test }
        };
        self.tests = Some(tests.into_iter().map(inline).collect());
    }

    /// Adds a scope once, and gives the key that it goes by. Copies of a file share the name inside it.
    pub(super) fn add_scope(&mut self, scope: Scope) -> String {
        if let Some((key, _)) = self.configs.iter().find(|(_, known)| **known == scope) {
            return key.clone();
        }
        let mut key = scope.name().to_owned();
        if self.configs.keys().any(|taken| same_name(taken, &key)) {
            key = format!("{key} ({})", self.configs.len());
        }
        self.configs.insert(key.clone(), scope);
        key
    }
}
