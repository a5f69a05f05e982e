//! Holds what a terminal reported against what was expected of it. No I/O.
//!
//! A test's expectation, a script's assertion and a wiki's cell all become an [`Assertion`]. The [`Judge`] looks
//! its field up, and the matcher compares. The judge sees the raw report, and everything that it hands on is masked.

mod contradiction;
mod lookup;
mod matcher;
mod observed;
mod rejudge;
mod signals;
mod source;
mod verdict;

use std::time::Duration;

pub use matcher::compare_text;
pub use observed::Observed;
pub use rejudge::rejudge;
pub use source::NoValue;
pub use verdict::VerdictBuilder;

use crate::{
    emv::{Masker, Tlv},
    model::{Assertion, Check, CheckResult, Expectations, Part, Reason, ReasonCode, Verdict},
};
use source::Source;

/// Makes checks of one payment.
pub struct Judge {
    status_code: Option<u32>,
    duration: Duration,
    /// How much of the duration may be swittest's own doing.
    own_delay: Duration,
    /// Why nothing that the terminal reported can be taken for its last word.
    fault: Option<Reason>,
    /// The probe failed, so not even the POI's status code can be held against it.
    probe_failed: bool,
    authorization: Source,
    completion: Source,
    all_tags: Source,
    signals: Result<Vec<Source>, NoValue>,
    /// The PIN block, as an element with tag 99.
    pin_block: Result<Option<Tlv>, NoValue>,
    masker: Masker,
}

impl Judge {
    pub fn fault(&self) -> Option<&Reason> {
        self.fault.as_ref()
    }

    /// Makes a check of every expectation.
    pub fn check_all(&self, expectations: &Expectations) -> Vec<Check> {
        let mut checks: Vec<_> = expectations.of_payment().map(|assertion| self.check(&assertion)).collect();
        for (part, expected) in expectations.parts() {
            checks.extend(expected.assertions(part).map(|assertion| self.check(&assertion)));
            checks.extend(self.check_signals(part, &expected.intermediate_signals));
        }
        checks
    }

    pub fn check(&self, assertion: &Assertion) -> Check {
        let check = matcher::check(assertion, self.look_up(assertion.field), &self.masker);
        match &self.fault {
            Some(fault) if self.probe_failed && check.result != CheckResult::Held => {
                Check { actual: None, result: CheckResult::Unchecked(fault.clone()), ..check }
            }
            _ => check,
        }
    }

    /// The authorization or the completion.
    fn part(&self, part: Part) -> &Source {
        if part == Part::Completion { &self.completion } else { &self.authorization }
    }
}

/// What a payment's checks mean for its test: `None` if they all held.
pub fn objection(checks: &[Check]) -> Option<(Verdict, Reason)> {
    let mut failed = checks.iter().filter(|check| matches!(check.result, CheckResult::Failed(_)));
    if let Some(first) = failed.next() {
        let more = match failed.count() {
            0 => String::new(),
            more => format!(" (and {more} more)"),
        };
        return Some((Verdict::Fail, ReasonCode::Expectation.because(first.summary() + &more)));
    }
    checks.iter().find_map(Check::unchecked_reason).map(|reason| (Verdict::NonConclusive, reason.clone()))
}

#[cfg(test)]
mod tests;
