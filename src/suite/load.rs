//! Reads a suite, or a single test, with the configuration that it names.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use serde::Deserialize;
use utoipa::ToSchema;

use super::{
    LoadedTest, ScopeFallback, Scopes,
    files::{self, TESTS},
    names::Names,
    test_file::{DefaultNames, TestFile, TestFileReader},
    warnings,
};
use crate::{
    document::{Diagnostic, Diagnostics, KeyPath, Violation},
    model::{Environment, PoiConfig},
    script::Parameters,
    text::Unknown,
};

#[derive(Debug)]
pub struct Suite {
    /// The folder's name, or the test's if it stands alone.
    pub name: String,
    pub file: SuiteFile,
    pub tests: Vec<LoadedTest>,
    /// Warnings about files that will not run, and about values that look like mistakes.
    pub warnings: Vec<String>,
}

#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SuiteFile {
    pub name: Option<String>,
    pub version: Option<String>,
    pub date: Option<String>,
    pub environment: Option<Environment>,
    pub tests: Option<Vec<SuiteEntry>>,
}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = Entry)]
pub struct SuiteEntry {
    name: String,
    pub poi_config: Option<PoiConfig>,
}

impl Suite {
    /// Reads what is at a path: a suite's folder, its suite file or one test.
    pub fn at(path: &Path, parameters: &Parameters, fallback: &ScopeFallback) -> Result<Self, Diagnostics> {
        path.metadata().map_err(|error| Diagnostic::of(path, error))?;
        let parents = files::parents(path);
        let is_part_of_suite =
            if path.is_dir() { path.ends_with(TESTS) && !Self::is_at(path) } else { is_suite_file(path) };
        if is_part_of_suite {
            let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
            Self::at(folder, parameters, fallback)
        } else if path.is_dir() {
            let scopes = Scopes::default().then_beside([path]).then_beside(parents.first());
            Self::load(path, scopes.then_fallback(fallback), parameters)
        } else {
            let scopes = Scopes::default().then_beside(&parents).then_fallback(fallback);
            Self::of_one_file(path, &parents, TestFileReader { parameters, scopes, warnings: Vec::new() })
        }
    }

    pub(super) fn is_at(folder: &Path) -> bool {
        folder.join(TESTS).is_dir() || !matches!(suite_file(folder), Ok(None))
    }

    pub(super) fn load(folder: &Path, scopes: Scopes, parameters: &Parameters) -> Result<Self, Diagnostics> {
        let (mut diagnostics, mut found) = (Diagnostics::default(), Vec::new());
        let mut reader = TestFileReader { parameters, scopes, warnings: Vec::new() };
        let short = |file: &Path| file.strip_prefix(folder).unwrap_or(file).display().to_string();
        let all = files::under(&folder.join(TESTS))?;
        let names = DefaultNames::among(&folder.join(TESTS), &all);
        for file in all {
            if files::is_document(&file) || files::is_script(&file) {
                match reader.read(&file, names.of(&file)) {
                    Ok(tests) => found.push(tests),
                    Err(more) => diagnostics.merge(more),
                }
            } else if !file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("md")) {
                reader.warnings.push(format!(
                    "{} is not run: a test's file name ends in .json, .yaml, .yml or .xml",
                    short(&file)
                ));
            }
        }
        let TestFileReader { mut scopes, mut warnings, .. } = reader;
        warnings.extend(warnings::of_names(found.iter().flat_map(|file| &file.value)));

        let mut listed = None;
        let all_read = diagnostics.0.is_empty();
        let file = suite_file(folder)?.map(|path| {
            files::read(&path, |file: &SuiteFile| {
                let mut violations = Vec::new();
                // Entries are not resolved if a test file is broken, since that test would also be reported as
                // unknown.
                let entries = file.tests.as_deref().filter(|_| all_read);
                listed = entries.map(|entries| in_order(entries, &found, &mut scopes, &mut violations));
                violations
            })
        });
        let file = file.unwrap_or_else(|| Ok(SuiteFile::default())).unwrap_or_else(|more| {
            diagnostics.merge(more);
            SuiteFile::default()
        });

