//! Reads one file of tests: a test, a bundle of tests with their scopes, or a script.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use super::{LoadedTest, Scopes, files, names::Named, rules, scripts::load_script, warnings};
use crate::{
    document::{Diagnostic, Diagnostics, Document, KeyPath, Violation},
    model::{Bundle, Test, TestDefaults},
    script::Parameters,
};

/// The tests in one file: a bundle has several, and a script one for each case.
pub type TestFile = Named<Vec<LoadedTest>>;

pub struct TestFileReader<'a> {
    pub parameters: &'a Parameters,
    pub defaults: &'a TestDefaults,
    pub scopes: Scopes,
    pub warnings: Vec<String>,
}

impl TestFileReader<'_> {
    /// Reads a file. `default_name` is used for a test that has no name of its own.
    pub fn read(&mut self, file: &Path, default_name: String) -> Result<TestFile, Diagnostics> {
        if files::is_script(file) {
            let text = files::text(file).map_err(|error| Diagnostic::of(file, error))?;
            let script = load_script(&text, self.parameters, &mut self.scopes)
                .map_err(|diagnostics| diagnostics.in_file(file))?;
            self.warnings
                .extend(script.warnings.iter().map(|warning| format!("{}, {warning}", files::name(file))));
            return Ok(Named {
                file: file.to_owned(),
                name: script.name.unwrap_or(default_name),
                value: script.cases,
            });
        }
        files::inspect(file, |document| {
            let mut findings =
                Findings { defaults: self.defaults, violations: Vec::new(), warnings: Vec::new() };
            let (name, value) = if document.has_key("tests") {
                let tests = self.bundle(document.read()?, &default_name, &mut findings);
                (default_name, tests)
            } else {
                let test = findings.load(document.read()?, KeyPath::ROOT, &mut self.scopes, || default_name);
                (test.name.clone(), vec![test])
            };
            let warnings = document.locate(findings.warnings).0;
            self.warnings.extend(warnings.iter().map(|warning| format!("{}, {warning}", files::name(file))));
            let mut diagnostics = document.blanks_in("expectations");
            diagnostics.merge(document.locate(findings.violations));
            diagnostics.or(Named { file: file.to_owned(), name, value })
        })
    }

    fn bundle(
        &mut self,
        Bundle { tests, configs }: Bundle,
        name: &str,
        findings: &mut Findings<'_>,
    ) -> Vec<LoadedTest> {
        let root = KeyPath::ROOT;
        findings.violations.extend(
            configs.iter().flat_map(|(key, scope)| rules::scope(scope, &root.key("configs").key(key))),
        );
        findings
            .violations
            .extend(tests.is_empty().then(|| root.key("tests").violation("there are no tests here")));
        self.scopes.with_first(configs, |scopes| {
            let load = |(index, test)| {
                findings.load(test, &root.key("tests").key(index), scopes, || format!("{name} {index}"))
            };
            tests.into_iter().enumerate().map(load).collect()
        })
    }
}

/// The errors and warnings that have been found in a file.
struct Findings<'a> {
    defaults: &'a TestDefaults,
    violations: Vec<Violation>,
    warnings: Vec<Violation>,
}

impl Findings<'_> {
    fn load(
        &mut self,
        mut test: Test,
        at: &KeyPath,
        scopes: &mut Scopes,
        default_name: impl FnOnce() -> String,
    ) -> LoadedTest {
        self.defaults.apply_to(&mut test);
        self.violations.extend(rules::test(&test, at));
        self.warnings.extend(warnings::of_test(&test, at));
        LoadedTest::new(test, at, scopes, &mut self.violations, default_name)
    }
}

/// The names for the tests in a folder that have no name of their own. Such a test is named after its file. If
/// several would get the same name, each is named after its path within the folder.
pub struct DefaultNames(HashMap<PathBuf, String>);

impl DefaultNames {
    pub fn among(folder: &Path, all: &[PathBuf]) -> Self {
        let mut by_stem = HashMap::<_, Vec<_>>::new();
        for file in all.iter().filter(|file| files::is_document(file)) {
            by_stem.entry(files::stem(file)).or_default().push(file);
        }
        let has_name =
            |file: &Path| files::inspect(file, |document: &Document<'_>| Ok(document.has_value("name")));
        let mut names = HashMap::new();
        for mut same_stem in by_stem.into_values().filter(|same_stem| same_stem.len() > 1) {
            same_stem.retain(|file| has_name(file) != Ok(true));
            for file in same_stem.iter().filter(|_| same_stem.len() > 1) {
                let path = file.strip_prefix(folder).unwrap_or(file);
                let needs_extension =
                    same_stem.iter().any(|other| other != file && other.parent() == file.parent());
                let name = if needs_extension { path.to_owned() } else { path.with_extension("") };
                names.insert(PathBuf::clone(file), name.display().to_string());
            }
        }
        Self(names)
    }

    pub fn of(&self, file: &Path) -> String {
        self.0.get(file).cloned().unwrap_or_else(|| files::stem(file))
    }
}
