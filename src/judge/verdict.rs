//! From the checks of a test's payments, in order, to its verdict.

use super::objection;
use crate::model::{Check, Reason, Verdict};

pub struct VerdictBuilder {
    payments: usize,
    taken: usize,
    unchecked_reason: Option<Reason>,
}

impl VerdictBuilder {
    pub fn of(payments: usize) -> Self {
        Self { payments, taken: 0, unchecked_reason: None }
    }

    /// Takes the next payment, and gives the test's verdict if that ends it.
    pub fn take(&mut self, checks: &[Check], fault: Option<&Reason>) -> Option<(Verdict, Reason)> {
        self.taken += 1;
        let (number, count) = (self.taken, self.payments);
        let placed = |reason: &Reason| match count {
            1 => reason.clone(),
            _ => reason.code.because(format!("payment {number} of {count}: {}", reason.message)),
        };
        match (objection(checks), fault) {
            (Some((Verdict::Fail, reason)), _) => return Some((Verdict::Fail, placed(&reason))),
            (_, Some(fault)) => return Some((Verdict::NonConclusive, placed(fault))),
            // A later payment may still fail, which says more than this does.
            (Some((_, reason)), None) => _ = self.unchecked_reason.get_or_insert_with(|| placed(&reason)),
            (None, None) => {}
        }
        None
    }

    /// Once every payment has been taken: what keeps the test from passing.
    pub fn unchecked_reason(self) -> Option<Reason> {
        self.unchecked_reason
    }
}
