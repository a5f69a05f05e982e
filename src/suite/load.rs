//! Reads a suite, or a single test, with the configuration that it names.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use super::{
    LoadedTest, ScopeFallback, Scopes, SuiteFile,
    files::{self, TESTS},
    test_file::{DefaultNames, TestFileReader},
    warnings,
};
use crate::{
    document::{Diagnostic, Diagnostics},
    model::{SuiteInfo, Test, TestInfo},
    script::Parameters,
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

impl Suite {
    /// Reads what is at a path: a suite's folder, its suite file or one test.
    pub fn at(
        path: &Path,
        parameters: &Parameters,
        fallback: &ScopeFallback,
    ) -> Result<Self, Diagnostics> {
        path.metadata()
            .map_err(|error| Diagnostic::of(path, error))?;
        let parents = files::parents(path);
        let is_part_of_suite = if path.is_dir() {
            path.ends_with(TESTS) && !Self::is_at(path)
        } else {
            SuiteFile::is_named_so(path)
        };
        if is_part_of_suite {
            let folder = path
                .parent()
                .filter(|folder| *folder != Path::new(""))
                .unwrap_or(Path::new("."));
            Self::at(folder, parameters, fallback)
        } else if path.is_dir() {
            let scopes = Scopes::default()
                .then_beside([path])
                .then_beside(parents.first());
            Self::load(path, scopes.then_fallback(fallback), parameters)
        } else {
            let scopes = Scopes::default()
                .then_beside(&parents)
                .then_fallback(fallback);
            Self::of_one_file(path, &parents, scopes, parameters)
        }
    }

    pub fn describe(self) -> SuiteInfo {
        let Self {
            name,
            file,
            tests,
            warnings,
        } = self;
        let describe = |(
            index,
            LoadedTest {
                name, definition, ..
            },
        )| {
            let Test {
                description,
                ics,
                ics_not,
                ..
            } = definition.as_test().cloned().unwrap_or_default();
            TestInfo {
                index,
                name,
                identity: definition.identity(),
                description,
                payments: definition.payments(),
                ics,
                ics_not,
            }
        };
        SuiteInfo {
            name,
            title: file.name,
            version: file.version,
            date: file.date,
            environment: file.environment,
            capabilities: file.capabilities,
            tests: tests.into_iter().enumerate().map(describe).collect(),
            warnings,
            error: None,
        }
    }

    pub(super) fn is_at(folder: &Path) -> bool {
        folder.join(TESTS).is_dir() || !matches!(SuiteFile::path_in(folder), Ok(None))
    }

    pub(super) fn load(
        folder: &Path,
        mut scopes: Scopes,
        parameters: &Parameters,
    ) -> Result<Self, Diagnostics> {
        let (mut diagnostics, mut found) = (Diagnostics::default(), Vec::new());
        let file = SuiteFile::read(folder, &mut scopes)
            .map_err(|more| diagnostics.merge(more))
            .unwrap_or_default();
        let mut reader = TestFileReader::new(&file, parameters, scopes);
        let short = |file: &Path| {
            file.strip_prefix(folder)
                .unwrap_or(file)
                .display()
                .to_string()
        };
        let all = files::under(&folder.join(TESTS))?;
        let names = DefaultNames::among(&folder.join(TESTS), &all);
        for file in all {
            if files::is_document(&file) || files::is_script(&file) {
                match reader.read(&file, names.of(&file)) {
                    Ok(tests) => found.push(tests),
                    Err(more) => diagnostics.merge(more),
                }
            } else if !file
                .extension()
                .is_some_and(|extension| extension.eq_ignore_ascii_case("md"))
            {
                reader.warnings.push(format!(
                    "{} is not run: a test's file name ends in .json, .yaml, .yml or .xml",
                    short(&file)
                ));
            }
        }
        let TestFileReader {
            mut scopes,
            mut warnings,
            ..
        } = reader;
        warnings.extend(warnings::of_names(
            found.iter().flat_map(|file| &file.value),
        ));

        // Entries are not resolved if a test file is broken, since that test would also be reported
        // as unknown.
        let listed = if diagnostics.0.is_empty() {
            file.listed(&found, &mut scopes)
        } else {
            Ok(None)
        };
        let listed = listed
            .map_err(|more| diagnostics.merge(more))
            .unwrap_or_default();
        let tests: Vec<_> = match listed {
            None => found.into_iter().flat_map(|file| file.value).collect(),
            Some(listed) => {
                let used: HashSet<_> = listed.iter().map(|(file, _)| *file).collect();
                let unused = found.iter().filter(|test| !used.contains(&*test.file));
                warnings.extend(unused.map(|test| {
                    format!(
                        "{} is not run: the suite file does not list it",
                        short(&test.file)
                    )
                }));
                listed.into_iter().flat_map(|(_, tests)| tests).collect()
            }
        };
        let tests = file.with_default_config(tests);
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
        diagnostics.or(Self {
            name,
            file,
            tests,
            warnings,
        })
    }

    /// Reads one file of tests, with what the file of its suite gives them.
    fn of_one_file(
        path: &Path,
        parents: &[PathBuf],
        mut scopes: Scopes,
        parameters: &Parameters,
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
        let file = tests
            .map(|tests| SuiteFile::read(&tests.with_file_name("."), &mut scopes))
            .transpose()?
            .unwrap_or_default();
        let mut reader = TestFileReader::new(&file, parameters, scopes);
        let test = reader.read(path, name)?;
        let TestFileReader {
            mut scopes,
            warnings,
            ..
        } = reader;
        let (name, tests) = (
            test.name.clone(),
            file.with_default_config(file.configure(test, &mut scopes)?),
        );
        scopes.obstacles().or(Self {
            name,
            file,
            tests,
            warnings,
        })
    }
}
