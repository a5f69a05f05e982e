//! Which tests fit a terminal's capabilities.

use std::collections::BTreeMap;

use indexmap::IndexSet;

use crate::{
    model::Test,
    text::{Unknown, excerpt, is_one_slip_from, join, same_name},
};

/// The capabilities that a run declares for its terminal, or that a suite lists.
#[derive(Clone, Copy)]
pub struct Capabilities<'a>(pub &'a [String]);

impl Capabilities<'_> {
    pub fn has(self, name: &str) -> bool {
        self.0.iter().any(|known| same_name(known, name))
    }

    pub fn check(self, name: &str) -> Result<(), Unknown> {
        if self.has(name) {
            return Ok(());
        }
        let known = self.0.iter().map(String::as_str);
        Err(Unknown::new("capability", name, known))
    }

    /// `needed` and `excluded` are a test's `ics` and `ics_not`.
    pub fn why_not_applicable(self, needed: &[String], excluded: &[String]) -> Option<String> {
        if let Some(name) = needed.iter().find(|name| !self.has(name)) {
            return Some(format!("the test needs `{name}`, which the terminal lacks"));
        }
        let name = excluded.iter().find(|name| self.has(name))?;
        Some(format!("the test is for terminals without `{name}`"))
    }

    /// Counts the tests that each capability leaves out, by being absent or by being present.
    pub fn left_out<'t>(self, tests: impl IntoIterator<Item = &'t Test>) -> BTreeMap<String, u32> {
        let mut counts = BTreeMap::<String, u32>::new();
        for test in tests {
            let lacked = test.ics.iter().filter(|name| !self.has(name));
            let unwanted = test.ics_not.iter().filter(|name| self.has(name));
            for name in lacked.chain(unwanted) {
                let known = counts.keys().find(|known| same_name(known, name));
                let spelling = known.unwrap_or(name).clone();
                *counts.entry(spelling).or_default() += 1;
            }
        }
        counts
    }

    /// Warns of names that look misspelt. Such a name would leave tests out of a run that passes.
    pub fn warnings<'t>(self, tests: impl IntoIterator<Item = &'t Test>) -> Vec<String> {
        let named: IndexSet<_> = tests
            .into_iter()
            .flat_map(|test| test.ics.iter().chain(&test.ics_not))
            .collect();
        let undeclared: Vec<_> = named.iter().filter(|name| !self.has(name)).collect();
        let unused: Vec<_> = self
            .0
            .iter()
            .filter(|name| !named.iter().any(|named| same_name(named, name)))
            .collect();
        let mut warnings = Vec::new();
        if !unused.is_empty() && !undeclared.is_empty() {
            warnings.push(format!(
                "no test names these capabilities, so check their spelling: {}",
                excerpt(&join(unused, ", "), 300)
            ));
        }
        let slips = undeclared.iter().filter_map(|name| self.slip_warning(name));
        warnings.extend(slips.take(10));
        warnings
    }

    fn slip_warning(self, name: &str) -> Option<String> {
        let declared = self
            .0
            .iter()
            .find(|declared| is_one_slip_from(declared, name))?;
        Some(format!(
            "a test names the capability `{name}`, and the run declares `{declared}`; is one \
             misspelt?"
        ))
    }
}
