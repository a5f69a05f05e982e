//! Which tests cover each requirement, and how they ended.

use std::collections::HashMap;

use maud::{Markup, html};

use super::markup::{self, plain};
use crate::{
    model::{TestResult, Verdict},
    text::printable,
};

#[derive(Default)]
pub struct Trace {
    tests: Vec<CoveringTest>,
    /// Indexes into `tests`.
    by_requirement: HashMap<String, Vec<usize>>,
}

struct CoveringTest {
    id: String,
    name: String,
    verdict: Option<Verdict>,
    is_waived: bool,
}

impl Trace {
    pub fn add(
        &mut self,
        TestResult {
            name,
            identity,
            verdict,
            waiver,
            ..
        }: &TestResult,
    ) {
        for requirement in &identity.requirements {
            self.by_requirement
                .entry(requirement.clone())
                .or_default()
                .push(self.tests.len());
        }
        if !identity.requirements.is_empty() {
            self.tests.push(CoveringTest {
                id: identity.id.clone().unwrap_or_default(),
                name: name.clone(),
                verdict: *verdict,
                is_waived: waiver.is_some(),
            });
        }
    }

    pub fn csv(&self) -> String {
        let mut writer = csv::Writer::from_writer(Vec::new());
        let rows = self.in_order().flat_map(|(requirement, tests)| {
            tests.into_iter().map(move |test| {
                [
                    requirement,
                    &test.id,
                    &test.name,
                    test.verdict.map_or("", Verdict::name),
                ]
            })
        });
        for row in [["requirement", "test_id", "test", "verdict"]]
            .into_iter()
            .chain(rows)
        {
            writer
                .write_record(row.map(as_text))
                .expect("writing to memory cannot fail");
        }
        String::from_utf8(writer.into_inner().expect("writing to memory cannot fail"))
            .expect("only text was written")
    }

    pub fn html(&self) -> Markup {
        html! {
            @if !self.tests.is_empty() {
                h2 { "Requirements" }
                table #requirements {
                    thead { tr { th { "Requirement" } th { "Worst verdict" } th { "Tests" } } }
                    tbody {
                        @for (requirement, tests) in self.in_order() {
                            tr {
                                td.text { (plain(requirement)) }
                                td { (markup::verdict(tests.iter().map(|test| test.verdict).max_by_key(gravity).flatten())) }
                                td.text.line { @for test in tests { div { (markup::verdict(test.verdict)) @if test.is_waived { " " span.badge { "waived" } } " " code { (plain(&test.id)) } " " (plain(&test.name)) } } }
                            }
                        }
                    }
                }
            }
        }
    }

    fn in_order(&self) -> impl Iterator<Item = (&str, Vec<&CoveringTest>)> {
        let mut all = Vec::from_iter(&self.by_requirement);
        all.sort_by(|(a, _), (b, _)| natord::compare(a, b).then_with(|| a.cmp(b)));
        all.into_iter().map(|(name, tests)| {
            (
                name.as_str(),
                tests.iter().map(|index| &self.tests[*index]).collect(),
            )
        })
    }
}

fn gravity(verdict: &Option<Verdict>) -> u8 {
    match verdict {
        Some(Verdict::Pass) => 0,
        Some(Verdict::NotRun) => 1,
        None => 2,
        Some(Verdict::NonConclusive) => 3,
        Some(Verdict::Fail) => 4,
    }
}

/// A spreadsheet takes a cell that starts with one of these characters for a formula, unless an
/// apostrophe comes first.
fn as_text(cell: &str) -> String {
    let guard = if cell.trim_start().starts_with(['=', '+', '-', '@']) {
        "'"
    } else {
        ""
    };
    format!("{guard}{}", printable(cell))
}
