//! The HTML report, which is one self-contained file that prints well.

use maud::{DOCTYPE, PreEscaped, html};

use super::{
    STYLE,
    markup::{self, plain},
};
use crate::model::{Run, TestResult, Verdict};

/// A content security policy that lets the report run and fetch nothing.
pub const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";
pub const TAIL: &str = "</body></html>\n";

pub fn head(run: &Run) -> String {
    let head = html! {
        (DOCTYPE)
        (PreEscaped("<html lang=\"en\">"))
        head {
            meta charset="utf-8";
            meta name="viewport" content="width=device-width, initial-scale=1";
            meta http-equiv="Content-Security-Policy" content=(POLICY);
            title { (markup::title(run)) " – swittest report" }
            style { (PreEscaped(STYLE)) }
        }
        (PreEscaped("<body class=\"report\">"))
        h1 { (markup::title(run)) " " (markup::outcome(run)) }
        (markup::summary(run))
        h2 { "Tests" }
    };
    head.into_string()
}

/// Writes one test. A test that passed is collapsed, so it takes one line in print.
pub fn test(test: &TestResult) -> String {
    let passed = test.verdict == Some(Verdict::Pass);
    let section = html! {
        details.test open[!passed] {
            summary { span.index { (test.index) } (markup::verdict(test.verdict)) " " (plain(&test.name)) }
            (markup::identity(&test.identity))
            (markup::result(test, if passed { markup::Depth::Checks } else { markup::Depth::Folded }))
        }
    };
    section.into_string() + "\n"
}
