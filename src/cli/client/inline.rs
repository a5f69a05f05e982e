//! Puts tests from local files into a request, so that the daemon needs none of the files.

use crate::{
    model::{Definition, InlineScript, RunRequest, Test},
    suite::LoadedTest,
};

impl RunRequest {
    pub fn set_tests(&mut self, loaded: Vec<LoadedTest>) {
        // The scripts' scopes are added first, because a script's text refers to them by names that
        // cannot change.
        self.configs.extend(
            loaded
                .iter()
                .flat_map(|test| &test.source)
                .flat_map(|source| source.scopes.clone()),
        );
        self.cards.extend(
            loaded
                .iter()
                .flat_map(|test| &test.source)
                .flat_map(|source| source.cards.clone()),
        );
        let mut tests = Vec::new();
        for LoadedTest {
            name,
            definition,
            config,
            source,
        } in loaded
        {
            // Only a configuration from the suite file has a `poi_config`. A script's own has none.
            let poi_config = config
                .filter(|config| config.poi_config.is_some())
                .and_then(|config| config.name_in(&mut self.configs));
            match (definition, source) {
                (Definition::Test(test), _) => tests.push(Test {
                    name: Some(name),
                    poi_config,
                    ..*test
                }),
                (_, Some(source)) => self.scripts.push(InlineScript {
                    script: source.text.clone(),
                    after: tests.len(),
                    poi_config,
                }),
                (_, None) => {
                    let script = self
                        .scripts
                        .last_mut()
                        .expect("a script's first case has its source");
                    script.poi_config = script.poi_config.take().or(poi_config);
                }
            }
        }
        self.tests = Some(tests);
    }
}
