//! Derives a test's verdict from the checks of its payments, in order.

use super::objection;
use crate::model::{Check, CheckResult, Reason, Verdict};

pub struct VerdictBuilder {
    payments: usize,
    taken: usize,
    unchecked_reason: Option<Reason>,
    /// The checks so far that did not hold.
    pub unmet: Vec<Check>,
}

impl VerdictBuilder {
    pub fn of(payments: usize) -> Self {
        Self { payments, taken: 0, unchecked_reason: None, unmet: Vec::new() }
    }

    /// Adds the next payment. Returns the test's verdict if this payment ends the test early.
    pub fn take(&mut self, checks: &[Check], fault: Option<&Reason>) -> Option<(Verdict, Reason)> {
        self.taken += 1;
        self.unmet.extend(checks.iter().filter(|check| check.result != CheckResult::Held).cloned());
        let (number, count) = (self.taken, self.payments);
        let with_payment_number = |reason: &Reason| match count {
            1 => reason.clone(),
            _ => reason.code.because(format!("payment {number} of {count}: {}", reason.message)),
        };
        match (objection(checks), fault) {
            (Some((Verdict::Fail, reason)), _) => return Some((Verdict::Fail, with_payment_number(&reason))),
            (_, Some(fault)) => return Some((Verdict::NonConclusive, with_payment_number(fault))),
            // The test goes on, because a later payment may still fail, and FAIL says more than NON CONCLUSIVE.
            (Some((_, reason)), None) => {
                _ = self.unchecked_reason.get_or_insert_with(|| with_payment_number(&reason))
            }
            (None, None) => {}
        }
        None
    }

    /// Returns the unchecked expectation that keeps the test from passing. Call it after the last payment.
    pub fn unchecked_reason(self) -> Option<Reason> {
        self.unchecked_reason
    }
}
