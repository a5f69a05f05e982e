//! The JUnit XML report. FAIL is a failure, and NON CONCLUSIVE is an error. A test that is waived,
//! or did not run or end, is skipped.

use std::{collections::HashSet, fmt::Display};

use maud::html;

use super::markup::plain;
use crate::{
    model::{CheckResult, Counts, PaymentResult, Reason, ReasonCode, Run, TestResult, Verdict},
    text::join,
};

/// The name of the case that stands for the run itself.
const RUN_CASE: &str = "the run as a whole";

#[derive(Default)]
pub struct JunitWriter {
    /// The case names used so far. Some CI systems keep only one of several cases with the same
    /// name.
    names: HashSet<String>,
    /// The reason of the first test that should have run but did not.
    first_not_run: Option<Reason>,
}

impl JunitWriter {
    pub fn test(&mut self, run: &Run, test: &TestResult) -> String {
        if test.verdict == Some(Verdict::NotRun) && self.first_not_run.is_none() {
            self.first_not_run = test
                .reason
                .clone()
                .filter(|reason| reason.code != ReasonCode::NotApplicable);
        }
        let mut name = test.name.clone();
        while !self.names.insert(name.clone()) {
            name = format!("{name} (test {})", test.index);
        }
        case(run, test, &name)
    }

    pub fn tail(&self, run: &Run) -> String {
        let verdict = run.verdict.map_or_else(
            || "has no verdict yet".to_owned(),
            |verdict| format!("is {verdict}"),
        );
        let summary = format!("the run {verdict} ({}; {})", run.state, run.tally());
        let causes = self
            .first_not_run
            .iter()
            .map(Reason::to_string)
            .chain(run.objections.iter().cloned());
        let lines: Vec<_> = [summary].into_iter().chain(causes).map(plain).collect();
        let case = html! {
            @if needs_run_case(run) {
                testcase name=(RUN_CASE) classname=(plain(suite(run))) time="0.000" {
                    error type="run" message=(lines.join(": ")) { (lines.join("\n")) }
                }
                "\n"
            }
        };
        case.into_string() + "</testsuite>\n</testsuites>\n"
    }
}

/// Whether to add an error case for the run itself. CI systems treat skipped cases as harmless, so
/// without it a run that did not pass could look green.
fn needs_run_case(run: &Run) -> bool {
    let looks_green = run.counts.fail + run.counts.non_conclusive == run.waived;
    !run.objections.is_empty() || looks_green && !run.is_acceptable()
}

fn suite(run: &Run) -> &str {
    run.suite.as_deref().unwrap_or("swittest")
}

fn escaped(text: impl Display) -> String {
    html!((plain(text))).into_string()
}

pub fn head(run: &Run) -> String {
    let Counts {
        pass,
        fail,
        non_conclusive,
        ..
    } = run.counts;
    let fail = fail - run.waived;
    let run_case = u32::from(needs_run_case(run));
    let totals = format!(
        r#"name="{}" tests="{}" failures="{fail}" errors="{}" time="{:.3}""#,
        escaped(suite(run)),
        run.tests + run_case,
        non_conclusive + run_case,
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
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {totals}>\n<testsuite {totals} skipped=\"{}\" timestamp=\"{}\">\n{}\n",
        run.tests - pass - fail - non_conclusive,
        run.created_at.0.strftime("%FT%T"),
        properties.into_string()
    )
}

fn case(run: &Run, test: &TestResult, name: &str) -> String {
    let (code, message) = test
        .reason
        .as_ref()
        .map(|reason| (reason.code, plain(&reason.message)))
        .unzip();
    let unmet = test
        .checks()
        .filter(|check| check.result != CheckResult::Held)
        .map(|check| {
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
            payment
                .payment_id
                .as_ref()
                .map_or("without an ID", |id| &id.0),
            payment.poi_id
        ))
    };
    let earlier = test
        .earlier_attempts
        .iter()
        .zip(1..)
        .flat_map(|(attempt, number)| {
            let ending = format!(
                "attempt {number} was {}: {}",
                attempt.verdict,
                join(&attempt.reason, "")
            );
            attempt.payments.iter().map(payment).chain([plain(ending)])
        });
    let carried = test
        .carried_from
        .map(|run| format!("carried over from run {run}"));
    let log = join(
        earlier
            .chain(test.payments.iter().map(payment))
            .chain(carried),
        "\n",
    );
    let case = html! {
        testcase name=(plain(name)) classname=(plain(suite(run))) time=(format!("{:.3}", test.duration_ms() as f64 / 1000.0)) {
            @match test.verdict {
                Some(Verdict::Pass) => {}
                Some(Verdict::Fail) => @match &test.waiver {
                    Some(waiver) => skipped message={ "waived FAIL: " (plain(waiver)) } { (unmet) },
                    None => failure type=[code] message=[message] { (unmet) },
                },
                Some(Verdict::NonConclusive) => { error type=[code] message=[message] { (unmet) } }
                Some(Verdict::NotRun) => { skipped message=[test.reason.as_ref().map(plain)] {} }
                None => { skipped message="the test has not ended yet" {} }
            }
            @if !log.is_empty() { system-out { (log) } }
        }
    };
    case.into_string() + "\n"
}
