//! JUnit XML: FAIL is a failure, NON CONCLUSIVE an error, and a test that did not run or end is skipped.

use std::fmt::Display;

use maud::html;

use super::markup::plain;
use crate::{
    model::{CheckResult, Counts, PaymentResult, Run, TestResult, Verdict},
    text::join,
};

pub const TAIL: &str = "</testsuite>\n</testsuites>\n";

fn suite(run: &Run) -> &str {
    run.suite.as_deref().unwrap_or("swittest")
}

fn escaped(text: impl Display) -> String {
    html!((plain(text))).into_string()
}

pub fn head(run: &Run) -> String {
    let Counts { pass, fail, non_conclusive, .. } = run.counts;
    let totals = format!(
        r#"name="{}" tests="{}" failures="{fail}" errors="{non_conclusive}" skipped="{}" time="{:.3}""#,
        escaped(suite(run)),
        run.tests,
        run.tests - pass - fail - non_conclusive,
        run.seconds().unwrap_or_default(),
    );
    let properties = html! {
        properties {
            property name="run" value=(run.id) {}
            property name="state" value=(run.state) {}
            @if let Some(verdict) = run.verdict { property name="verdict" value=(verdict) {} }
            @if let Some(place) = run.place() { property name="on" value=(plain(place)) {} }
            @for (name, value) in &run.labels { property name={ "label." (plain(name)) } value=(plain(value)) {} }
            @for warning in &run.warnings { property name="warning" value=(plain(warning)) {} }
            @for objection in &run.objections { property name="objection" value=(plain(objection)) {} }
        }
    };
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {totals}>\n<testsuite {totals} timestamp=\"{}\">\n{}\n",
        run.created_at.0.strftime("%FT%T"),
        properties.into_string()
    )
}

pub fn test(run: &Run, test: &TestResult) -> String {
    let (code, message) = test.reason.as_ref().map(|reason| (reason.code, plain(&reason.message))).unzip();
    let unmet = test.checks().filter(|check| check.result != CheckResult::Held).map(|check| {
        format!(
            "{}\n  expected: {}\n  actual:   {}",
            plain(&check.field),
            plain(&check.expected),
            plain(check.found_in_full())
        )
    });
    let unmet = join(unmet, "\n");
    let payment = |payment: &PaymentResult| {
        plain(format!(
            "payment {} on POI {}",
            payment.payment_id.as_ref().map_or("without an ID", |id| &id.0),
            payment.poi_id
        ))
    };
    let earlier = test.earlier_attempts.iter().zip(1..).flat_map(|(attempt, number)| {
        let ending = format!("attempt {number} was {}: {}", attempt.verdict, join(&attempt.reason, ""));
        attempt.payments.iter().map(payment).chain([plain(ending)])
    });
    let log = join(earlier.chain(test.payments.iter().map(payment)), "\n");
    let case = html! {
        testcase name=(plain(&test.name)) classname=(plain(suite(run))) time=(format!("{:.3}", test.duration_ms() as f64 / 1000.0)) {
            @match test.verdict {
                Some(Verdict::Pass) => {}
                Some(Verdict::Fail) => { failure type=[code] message=[message] { (unmet) } }
                Some(Verdict::NonConclusive) => { error type=[code] message=[message] { (unmet) } }
                Some(Verdict::NotRun) => { skipped message=[test.reason.as_ref().map(plain)] {} }
                None => { skipped message="the test has not ended yet" {} }
            }
            @if !log.is_empty() { system-out { (log) } }
        }
    };
    case.into_string() + "\n"
}
