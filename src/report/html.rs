//! One HTML file that needs nothing else, and prints well.

use maud::{DOCTYPE, PreEscaped, html};

use super::{
    STYLE,
    markup::{self, plain},
};
use crate::model::{Run, TestResult, Verdict};

/// The report runs nothing and fetches nothing.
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

/// A test that passed is folded, and so is one line in print.
pub fn test(test: &TestResult) -> String {
    let passed = test.verdict == Some(Verdict::Pass);
    let section = html! {
        details.test open[!passed] {
            summary { span.index { (test.index) } (markup::verdict(test.verdict)) " " (plain(&test.name)) }
            (markup::result(test, if passed { markup::Depth::Checks } else { markup::Depth::Folded }))
        }
    };
    section.into_string() + "\n"
}
