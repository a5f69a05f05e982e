//! Reads one file of tests: a test, a bundle of tests with their scopes, or a script.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use super::{
    LoadedTest, Scopes, SuiteFile, TestLoader, files, names::Named, rules, scripts::load_script,
};
use crate::{
    document::{Diagnostic, Diagnostics, Document, KeyPath},
    model::Bundle,
    script::Parameters,
};

/// The tests in one file: a bundle has several, and a script one for each case.
pub type TestFile = Named<Vec<LoadedTest>>;

pub struct TestFileReader<'a> {
    parameters: &'a Parameters,
    loader: TestLoader<'a>,
    pub scopes: Scopes,
    pub warnings: Vec<String>,
}

impl<'a> TestFileReader<'a> {
    pub fn new(suite: &'a SuiteFile, parameters: &'a Parameters, scopes: Scopes) -> Self {
        let loader = TestLoader::new(&suite.defaults, suite.capabilities.as_deref());
        Self {
            parameters,
            loader,
            scopes,
            warnings: Vec::new(),
        }
    }

    /// Reads a file. `default_name` is used for a test that has no name of its own.
    pub fn read(&mut self, file: &Path, default_name: String) -> Result<TestFile, Diagnostics> {
        if files::is_script(file) {
            let text = files::text(file).map_err(|error| Diagnostic::of(file, error))?;
            let script = load_script(&text, self.parameters, &mut self.scopes)
                .map_err(|diagnostics| diagnostics.in_file(file))?;
            self.warnings.extend(
                script
                    .warnings
                    .iter()
                    .map(|warning| format!("{}, {warning}", files::name(file))),
            );
            return Ok(Named {
                file: file.to_owned(),
                name: script.name.unwrap_or(default_name),
                value: script.cases,
            });
        }
        let named = files::inspect(file, |document| {
            if document.has_key("tests") {
                return Ok((self.bundle(document, &default_name)?, default_name));
            }
            let tests = self
                .loader
                .load(document, &mut self.scopes, &default_name)?;
            let has_cases = document.cases()?.is_some();
            let name = if has_cases {
                default_name
            } else {
                tests[0].name.clone()
            };
            Ok((tests, name))
        });
        let warnings = std::mem::take(&mut self.loader.warnings).0;
        self.warnings.extend(
            warnings
                .iter()
                .map(|warning| format!("{}, {warning}", files::name(file))),
        );
        named.map(|(value, name)| Named {
            file: file.to_owned(),
            name,
            value,
        })
    }

    fn bundle(
        &mut self,
        document: &mut Document<'_>,
        name: &str,
    ) -> Result<Vec<LoadedTest>, Diagnostics> {
        let (tests, root) = (document.take_items("tests"), KeyPath::ROOT);
        let Bundle { configs, .. } = document.read()?;
        let of_scopes = configs
            .iter()
            .flat_map(|(key, scope)| rules::scope(scope, &root.key("configs").key(key)));
        let no_tests = tests
            .is_empty()
            .then(|| root.key("tests").violation("there are no tests here"));
        let mut errors = document.locate(of_scopes.chain(no_tests));
        let loaded = self
            .scopes
            .with_first(configs, |scopes| self.loader.load_list(tests, scopes, name));
        let loaded = loaded
            .map_err(|more| errors.merge(more))
            .unwrap_or_default();
        errors.or(loaded.into_iter().flatten().collect())
    }
}

/// The names for the tests in a folder that have no name of their own. Such a test is named after
/// its file. If several would get the same name, each is named after its path within the folder.
pub struct DefaultNames(HashMap<PathBuf, String>);

impl DefaultNames {
    pub fn among(folder: &Path, all: &[PathBuf]) -> Self {
        let mut by_stem = HashMap::<_, Vec<_>>::new();
        for file in all.iter().filter(|file| files::is_document(file)) {
            by_stem.entry(files::stem(file)).or_default().push(file);
        }
        let has_name =
            |file: &Path| files::inspect(file, |document| Ok(document.has_value("name")));
        let mut names = HashMap::new();
        for mut same_stem in by_stem
            .into_values()
            .filter(|same_stem| same_stem.len() > 1)
        {
            same_stem.retain(|file| has_name(file) != Ok(true));
            for file in same_stem.iter().filter(|_| same_stem.len() > 1) {
                let path = file.strip_prefix(folder).unwrap_or(file);
                let needs_extension = same_stem
                    .iter()
                    .any(|other| other != file && other.parent() == file.parent());
                let name = if needs_extension {
                    path.to_owned()
                } else {
                    path.with_extension("")
                };
                names.insert(PathBuf::clone(file), name.display().to_string());
            }
        }
        Self(names)
    }

    pub fn of(&self, file: &Path) -> String {
        self.0
            .get(file)
            .cloned()
            .unwrap_or_else(|| files::stem(file))
    }
}