        let tests: Vec<_> = match listed {
            None => found.into_iter().flat_map(|file| file.value).collect(),
            Some(listed) => {
                let used: HashSet<_> = listed.iter().map(|(file, _)| file).collect();
                let unused = found.iter().filter(|test| !used.contains(&test.file));
                warnings.extend(unused.map(|test| {
                    format!("{} is not run: the suite file does not list it", short(&test.file))
                }));
                listed.into_iter().flat_map(|(_, tests)| tests).collect()
            }
        };
        diagnostics.merge(scopes.obstacles());
        if tests.is_empty() && diagnostics.0.is_empty() {
            diagnostics.merge(Diagnostic::of(
                folder,
                format!("there are no tests here; a suite keeps them in a folder named `{TESTS}`"),
            ));
        }
        let name = files::name(&if folder.file_name().is_some() {
            folder.to_owned()
        } else {
            folder.canonicalize().unwrap_or_default()
        });
        diagnostics.or(Self { name, file, tests, warnings })
    }

    /// Reads one file of tests. A test that names no configuration gets the one from its entry in the suite file.
    fn of_one_file(
        path: &Path,
        parents: &[PathBuf],
        mut reader: TestFileReader<'_>,
    ) -> Result<Self, Diagnostics> {
        let tests = parents.iter().find(|parent| parent.ends_with(TESTS));
        let name = match tests {
            Some(tests) => {
                let mut same_stem = files::under(tests).unwrap_or_default();
                same_stem.retain(|file| file.file_stem() == path.file_stem());
                DefaultNames::among(tests, &same_stem).of(&parents[0].join(files::name(path)))
            }
            None => files::stem(path),
        };
        let mut test = reader.read(path, name)?;
        let TestFileReader { mut scopes, warnings, .. } = reader;
        let folder = tests.map(|tests| tests.with_file_name("."));
        if let Some(folder) = folder.filter(|_| test.value.iter().any(LoadedTest::lacks_config))
            && let Some(file) = suite_file(&folder)?
        {
            files::read(&file, |file: &SuiteFile| {
                let mut violations = Vec::new();
                let mut entries = file.tests.iter().flatten().enumerate();
                let names = Names::of([&test]);
                if let Some((index, entry)) =
                    entries.find(|(_, entry)| matches!(names.find(&entry.name), Ok(Some(_))))
                {
                    test.value = entry.configure(&test.value, index, &mut scopes, &mut violations);
                }
                violations
            })?;
        }
        scopes.obstacles().or(Self {
            name: test.name,
            file: SuiteFile::default(),
            tests: test.value,
            warnings,
        })
    }
}

impl SuiteEntry {
    /// Returns the tests with this entry's configuration, unless they have their own.
    fn configure(
        &self,
        tests: &[LoadedTest],
        index: usize,
        scopes: &mut Scopes,
        violations: &mut Vec<Violation>,
    ) -> Vec<LoadedTest> {
        let config =
            scopes.resolve(self.poi_config.as_ref(), &KeyPath::ROOT.key("tests").key(index), violations);
        tests.iter().map(|test| test.clone().or_config(config.clone())).collect()
    }
}

/// Returns the tests that a suite file lists, in its order and each with its file.
fn in_order(
    entries: &[SuiteEntry],
    found: &[TestFile],
    scopes: &mut Scopes,
    violations: &mut Vec<Violation>,
) -> Vec<(PathBuf, Vec<LoadedTest>)> {
    let names = Names::of(found);
    let mut tests = Vec::new();
    for (index, entry) in entries.iter().enumerate() {
        let unknown = || Unknown::new("test", &entry.name, found.iter().map(|test| &*test.name)).to_string();
        match names.find(&entry.name).and_then(|test| test.ok_or_else(unknown)) {
            Ok(test) => {
                tests.push((test.file.clone(), entry.configure(&test.value, index, scopes, violations)))
            }
            Err(message) => {
                violations.push(KeyPath::ROOT.key("tests").key(index).key("name").violation(message))
            }
        }
    }
    tests
}

pub(super) fn is_suite_file(path: &Path) -> bool {
    files::stem(path).eq_ignore_ascii_case("suite") && files::is_document(path)
}

fn suite_file(folder: &Path) -> Result<Option<PathBuf>, Diagnostic> {
    let mut found = files::list(folder, 1)?.into_iter().filter(|path| is_suite_file(path));
    match (found.next(), found.next()) {
        (Some(first), Some(second)) => Err(Diagnostic::of(
            &second,
            format!("a suite has one suite file, and {} is another", files::name(&first)),
        )),
        (only, _) => Ok(only),
    }
}
