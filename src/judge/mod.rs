//! Compares what a terminal reported with what was expected of it. No I/O.
//!
//! What the engine has [`Observed`] becomes evidence, and evidence becomes the [`Facts`] of a
//! payment, whether the payment has just ended or is stored. A test's expectation, a script's
//! assertion and a wiki's cell all become an [`Assertion`]. The [`Judge`] looks up the assertion's
//! field in the facts, and the matcher compares the value. The judge may see the raw report, but
//! everything that it returns is masked.

mod agreement;
mod arqc;
mod bytes;
mod card;
mod commands;
mod contradiction;
mod facts;
mod faults;
mod in_order;
mod lookup;
mod matcher;
mod observed;
mod rejudge;
mod set_up;
mod signals;
mod source;
mod tag_index;
mod verdict;
mod written;

pub use faults::Faults;
pub use matcher::compare_text;
pub use observed::Observed;
pub use rejudge::{StoredPayment, rejudge};
pub use set_up::SetUp;
pub use source::NoValue;
pub use verdict::{TestVerdict, VerdictBuilder};
pub use written::assertion;

use crate::{
    emv::Masker,
    model::{
        Assertion, Check, CheckResult, Expectation, Expectations, Reason, ReasonCode, Verdict,
    },
};
use facts::Facts;

/// Checks assertions against one payment.
pub struct Judge {
    facts: Facts,
    masker: Masker,
}

impl Judge {
    /// Why the payment cannot count toward a PASS, whatever its checks.
    pub fn fault(&self) -> Option<&Reason> {
        self.facts.fault.as_ref()
    }

    /// Whether the terminal has approved or declined for good, even if a fault followed.
    pub fn has_decided(&self) -> bool {
        self.facts.has_decided
    }

    pub fn check_all(&self, expectations: &Expectations) -> Vec<Check> {
        expectations
            .each()
            .iter()
            .flat_map(|expectation| self.check_expectation(expectation))
            .collect()
    }

    pub fn check(&self, assertion: &Assertion) -> Check {
        let check = self.compare(assertion, self.look_up(assertion.field));
        match self.fault() {
            Some(fault) if self.facts.probe_failed && check.result != CheckResult::Held => Check {
                actual: None,
                result: CheckResult::Unchecked(fault.clone()),
                ..check
            },
            _ => check,
        }
    }

    fn check_expectation(&self, expectation: &Expectation<'_>) -> Vec<Check> {
        match expectation {
            Expectation::Field(assertion) => vec![self.check(assertion)],
            Expectation::Sequence(card) => self.check_sequence(&card.sequence),
            Expectation::Never(card, index) => vec![self.check_never(card, *index)],
            Expectation::Signals(part, entries) => self.check_signals(*part, entries),
        }
    }
}

/// Returns the verdict and reason that keep a test with these checks from passing, or `None` if
/// they all held.
pub fn objection(checks: &[Check]) -> Option<(Verdict, Reason)> {
    let mut failed = checks.iter().filter(|check| check.has_failed());
    if let Some(first) = failed.next() {
        let more = match failed.count() {
            0 => String::new(),
            more => format!(" (and {more} more)"),
        };
        return Some((
            Verdict::Fail,
            ReasonCode::Expectation.because(first.summary() + &more),
        ));
    }
    checks
        .iter()
        .find_map(Check::unchecked_reason)
        .map(|reason| (Verdict::NonConclusive, reason.clone()))
}

#[cfg(test)]
mod tests;
