//! Compares what a terminal reported with what was expected of it. No I/O.
//!
//! A test's expectation, a script's assertion and a wiki's cell all become an [`Assertion`]. The [`Judge`] looks up
//! the assertion's field, and the matcher compares the value. The judge sees the raw report, but everything that it
//! returns is masked.

mod agreement;
mod arqc;
mod bytes;
mod card;
mod contradiction;
mod in_order;
mod lookup;
mod matcher;
mod observed;
mod rejudge;
mod signals;
mod source;
mod tag_index;
mod verdict;
mod written;

use std::time::Duration;

pub use matcher::compare_text;
pub use observed::Observed;
pub use rejudge::rejudge;
pub use source::NoValue;
pub use verdict::{TestVerdict, VerdictBuilder};
pub use written::assertion;

use crate::{
    emv::{Masker, Tlv, apdu::Exchange, outcome::OutcomeStatus},
    model::{
        Agreement, Assertion, Check, CheckResult, Expectations, IssuerEvidence, Part, Reason, ReasonCode,
        Verdict,
    },
};
use source::TlvSource;

/// Checks assertions against one payment.
pub struct Judge {
    status_code: Option<u32>,
    duration: Duration,
    /// How much of the duration may have been spent in swittest and not in the terminal.
    own_delay: Duration,
    /// Why the terminal's report cannot be treated as final.
    fault: Option<Reason>,
    /// Whether the probe failed. If so, even a wrong status code is not the POI's fault.
    probe_failed: bool,
    outcome_status: Result<OutcomeStatus, NoValue>,
    authorization: TlvSource,
    completion: TlvSource,
    all_tags: TlvSource,
    /// The transaction data as swittest gave it, whatever the terminal has written over it since.
    sent_trd: TlvSource,
    signals: Result<Vec<TlvSource>, NoValue>,
    /// The PIN block, as an element with tag 99.
    pin_block: Result<Option<Tlv>, NoValue>,
    exchanges: Result<Vec<Exchange>, NoValue>,
    agreement: Agreement,
    issuer: Option<IssuerEvidence>,
    masker: Masker,
}

impl Judge {
    pub fn fault(&self) -> Option<&Reason> {
        self.fault.as_ref()
    }

    /// Checks every expectation.
    pub fn check_all(&self, expectations: &Expectations) -> Vec<Check> {
        let mut checks: Vec<_> = expectations.of_payment().map(|assertion| self.check(&assertion)).collect();
        checks.extend(expectations.card.iter().flat_map(|card| self.check_commands(card)));
        for (part, expected) in expectations.parts() {
            checks.extend(expected.assertions(part).map(|assertion| self.check(&assertion)));
            checks.extend(self.check_signals(part, &expected.intermediate_signals));
        }
        checks
    }

    pub fn check(&self, assertion: &Assertion) -> Check {
        let check = self.compare(assertion, self.look_up(assertion.field));
        match &self.fault {
            Some(fault) if self.probe_failed && check.result != CheckResult::Held => {
                Check { actual: None, result: CheckResult::Unchecked(fault.clone()), ..check }
            }
            _ => check,
        }
    }

    /// Returns the authorization or the completion.
    fn part(&self, part: Part) -> &TlvSource {
        if part == Part::Completion { &self.completion } else { &self.authorization }
    }
}

/// Returns the verdict and reason that keep a test with these checks from passing, or `None` if they all held.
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
