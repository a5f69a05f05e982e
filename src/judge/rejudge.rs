//! Judges stored evidence. The evidence is masked and was gathered for other expectations, so some
//! checks cannot be made.

use super::{
    books::{BookChecks, Circumstances},
    checks::Judge,
    facts::{contents::Contents, faults, payment_facts::Facts},
    set_up::SetUp,
};
use crate::{
    card,
    emv::{Masker, Masking},
    model::{Check, CheckField, Evidence, Expectation, Expectations, LeftOut, Reason, Status},
};

/// A payment as a run has stored it.
#[derive(Clone, Copy)]
pub struct StoredPayment<'a> {
    pub evidence: &'a Evidence,
    /// What was expected when the payment ran, and the checks that were made then.
    pub expectations: &'a Expectations,
    pub checks: &'a [Check],
}

/// A stored payment, as it is judged now.
pub struct Rejudged {
    pub checks: Vec<Check>,
    pub left_out: Vec<LeftOut>,
    pub fault: Option<Reason>,
}

/// Checks a stored payment against the expectations of `circumstances.payment`.
pub fn rejudge(
    stored: StoredPayment<'_>,
    circumstances: Circumstances<'_>,
    set_up: &SetUp<'_>,
) -> Rejudged {
    let expectations = &circumstances.payment.expectations;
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
    let contents = Contents::of_stored(evidence, stored.checks);
    let judge = of_evidence(evidence, contents, fault.clone(), Masking::Full);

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
    let by_books = stored.check_by_books(circumstances, fault.as_ref());
    checks.extend(by_books.checks);
    checks.extend(set_up.check(evidence, &checks));
    Rejudged {
        checks,
        left_out: by_books.left_out,
        fault,
    }
}

impl StoredPayment<'_> {
    /// The certificates cover the card's masked data, so that is put back first.
    fn check_by_books(
        &self,
        circumstances: Circumstances<'_>,
        fault: Option<&Reason>,
    ) -> BookChecks {
        let expectations = &circumstances.payment.expectations;
        let Some(exceptions) = expectations.emv_exceptions() else {
            return BookChecks::default();
        };
        let mut contents = Contents::of_stored(self.evidence, self.checks);
        if let Some((trace, card)) = contents.trace.as_ref().zip(circumstances.card) {
            contents.trace = Some(card::unmask(trace, card));
        }
        let commands = contents.trace.iter().flat_map(|trace| trace.exchanges());
        let is_masked = Vec::from_iter(commands.map(|exchange| exchange.command.contains('*')));
        let mut judge = of_evidence(self.evidence, contents, fault.cloned(), Masking::Full);
        judge.revise_agreement();
        let mut result = judge.check_by_books(expectations, circumstances);

        let mut earlier = self.checks.to_vec();
        earlier.retain(|check| match check.field {
            CheckField::Emv(name) => !exceptions.iter().any(|except| except.includes(name)),
            _ => false,
        });
        let has_unchecked = result
            .checks
            .iter()
            .any(|check| check.unchecked_reason().is_some());
        let is_unchanged =
            self.expectations.emv == expectations.emv && fault == self.evidence.fault.as_ref();
        if has_unchecked && is_unchanged && !earlier.is_empty() {
            return BookChecks {
                checks: earlier,
                left_out: self.evidence.left_out.clone(),
            };
        }
        // A failure in a command that is masked, such as a wrong PIN block, cannot be found again.
        for check in earlier.into_iter().filter(Check::has_failed) {
            let index = check.exchange.map(|exchange| exchange.number as usize - 1);
            let is_in_masked = index.is_some_and(|index| is_masked.get(index) == Some(&true));
            if is_in_masked && !result.checks.contains(&check) {
                result
                    .checks
                    .retain(|new| new.field != check.field || !new.has_held());
                result.checks.push(check);
            }
        }
        result
    }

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
        let contents = Contents::of_stored(evidence, &[]);
        of_evidence(
            evidence,
            contents,
            evidence.fault.clone(),
            Masking::PinsOnly,
        )
    }
}

fn of_evidence(
    evidence: &Evidence,
    contents: Contents,
    fault: Option<Reason>,
    masking: Masking,
) -> Judge {
    let facts = Facts::of(evidence, fault, contents);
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
