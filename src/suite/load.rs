//! Reading a suite, or a single test, with the configuration that it names.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    sync::Arc,
};

use serde::Deserialize;

use super::{
    Scopes,
    files::{self, TESTS},
    names::{Named, Names},
    rules,
};
use crate::{
    document::{Fault, Faults, Flaw, KeyPath},
    model::{Config, Environment, PoiConfig, Test},
    text::Unknown,
};

#[derive(Debug, Clone)]
pub struct LoadedTest {
    pub name: String,
    pub test: Test,
    /// `None` if neither the test nor its suite names a scope.
    pub config: Option<Arc<Config>>,
}

#[derive(Debug)]
pub struct Suite {
    /// The folder's name, or the test's if it stands alone.
    pub name: String,
    pub file: SuiteFile,
    pub tests: Vec<LoadedTest>,
    /// About files that look like tests and will not run.
    pub warnings: Vec<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SuiteFile {
    pub name: Option<String>,
    pub version: Option<String>,
    pub date: Option<String>,
    pub environment: Option<Environment>,
    tests: Option<Vec<Entry>>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    name: String,
    poi_config: Option<PoiConfig>,
}

impl Suite {
    /// Reads what is at a path: a suite's folder, its suite file or one test.
    pub fn at(path: &Path) -> Result<Self, Faults> {
        path.metadata().map_err(|error| Fault::of(path, error))?;
        let parents = files::parents(path);
        let is_part_of_suite =
            if path.is_dir() { path.ends_with(TESTS) && !Self::is_at(path) } else { is_suite_file(path) };
        if is_part_of_suite {
            Self::at(path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new(".")))
        } else if path.is_dir() {
            Self::load(path, Scopes::default().then_beside([path]).then_beside(parents.first()))
        } else {
            Self::of_one_test(path, &parents)
        }
    }

    pub(super) fn is_at(folder: &Path) -> bool {
        folder.join(TESTS).is_dir() || !matches!(suite_file(folder), Ok(None))
    }

    pub(super) fn load(folder: &Path, mut scopes: Scopes) -> Result<Self, Faults> {
        let (mut faults, mut warnings, mut found) = (Faults::default(), Vec::new(), Vec::new());
        let short = |file: &Path| file.strip_prefix(folder).unwrap_or(file).display().to_string();
        for file in files::under(&folder.join(TESTS))? {
            if files::format(&file).is_some() {
                read_test(&file, &mut scopes).map_or_else(|more| faults.merge(more), |test| found.push(test));
            } else if !file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("md")) {
                warnings.push(format!(
                    "{} is not run: a test's file name ends in .json, .yaml or .yml",
                    short(&file)
                ));
            }
        }

        let mut listed = None;
        let all_read = faults.0.is_empty();
        let file = suite_file(folder)?.map(|path| {
            files::read(&path, |file: &SuiteFile| {
                let mut flaws = Vec::new();
                // An entry may name a test that could not be read, and would be blamed for it.
                let entries = file.tests.as_deref().filter(|_| all_read);
                listed = entries.map(|entries| in_order(entries, &found, &mut scopes, &mut flaws));
                flaws
            })
        });
        let file =
            file.transpose().map_err(|more| faults.merge(more)).unwrap_or_default().unwrap_or_default();

