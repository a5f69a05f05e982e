//! Runs and results as HTML, for the report and the dashboard alike.

mod evidence;
mod messages;
mod result;
mod run;

use std::fmt::Display;

use maud::{Markup, html};

pub use evidence::tlv;
pub use messages::timeline;
pub use result::{about, marked_bytes, result, test_verdict, verdict_marks};
pub use run::{outcome, summary, title};

use crate::{
    model::{Labels, Reason, Timestamp, Verdict},
    text::printable,
};

/// How much of a payment's evidence is shown.
#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    /// Only the checks are shown.
    Checks,
    /// The parts and logs are included, but collapsed.
    Folded,
    /// The authorization of each payment that went wrong, or else of the last, is expanded as well.
    Unfolded,
}

/// Makes the control characters in untrusted text visible. The templates escape HTML themselves.
pub fn plain(text: impl Display) -> String {
    printable(&text.to_string()).into_owned()
}

/// Returns a verdict's CSS class, and the symbol that identifies it without colour.
pub fn class_and_symbol(verdict: Verdict) -> (&'static str, &'static str) {
    match verdict {
        Verdict::Pass => ("pass", "✓"),
        Verdict::Fail => ("fail", "✗"),
        Verdict::NonConclusive => ("doubt", "?"),
        Verdict::NotRun => ("none", "–"),
    }
}

fn badge(like: Verdict, words: impl Display) -> Markup {
    let (class, symbol) = class_and_symbol(like);
    html!(span.badge.(class) { span aria-hidden="true" { (symbol) " " } (words) })
}

pub fn verdict(verdict: Option<Verdict>) -> Markup {
    verdict.map_or_else(
        || html!(span.badge { "no verdict yet" }),
        |verdict| badge(verdict, verdict),
    )
}

pub fn time(at: Timestamp) -> Markup {
    html!(time datetime=(at) { (at.0.strftime("%F %T UTC")) })
}

pub fn labels(labels: &Labels) -> Markup {
    html!(@for (name, value) in labels { span.label { (plain(name)) "=" (plain(value)) } " " })
}

pub fn reason(reason: Option<&Reason>) -> Markup {
    html!(@if let Some(reason) = reason { code { (reason.code) } " " (plain(&reason.message)) })
}
