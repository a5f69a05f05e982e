//! Turning tests that were read from local files into a request that needs no file.

use crate::{
    model::{Definition, InlineScript, RunRequest, Test},
    suite::LoadedTest,
};

impl RunRequest {
    pub fn set_tests(&mut self, loaded: Vec<LoadedTest>) {
        // First, since a script's names for its scopes cannot be changed.
        self.configs
            .extend(loaded.iter().flat_map(|test| &test.source).flat_map(|source| source.scopes.clone()));
        let mut tests = Vec::new();
        for LoadedTest { name, definition, config, source } in loaded {
            // A script's own scopes have no `poi_config`; one that has came from the suite file.
            let poi_config = config
                .filter(|config| config.poi_config.is_some())
                .and_then(|config| config.name_in(&mut self.configs));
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
}
