//! Runs and results as HTML, for the report and the dashboard alike.

use std::fmt::Display;

use maud::{Markup, html};

use crate::{
    emv::{Decoded, DecodedList, MaskedText, apdu::Exchange},
    model::{
        Check, CheckResult, Evidence, Labels, PaymentResult, Reason, Run, RunState, TestIdentity, TestResult,
        Timestamp, Trail, Verdict,
    },
    text::{plural, printable},
};

/// How much of a payment's evidence is shown.
#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    /// Only the checks are shown.
    Checks,
    /// The parts and logs are included, but collapsed.
    Folded,
    /// The last payment's authorization is expanded as well.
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
    verdict.map_or_else(|| html!(span.badge { "no verdict yet" }), |verdict| badge(verdict, verdict))
}

/// Shows a run's verdict, and its state unless that is `Finished`.
pub fn outcome(run: &Run) -> Markup {
    html! {
        @if run.verdict.is_some() { (verdict(run.verdict)) " " }
        @if run.state != RunState::Finished { span.badge.active[!run.state.has_ended()] { (run.state) } }
    }
}

pub fn title(run: &Run) -> String {
    plain(run.suite.as_deref().unwrap_or("Unnamed run"))
}

pub fn time(at: Timestamp) -> Markup {
    html!(time datetime=(at) { (at.0.strftime("%F %T UTC")) })
}

pub fn labels(labels: &Labels) -> Markup {
    html!(@for (name, value) in labels { span.label { (plain(name)) "=" (plain(value)) } " " })
}

pub fn identity(TestIdentity { id, tags, requirements }: &TestIdentity) -> Markup {
    let all = [("id", id.as_slice()), ("tag", tags), ("requirement", requirements)];
    html! {
        @if all.iter().any(|(_, names)| !names.is_empty()) {
            p { @for (kind, names) in all { @for name in names { span.label { (kind) ": " (plain(name)) } " " } } }
        }
    }
}

pub fn summary(run: &Run) -> Markup {
    html! {
        ul.counts {
            @for verdict in Verdict::ALL {
                li { b { (run.counts.of(*verdict)) } (badge(*verdict, verdict)) }
            }
        }
        dl {
            dt { "Run" } dd { code { (run.id) } }
            @if let Some(place) = run.place() { dt { "On" } dd { (place_and_probe(place, run.probe)) } }
            dt { "Submitted" } dd { (time(run.created_at)) }
            dt { "Tests" } dd { (run.tests) @if let Some(seconds) = run.seconds() { (format!(", in {seconds:.1} s")) } }
            @if let Some(counts) = run.left_out() { dt { "Left out" } dd { (plain(counts)) } }
            @if !run.labels.is_empty() { dt { "Labels" } dd { (labels(&run.labels)) } }
            @if let Some(old) = run.rerun_of { dt { "Rerun of" } dd { code { (old) } } }
            @if let Some(old) = run.rejudge_of { dt { "Evidence of" } dd { code { (old) } } }
        }
        @for warning in &run.warnings { p.notice { b { "Warning: " } (plain(warning)) } }
        @for objection in &run.objections { p.notice { b { "Objection: " } (plain(objection)) } }
    }
}

fn place_and_probe(place: String, probe: Option<bool>) -> String {
    plain(place) + probe.map_or("", |probe| if probe { ", with the probe" } else { ", without a probe" })
}

pub fn reason(reason: Option<&Reason>) -> Markup {
    html!(@if let Some(reason) = reason { code { (reason.code) } " " (plain(&reason.message)) })
}

/// Shows why a test did not pass, its payments, and its earlier attempts.
pub fn result(test: &TestResult, depth: Depth) -> Markup {
    html! {
        @if test.reason.is_some() { p.reason { (reason(test.reason.as_ref())) } }
        (attempt(test.trail.as_ref(), &test.payments, depth))
        @for (earlier, number) in test.earlier_attempts.iter().zip(1..) {
            details.attempt {
                summary { "Attempt " (number) " was repeated: " (verdict(Some(earlier.verdict))) " " (reason(earlier.reason.as_ref())) }
                (attempt(earlier.trail.as_ref(), &earlier.payments, Depth::Folded))
            }
        }
    }
}

fn attempt(trail: Option<&Trail>, payments: &[PaymentResult], depth: Depth) -> Markup {
    html! {
        @if let Some(trail) = trail { (path(trail)) }
        @for (payment, number) in payments.iter().zip(1..) {
            h3 { "Payment" @if payments.len() > 1 { " " (number) } }
            p.muted {
                @if let Some(id) = &payment.payment_id { code { (plain(id)) } " " }
                "on POI " (payment.poi_id) ": "
                @match &payment.evidence {
                    Some(evidence) => (evidence.ending()),
                    None => "on record as sent, with no result",
                }
            }
            @for note in payment.evidence.iter().flat_map(|evidence| &evidence.notes) { p.notice { (plain(note)) } }
            (checks(&payment.checks))
            @if let Some(evidence) = payment.evidence.as_ref().filter(|_| depth != Depth::Checks) {
                (parts(evidence, if number == payments.len() { depth } else { Depth::Folded }))
            }
        }
    }
}

