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
    suite.warnings.iter().for_each(|warning| warn(warning));
    if let Some(error) = &suite.error {
        return print(format_args!(
            "This suite is broken:\n{}",
            join(error.lines().map(printable), "\n")
        ));
    }
    let name = |test: &TestInfo| {
        let why =
            capabilities.and_then(|declared| declared.why_not_applicable(&test.ics, &test.ics_not));
        cell(Some(why.map_or_else(
            || test.name.clone(),
            |why| format!("{} (NOT RUN: {why})", test.name),
        )))
    };
    if suite
        .tests
        .iter()
        .all(|test| test.identity.id.is_none() && test.identity.tags.is_empty())
    {
        let row = |test: &TestInfo| {
            [
                test.index.to_string(),
                test.payments.to_string(),
                name(test),
            ]
        };
        return print(TextTable::new(
            ["INDEX", "PAYMENTS", "TEST"],
            suite.tests.iter().map(row),
        ));
    }
    let row = |test: &TestInfo| {
        let (id, tags) = (
            cell(test.identity.id.as_ref()),
            cell(Some(test.identity.tags.join(","))),
        );
        [
            test.index.to_string(),
            test.payments.to_string(),
            id,
            tags,
            name(test),
        ]
    };
    print(TextTable::new(
        ["INDEX", "PAYMENTS", "ID", "TAGS", "TEST"],
        suite.tests.iter().map(row),
    ));
}
