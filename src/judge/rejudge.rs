//! Judges stored evidence. The evidence is masked and was gathered for other expectations, so some
//! checks cannot be made.

use super::{
    Judge, SetUp,
    facts::{Content, Contents, Facts},
    faults,
    source::SourceKind,
};
use crate::{
    emv::{Log, MaskedText, Masker, Masking, apdu::Trace, tlv},
    model::{Check, Evidence, Expectation, Expectations, Part, Reason, Status},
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
    let unexpected_code = evidence
        .status_code
        .filter(|_| expectations.status_code.is_none());
    let device_error = unexpected_code.and_then(|code| {
        faults::device_error(&Status {
            code,
            message: None,
        })
    });
    let fault = evidence.fault.clone().or(device_error);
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
    let facts = Facts::of(evidence, fault, contents(evidence, earlier));
    let reported = [&facts.authorization, &facts.completion, &facts.all_tags];
    let reported = reported.into_iter().flat_map(|source| &source.list);
    let on_the_wire = facts
        .trace
        .iter()
        .flat_map(|known| Trace::lists(&known.trace));
    let masker = Masker::new(masking, None, reported.chain(on_the_wire));
    let mut judge = Judge { facts, masker };
    if !evidence.is_of_current_revision() {
        judge.revise_agreement();
    }
    judge
}

fn contents(evidence: &Evidence, earlier: &[Check]) -> Contents {
    // A missing part is the terminal's fault only if swittest waited for it. An earlier failed
    // check of that part shows that swittest did.
    let part = |part: Part, stored: &Option<MaskedText>| {
        let was_waited_for = earlier
            .iter()
            .any(|check| check.field.starts_with(part.name()) && check.has_failed());
        if stored.is_none() && !was_waited_for {
            return Content::Unknown(format!("there is no {part}, and none was waited for"));
        }
        content(SourceKind::Part(part), stored.as_ref())
    };
    let log = |log| content(SourceKind::Log(log), evidence.logs.get(&log));
    let masked_pin_block = tlv::read_masked("9901**").and_then(|mut list| list.elements.pop());
    Contents {
        authorization: part(Part::Authorization, &evidence.authorization),
        completion: part(Part::Completion, &evidence.completion),
        all_tags: log(Log::AllTags),
        signals: log(Log::Signals),
        sent_trd: evidence
            .trd_as_sent()
            .and_then(MaskedText::tlv)
            .unwrap_or_default(),
        pin_block: masked_pin_block.filter(|_| evidence.has_pin_block == Some(true)),
        trace: evidence.trace(),
    }
}

fn content(kind: SourceKind, stored: Option<&MaskedText>) -> Content {
    match stored.map(MaskedText::tlv) {
        None => Content::Missing,
        Some(Some(list)) => Content::Tlv(list),
        Some(None) => Content::Unknown(format!("the {kind} was not kept")),
    }
}
