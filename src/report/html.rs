//! The HTML report, which is one self-contained file that prints well.

use maud::{DOCTYPE, PreEscaped, html};

use super::{
    ReportedTest,
    markup::{self, plain},
};
use crate::model::{Run, Verdict, WaiverUse};

/// A content security policy that lets the report run and fetch nothing.
pub const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";
pub const STYLE: &str = include_str!("style.css");
pub const TAIL: &str = "</body></html>\n";

pub fn head(run: &Run, waivers: &[WaiverUse]) -> String {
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
        (markup::summary(run, waivers, |id| html!(code { (id) })))
        h2 { "Tests" }
    };
    head.into_string()
}

/// Writes one test. One that passed is collapsed, so that in print it only says what was tested.
pub fn test(test: &ReportedTest) -> String {
    let result = &test.result;
    let planned = test
        .planned
        .as_ref()
        .map(|planned| (&planned.definition, &*planned.config));
    let passed = result.verdict == Some(Verdict::Pass);
    let depth = if passed {
        markup::Depth::Checks
    } else {
        markup::Depth::Folded
    };
    let section = html! {
        details.test open[!passed] {
            summary {
                span.index { (result.index) }
                (markup::test_verdict(result)) " " (plain(&result.name))
                (markup::about(result, planned))
            }
            (markup::result(result, depth))
            (markup::timeline(&test.messages))
        }
    };
    section.into_string() + "\n"
}
