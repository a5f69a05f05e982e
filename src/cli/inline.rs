//! Turning tests that were read from local files into a request that needs no file.

use crate::{
    model::{Definition, InlineScript, PoiConfig, RunRequest, Scope, Test},
    suite::LoadedTest,
    text::same_name,
};

impl RunRequest {
    pub(super) fn set_tests(&mut self, loaded: Vec<LoadedTest>) {
        // First, since a script's names for its scopes cannot be changed.
        self.configs
            .extend(loaded.iter().flat_map(|test| &test.source).flat_map(|source| source.scopes.clone()));
        let mut tests = Vec::new();
        for LoadedTest { name, definition, config, source } in loaded {
            // A script's own scopes have no `poi_config`; one that has came from the suite file.
            let poi_config = config.and_then(|config| {
                let mut names: PoiConfig = config.poi_config.clone()?;
                config.scopes().for_each(|scope| names.set(scope.kind(), self.add_scope(scope)));
                Some(names)
            });
            match (definition, source) {
                (Definition::Test(test), _) => tests.push(Test { name: Some(name), poi_config, ..*test }),
                (_, Some(source)) => self.scripts.push(InlineScript {
                    script: source.text.clone(),
                    after: tests.len(),
                    poi_config,
                }),
                (_, None) => {
                    let script = self.scripts.last_mut().expect("a script's first case has its source");
                    script.poi_config = script.poi_config.take().or(poi_config);
                }
            }
        }
        self.tests = Some(tests);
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
