//! The tests of a suite, as a table.

use super::{
    output::{print, warn},
    table::{TextTable, cell},
};
use crate::{
    model::{Capabilities, SuiteInfo, TestInfo},
    text::{join, printable},
};

/// With a terminal's capabilities, the tests that do not apply say why.
pub fn print_tests(suite: &SuiteInfo, capabilities: Option<Capabilities<'_>>) {
    for warning in &suite.warnings {
        warn(warning);
    }
    if let Some(error) = &suite.error {
        let error = join(error.lines().map(printable), "\n");
        print(format_args!("This suite is broken:\n{error}"));
        return;
    }
    let name = |test: &TestInfo| {
        let why =
            capabilities.and_then(|declared| declared.why_not_applicable(&test.ics, &test.ics_not));
        match why {
            Some(why) => cell(Some(format!("{} (NOT RUN: {why})", test.name))),
            None => cell(Some(&test.name)),
        }
    };
    let has_id_or_tags =
        |test: &TestInfo| test.identity.id.is_some() || !test.identity.tags.is_empty();
    if suite.tests.iter().any(has_id_or_tags) {
        let rows = suite.tests.iter().map(|test| {
            [
                test.index.to_string(),
                test.payments.to_string(),
                cell(test.identity.id.as_ref()),
                cell(Some(test.identity.tags.join(","))),
                name(test),
            ]
        });
        print(TextTable::new(
            ["INDEX", "PAYMENTS", "ID", "TAGS", "TEST"],
            rows,
        ));
    } else {
        let rows = suite.tests.iter().map(|test| {
            [
                test.index.to_string(),
                test.payments.to_string(),
                name(test),
            ]
        });
        print(TextTable::new(["INDEX", "PAYMENTS", "TEST"], rows));
    }
}
