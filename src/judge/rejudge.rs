//! Judges stored evidence. The evidence is masked and was gathered for other expectations, so some
//! checks cannot be made.

use super::{
    checks::Judge,
    facts::{contents::Contents, faults, payment_facts::Facts},
    set_up::SetUp,
};
use crate::{
    emv::{Masker, Masking},
    model::{Check, Evidence, Expectation, Expectations, Reason, Status},
};

/// A payment as a run has stored it.
#[derive(Clone, Copy)]
pub struct StoredPayment<'a> {
    pub evidence: &'a Evidence,
    /// What was expected when the payment ran, and the checks that were made then.
    pub expectations: &'a Expectations,
    pub checks: &'a [Check],
}

/// Checks a stored payment against these expectations. Returns the checks, and the payment's fault
/// if it has one.
pub fn rejudge(
    stored: StoredPayment<'_>,
    expectations: &Expectations,
    set_up: &SetUp<'_>,
) -> (Vec<Check>, Option<Reason>) {
    let evidence = stored.evidence;
    let mut fault = evidence.fault.clone();
    if let Some(code) = evidence.status_code
        && fault.is_none()
        && expectations.status_code.is_none()
    {
        fault = faults::device_error(&Status {
            code,
            message: None,
        });
    }
    let judge = of_evidence(evidence, stored.checks, fault.clone(), Masking::Full);

    let unchanged = if fault == evidence.fault {
        stored.expectations.each()
    } else {
        Vec::new()
    };
    let mut checks = Vec::new();
    for expectation in expectations.each() {
        let mut made = judge.check_expectation(&expectation);
        if made.iter().any(|check| check.unchecked_reason().is_some())
            && unchanged.contains(&expectation)
        {
            made = stored.checks_that_stand(&expectation).unwrap_or(made);
        }
        checks.extend(made);
    }
    checks.extend(set_up.check(evidence, &checks));
    (checks, fault)
}

impl StoredPayment<'_> {
    /// Returns the checks that were made of the unmasked data. Those that held under an earlier
    /// revision of the evidence were made by other rules, and do not stand.
    fn checks_that_stand(&self, expectation: &Expectation<'_>) -> Option<Vec<Check>> {
        let mut checks: Vec<_> = self
            .checks
            .iter()
            .filter(|check| expectation.has_made(check))
            .cloned()
            .collect();
        if let Expectation::Field(_) = expectation {
            checks.truncate(1);
        }
        let stand = self.evidence.is_of_current_revision() || checks.iter().any(Check::has_failed);
        (stand && !checks.is_empty()).then_some(checks)
    }
}

impl Judge {
    /// Makes a judge that returns stored values without masking them further.
    pub fn of_stored(evidence: &Evidence) -> Self {
        of_evidence(evidence, &[], evidence.fault.clone(), Masking::PinsOnly)
    }
}

fn of_evidence(
    evidence: &Evidence,
    earlier: &[Check],
    fault: Option<Reason>,
    masking: Masking,
) -> Judge {
    let facts = Facts::of(evidence, fault, Contents::of_stored(evidence, earlier));
    let mut lists = Vec::new();
    for source in [&facts.authorization, &facts.completion, &facts.all_tags] {
        lists.extend(&source.list);
    }
    if let Ok(known) = &facts.trace {
        lists.extend(known.trace.lists());
    }
    let masker = Masker::new(masking, None, lists);
    let mut judge = Judge { facts, masker };
    if !evidence.is_of_current_revision() {
        judge.revise_agreement();
    }
    judge
}
