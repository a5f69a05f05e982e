//! Checks the suites, tests, cards and scopes at a path, without a daemon.

use std::{collections::HashSet, path::Path, sync::Arc};

use indexmap::IndexSet;

use super::{
    files::{self, CARDS, CONFIGS},
    folder::{suite::Suite, suite_file::SuiteFile},
    lookup::scopes::{ScopeFallback, read_card, read_scope},
    rules::warnings,
};
use crate::{
    document::{Diagnostic, Diagnostics},
    model::{Case, Definition},
    script::Parameters,
};

/// A scope has at least one of these keys, and a test has none.
const SCOPE_KEYS: [&str; 8] = [
    "emvs",
    "emv_lists",
    "capks",
    "capk_list",
    "crs",
    "cr_list",
    "bins",
    "bin_lists",
];
/// How many folders deep the search for suites goes.
const MAX_DEPTH: usize = 8;

#[derive(Default)]
pub struct VerifiedFiles {
    pub fallback: ScopeFallback,
    pub parameters: Parameters,
    /// Each script's cases, by name.
    pub cases: Vec<(String, Case)>,
    pub suites: usize,
    pub tests: usize,
    pub scopes: usize,
    pub cards: usize,
    pub warnings: IndexSet<String>,
    pub diagnostics: Diagnostics,
}

impl VerifiedFiles {
    /// Checks a scope, a test, a suite, or a folder of any of them.
    pub fn check(&mut self, path: &Path) {
        let found_before = self.tests + self.scopes + self.cards;
        self.add(path, 0);
        if self.tests + self.scopes + self.cards == found_before && self.diagnostics.0.is_empty() {
            self.diagnostics.merge(Diagnostic::of(
                path,
                "there is no suite, test or scope here",
            ));
        }
    }

    fn add(&mut self, path: &Path, depth: usize) {
        if let Err(diagnostics) = self.try_add(path, depth) {
            self.diagnostics.merge(diagnostics);
        }
    }

    fn try_add(&mut self, path: &Path, depth: usize) -> Result<(), Diagnostics> {
        path.metadata()
            .map_err(|error| Diagnostic::of(path, error))?;
        if path.is_dir() && !Suite::is_at(path) {
            for inner in files::list(path, 1)? {
                let has_known_format = files::is_document(&inner) || files::is_script(&inner);
                let is_wanted = if inner.is_dir() {
                    depth < MAX_DEPTH
                } else {
                    has_known_format
                };
                if is_wanted {
                    self.add(&inner, depth + 1);
                }
            }
        } else if path.is_dir() || SuiteFile::is_named_so(path) {
            for name in [CONFIGS, CARDS] {
                let folder = path.join(name);
                if folder.is_dir() {
                    self.add(&folder, depth + 1);
                }
            }
            self.add_tests(path)?;
            self.suites += 1;
        } else if is_scope(path)? {
            self.warnings.extend(warnings::of_scope(&read_scope(path)?));
            self.scopes += 1;
        } else if is_card(path)? {
            read_card(path, &self.fallback)?;
            self.cards += 1;
        } else {
            self.add_tests(path)?;
        }
        Ok(())
    }

    fn add_tests(&mut self, path: &Path) -> Result<(), Diagnostics> {
        let suite = Suite::at(path, &self.parameters, &self.fallback)?;
        self.tests += suite.tests.len();
        for warning in &suite.warnings {
            self.warnings
                .insert(format!("{}: {warning}", path.display()));
        }
        let mut seen = HashSet::new();
        for test in &suite.tests {
            let mut configs = Vec::from_iter(&test.config);
            if let Definition::Case(case) = &test.definition {
                configs.extend(&case.more_configs);
                self.cases.push((test.name.clone(), Case::clone(case)));
            }
            for config in configs {
                if seen.insert(Arc::as_ptr(config)) {
                    self.warnings
                        .extend(config.scopes().flat_map(|scope| warnings::of_scope(&scope)));
                }
            }
        }
        Ok(())
    }
}

fn is_scope(path: &Path) -> Result<bool, Diagnostics> {
    if files::is_script(path) {
        return Ok(false);
    }
    files::inspect(path, |document| {
        Ok(SCOPE_KEYS.iter().any(|key| document.has_key(key)))
    })
}

/// A card is in a folder named `cards`, or has a key that only a card has at its top.
fn is_card(path: &Path) -> Result<bool, Diagnostics> {
    if files::is_script(path) {
        return Ok(false);
    }
    let is_among_cards = files::parents(path)
        .iter()
        .any(|parent| parent.ends_with(CARDS));
    files::inspect(path, |document| {
        let has_any = |keys: &[&str]| keys.iter().any(|key| document.has_key(key));
        let is_test = has_any(&["payments", "tests"]);
        Ok(!is_test && (is_among_cards || has_any(&["card", "extends", "applications"])))
    })
}
