//! What the checks by the EMV books found in a whole run, by check.

use std::collections::{BTreeMap, BTreeSet};

use maud::{Markup, html};

use super::markup::plain;
use crate::{
    model::{CheckField, EmvCheck, LeftOut, TestResult},
    text::plural,
};

/// One fault of a terminal fails the same check in many tests, so this counts tests by check.
#[derive(Default)]
pub struct BookSummary {
    failed: BTreeMap<EmvCheck, usize>,
    left_out: BTreeMap<LeftOut, usize>,
}

impl BookSummary {
    pub fn add(&mut self, test: &TestResult) {
        let mut failed = BTreeSet::new();
        for check in test.checks().filter(|check| check.has_failed()) {
            if let CheckField::Emv(name) = check.field {
                failed.insert(name);
            }
        }
        for name in failed {
            *self.failed.entry(name).or_default() += 1;
        }
        for left_out in BTreeSet::from_iter(test.left_out()) {
            *self.left_out.entry(left_out.clone()).or_default() += 1;
        }
    }

    /// Returns the headings that have any lines, each with its lines.
    pub fn sections(&self) -> Vec<(&'static str, Vec<String>)> {
        let mut failed = Vec::from_iter(&self.failed);
        failed.sort_by_key(|(_, tests)| std::cmp::Reverse(**tests));
        let failed = failed
            .into_iter()
            .map(|(check, tests)| format!("{check}: {}", plural(*tests, "test")));
        let left_out = self.left_out.iter().map(|(left_out, tests)| {
            let LeftOut { check, why } = left_out;
            format!("{check}: {} ({why})", plural(*tests, "test"))
        });
        let mut sections = vec![
            ("Failed checks by the EMV books", Vec::from_iter(failed)),
            ("Checks that were left out", Vec::from_iter(left_out)),
        ];
        sections.retain(|(_, lines)| !lines.is_empty());
        sections
    }

    pub fn html(&self) -> Markup {
        html! {
            @for (heading, lines) in self.sections() {
                h2 { (heading) }
                ul { @for line in lines { li { (plain(line)) } } }
            }
        }
    }
}
