//! Checks the suites, tests, cards and scopes at a path, without a daemon.

use std::{collections::HashSet, path::Path, sync::Arc};

use indexmap::IndexSet;

use super::{
    ScopeFallback, Suite, SuiteFile,
    files::{self, CARDS, CONFIGS},
    read_card, scopes, warnings,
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
pub struct Verified {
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

impl Verified {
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
            for folder in [CONFIGS, CARDS]
                .map(|name| path.join(name))
                .iter()
                .filter(|folder| folder.is_dir())
            {
                self.add(folder, depth + 1);
            }
            self.add_tests(path)?;
            self.suites += 1;
        } else if !files::is_script(path)
            && files::inspect(path, |document| {
                Ok(SCOPE_KEYS.iter().any(|key| document.has_key(key)))
            })?
        {
            self.warnings
                .extend(warnings::of_scope(&scopes::read_scope(path)?));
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
        self.warnings.extend(
            suite
                .warnings
                .iter()
                .map(|warning| format!("{}: {warning}", path.display())),
        );
        let mut seen = HashSet::new();
        for test in &suite.tests {
            let more = if let Definition::Case(case) = &test.definition {
                &case.more_configs[..]
            } else {
                &[]
            };
            for config in test
                .config
                .iter()
                .chain(more)
                .filter(|config| seen.insert(Arc::as_ptr(config)))
            {
                self.warnings
                    .extend(config.scopes().flat_map(|scope| warnings::of_scope(&scope)));
            }
            if let Definition::Case(case) = &test.definition {
                self.cases.push((test.name.clone(), Case::clone(case)));
            }
        }
        Ok(())
    }
}

/// A card is in a folder named `cards`, or has a key that only a card has at its top.
fn is_card(path: &Path) -> Result<bool, Diagnostics> {
    let is_among_cards = files::parents(path)
        .iter()
        .any(|parent| parent.ends_with(CARDS));
    Ok(!files::is_script(path)
        && files::inspect(path, |document| {
            let has_any = |keys: &[&str]| keys.iter().any(|key| document.has_key(key));
            Ok(!has_any(&["payments", "tests"])
                && (is_among_cards || has_any(&["card", "extends", "applications"])))
        })?)
}
