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
        self.has(name)
            .then_some(())
            .ok_or_else(|| Unknown::new("capability", name, self.0.iter().map(String::as_str)))
    }

    /// `needed` and `excluded` are a test's `ics` and `ics_not`.
    pub fn why_not_applicable(self, needed: &[String], excluded: &[String]) -> Option<String> {
        let lacked = needed.iter().find(|name| !self.has(name));
        let lacked =
            lacked.map(|name| format!("the test needs `{name}`, which the terminal lacks"));
        lacked.or_else(|| {
            Some(format!(
                "the test is for terminals without `{}`",
                excluded.iter().find(|name| self.has(name))?
            ))
        })
    }

    /// Counts the tests that each capability leaves out, by being absent or by being present.
    pub fn left_out<'t>(self, tests: impl IntoIterator<Item = &'t Test>) -> BTreeMap<String, u32> {
        let mut counts = BTreeMap::<String, u32>::new();
        for Test { ics, ics_not, .. } in tests {
            for name in ics
                .iter()
                .filter(|name| !self.has(name))
                .chain(ics_not.iter().filter(|name| self.has(name)))
            {
                let spelling = counts
                    .keys()
                    .find(|known| same_name(known, name))
                    .unwrap_or(name)
                    .clone();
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
        let slips = undeclared.iter().filter_map(|name| {
            let declared = self.0.iter().find(|declared| is_one_slip_from(declared, name))?;
            Some(format!(
                "a test names the capability `{name}`, and the run declares `{declared}`; is one misspelt?"
            ))
        });
        let unused: Vec<_> = self
            .0
            .iter()
            .filter(|name| !named.iter().any(|named| same_name(named, name)))
            .collect();
        let unused = (!unused.is_empty() && !undeclared.is_empty()).then(|| {
            format!(
                "no test names these capabilities, so check their spelling: {}",
                excerpt(&join(unused, ", "), 300)
            )
        });
        unused.into_iter().chain(slips.take(10)).collect()
    }
}
