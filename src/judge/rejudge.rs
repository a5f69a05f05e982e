//! Judging stored evidence. It is masked, and was gathered for other expectations, so some checks cannot be made.

use std::time::Duration;

use super::{
    Judge, NoValue, signals,
    source::{Kind, Source},
};
use crate::{
    emv::{Kept, Log, Masker, Masking, tlv},
    model::{Check, CheckResult, Evidence, Expectations, Part, Reason, ReasonCode, Status},
};

/// The checks that these expectations make of a stored payment, and what kept it from its end.
/// `earlier` are the checks that were made of it at the time.
pub fn rejudge(
    evidence: &Evidence,
    earlier: &[Check],
    expectations: &Expectations,
) -> (Vec<Check>, Option<Reason>) {
    let unexpected = evidence.status_code.filter(|code| *code != 0 && expectations.status_code.is_none());
    let error = |code| {
        ReasonCode::DeviceError.because(format!("the POI answered with {}", Status { code, message: None }))
    };
    let fault = evidence.fault.clone().or(unexpected.map(error));
    (of_evidence(evidence, earlier, fault.clone(), Masking::Full).check_all(expectations), fault)
}

impl Judge {
    /// A judge that shows stored values just as they are stored.
    pub fn of_stored(evidence: &Evidence) -> Self {
        of_evidence(evidence, &[], evidence.fault.clone(), Masking::PinsOnly)
    }
}

fn of_evidence(evidence: &Evidence, earlier: &[Check], fault: Option<Reason>, masking: Masking) -> Judge {
    // The terminal had to write a part only if it was waited for, and a failed check of it shows that it was.
    let was_waited_for = |part: Part| {
        let has_failed = |check: &Check| matches!(check.result, CheckResult::Failed(_));
        earlier.iter().any(|check| check.field.starts_with(part.name()) && has_failed(check))
    };
    let source = |kind, kept: Option<&Kept>| {
        let list = match (&fault, kept.map(Kept::tlv), kind) {
            (Some(fault), ..) => Err(NoValue::Unknowable(fault.clone())),
            (None, Some(Some(list)), _) if !list.is_empty() => Ok(list),
            (None, Some(None), _) => Err(NoValue::not_checked(format!("the {kind} was not kept"))),
            (None, None, Kind::Part(part)) if !was_waited_for(part) => {
                Err(NoValue::not_checked(format!("there is no {part}, and none was waited for")))
            }
            (None, ..) => Err(kind.gap("was not reported")),
        };
        Source { kind, list }
    };
    let log = |log| source(Kind::Log(log), evidence.logs.get(&log));
    let [authorization, completion, all_tags] = [
        source(Kind::Part(Part::Authorization), evidence.authorization.as_ref()),
        source(Kind::Part(Part::Completion), evidence.completion.as_ref()),
        log(Log::AllTags),
    ];
    let lists = [&authorization, &completion, &all_tags].into_iter().flat_map(|source| &source.list);
    Judge {
        status_code: evidence.status_code,
        duration: Duration::from_millis(evidence.duration_ms),
        own_delay: Duration::ZERO,
        probe_failed: fault.is_some(),
        signals: signals::split(log(Log::Signals)),
        pin_block: match evidence.has_pin_block {
            Some(true) => Ok(tlv::read_masked("9901**").and_then(|mut list| list.elements.pop())),
            Some(false) => Ok(None),
            None => Err(NoValue::not_checked("the evidence does not say whether there was a PIN block")),
        },
        masker: Masker::new(masking, None, lists),
        authorization,
        completion,
        all_tags,
        fault,
    }
}