        let tests: Vec<_> = match listed {
            None => found.into_iter().map(|test| test.value).collect(),
            Some(listed) => {
                let used: HashSet<_> = listed.iter().map(|(file, _)| file).collect();
                let unused = found.iter().filter(|test| !used.contains(&test.file));
                warnings.extend(unused.map(|test| {
                    format!("{} is not run: the suite file does not list it", short(&test.file))
                }));
                listed.into_iter().map(|(_, test)| test).collect()
            }
        };
        faults.merge(scopes.obstacles());
        if tests.is_empty() && faults.0.is_empty() {
            faults.merge(Fault::of(
                folder,
                format!("there are no tests here; a suite keeps them in a folder named `{TESTS}`"),
            ));
        }
        let name = files::name(&if folder.file_name().is_some() {
            folder.to_owned()
        } else {
            folder.canonicalize().unwrap_or_default()
        });
        faults.or(Self { name, file, tests, warnings })
    }

    /// One test, with the configuration that its suite gives it if it names none.
    fn of_one_test(path: &Path, parents: &[PathBuf]) -> Result<Self, Faults> {
        let mut scopes = Scopes::default().then_beside(parents);
        let mut test = read_test(path, &mut scopes)?;
        let folder =
            parents.iter().find(|parent| parent.ends_with(TESTS)).map(|tests| tests.with_file_name("."));
        if let (None, Some(folder)) = (&test.value.config, folder)
            && let Some(file) = suite_file(&folder)?
        {
            files::read(&file, |file: &SuiteFile| {
                let mut flaws = Vec::new();
                let mut entries = file.tests.iter().flatten().enumerate();
                let names = Names::of([&test]);
                if let Some((index, entry)) =
                    entries.find(|(_, entry)| matches!(names.find(&entry.name), Ok(Some(_))))
                {
                    test.value = entry.configure(&test.value, index, &mut scopes, &mut flaws);
                }
                flaws
            })?;
        }
        scopes.obstacles().or(Self {
            name: test.name,
            file: SuiteFile::default(),
            tests: vec![test.value],
            warnings: Vec::new(),
        })
    }
}

impl Entry {
    /// The test, with this entry's configuration unless it has its own.
    fn configure(
        &self,
        test: &LoadedTest,
        index: usize,
        scopes: &mut Scopes,
        flaws: &mut Vec<Flaw>,
    ) -> LoadedTest {
        let config = scopes.resolve(self.poi_config.as_ref(), &KeyPath::ROOT.key("tests").key(index), flaws);
        LoadedTest { config: test.config.clone().or(config), ..test.clone() }
    }
}

/// The tests that a suite file lists, each with its file.
fn in_order(
    entries: &[Entry],
    found: &[Named<LoadedTest>],
    scopes: &mut Scopes,
    flaws: &mut Vec<Flaw>,
) -> Vec<(PathBuf, LoadedTest)> {
    let names = Names::of(found);
    let mut tests = Vec::new();
    for (index, entry) in entries.iter().enumerate() {
        let unknown = || Unknown::new("test", &entry.name, found.iter().map(|test| &*test.name)).to_string();
        match names.find(&entry.name).and_then(|test| test.ok_or_else(unknown)) {
            Ok(test) => tests.push((test.file.clone(), entry.configure(&test.value, index, scopes, flaws))),
            Err(message) => flaws.push(KeyPath::ROOT.key("tests").key(index).key("name").flaw(message)),
        }
    }
    tests
}

fn read_test(file: &Path, scopes: &mut Scopes) -> Result<Named<LoadedTest>, Faults> {
    let mut config = None;
    let test = files::read(file, |test: &Test| {
        let mut flaws = rules::test(test, KeyPath::ROOT);
        config = scopes.resolve(test.poi_config.as_ref(), KeyPath::ROOT, &mut flaws);
        flaws
    })?;
    let name = test.name.clone().unwrap_or_else(|| files::stem(file));
    Ok(Named { file: file.to_owned(), name: name.clone(), value: LoadedTest { name, test, config } })
}

pub(super) fn is_suite_file(path: &Path) -> bool {
    files::stem(path).eq_ignore_ascii_case("suite") && files::is_document(path)
}

fn suite_file(folder: &Path) -> Result<Option<PathBuf>, Fault> {
    let mut found = files::list(folder, 1)?.into_iter().filter(|path| is_suite_file(path));
    match (found.next(), found.next()) {
        (Some(first), Some(second)) => Err(Fault::of(
            &second,
            format!("a suite has one suite file, and {} is another", files::name(&first)),
        )),
        (only, _) => Ok(only),
    }
}