fn checks(checks: &[Check]) -> Markup {
    let mut checks: Vec<_> = checks.iter().collect();
    checks.sort_by_key(|check| check.result == CheckResult::Held);
    html! {
        @if !checks.is_empty() {
            table.checks {
                thead { tr { th { "Check" } th { "Field" } th { "Expected" } th { "Actual" } } }
                tbody {
                    @for check in checks {
                        tr.failed[matches!(check.result, CheckResult::Failed(_))] {
                            td {
                                @match check.result {
                                    CheckResult::Held => (badge(Verdict::Pass, "held")),
                                    CheckResult::Failed(_) => (badge(Verdict::Fail, "failed")),
                                    CheckResult::Unchecked(_) => (badge(Verdict::NonConclusive, "unchecked")),
                                }
                            }
                            td { code { (plain(&check.field)) } }
                            td { code { (plain(&check.expected)) } }
                            td { code { (plain(check.found())) } @for remark in check.remarks() { br; (remark) } }
                        }
                    }
                }
            }
        }
    }
}

fn path(trail: &Trail) -> Markup {
    html! {
        table {
            caption { "The path taken: " (plural(trail.path.len(), "element")) }
            thead { tr { th { "Line" } th { "Element" } th { "Result" } th.number { "From, ms" } th.number { "To, ms" } } }
            tbody {
                @for step in &trail.path {
                    tr {
                        td { (step.origin.line) }
                        td {
                            ("\u{2003}".repeat(step.depth.into())) (step.origin.element) " " (plain(step.origin.name.as_deref().unwrap_or_default()))
                            @for check in step.checks.iter().filter(|check| check.result != CheckResult::Held) {
                                br; code { (plain(check.summary())) }
                            }
                        }
                        td { (step.result) } td.number { (step.started_ms) } td.number { (step.ended_ms) }
                    }
                }
            }
        }
    }
}

fn parts(evidence: &Evidence, depth: Depth) -> Markup {
    let part = |name: &str, content: Markup, depth: Depth| html!(details.part open[depth == Depth::Unfolded] { summary { (name) } (content) });
    let lines =
        |text: &MaskedText| html!(pre { @for line in text.to_string().lines() { (plain(line)) "\n" } });
    let decoded = |text| DecodedList::of_masked(text).map_or_else(|| lines(text), |list| tlv(&list));
    html! {
        @if let Some(text) = &evidence.authorization { (part("Authorization", decoded(text), depth)) }
        @if let Some(text) = &evidence.completion { (part("Completion", decoded(text), Depth::Folded)) }
        @if let Some((heading, all)) = evidence.read_exchanges() { (part(&heading, exchanges(&all), Depth::Folded)) }
        @if let Some(issuer) = &evidence.issuer {
            @let both = html!(@for (name, text) in issuer.parts() { p { (name) } (decoded(text)) });
            (part(&plain(format_args!("Issuer: {}", issuer.summary())), both, Depth::Folded))
        }
        @if let Some(text) = &evidence.trd { (part("Transaction data, as sent", decoded(text), Depth::Folded)) }
        @for (log, text) in &evidence.logs {
            (part(&format!("Log: {log}"), if log.is_tlv() { decoded(text) } else { lines(text) }, Depth::Folded))
        }
    }
}

fn exchanges(exchanges: &[Exchange]) -> Markup {
    html! {
        @for exchange in exchanges.iter().map(Exchange::decoded) {
            details.exchange {
                summary { (plain(&exchange.title)) " → " span.doubt[!exchange.has_succeeded] { (exchange.status) } }
                p { "Command " code.value { (exchange.command) } }
                @if !exchange.fields.is_empty() { (tlv(&exchange.fields)) }
                @if let Some(note) = &exchange.command_note { p.muted { "(" (note) ")" } }
                @if !exchange.elements.is_empty() { p { "Response" } (tlv(&exchange.elements)) }
                @if let Some(note) = &exchange.response_note { p.muted { "(" (note) ")" } }
            }
        }
    }
}

pub fn tlv(list: &DecodedList) -> Markup {
    html! {
        ul.tlv {
            @for Decoded { tag, value, name, children, meaning, sections } in &list.elements {
                li {
                    code.tag { (tag) } " " (name.unwrap_or_default()) " "
                    @if let Some(children) = children.as_ref().filter(|children| !children.is_empty()) {
                        (tlv(children))
                    } @else {
                        code.value { @if value.is_empty() { "(empty)" } @else { (value) } }
                        @if let Some(meaning) = meaning { " = " (meaning) }
                        @if !sections.is_empty() { ul.sections { @for section in sections { li { (section) } } } }
                    }
                }
            }
            @if let Some(unread) = &list.unread { li.muted { (unread) } }
        }
    }
}
