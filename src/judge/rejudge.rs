//! Judges stored evidence. The evidence is masked and was gathered for other expectations, so some checks cannot be
//! made.

use std::time::Duration;

use super::{
    Judge, NoValue, card, signals,
    source::{SourceKind, TlvSource},
};
use crate::{
    emv::{Log, MaskedExchange, MaskedText, Masker, Masking, apdu::Exchange, tlv},
    model::{Check, CheckResult, Evidence, Expectations, Part, Reason, ReasonCode, Status},
};

/// Checks a stored payment against these expectations. Returns the checks, and why the payment did not finish if it
/// did not. `earlier` holds the checks that were made when the payment ran.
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
    /// Makes a judge that returns stored values without masking them further.
    pub fn of_stored(evidence: &Evidence) -> Self {
        of_evidence(evidence, &[], evidence.fault.clone(), Masking::PinsOnly)
    }
}

fn of_evidence(evidence: &Evidence, earlier: &[Check], fault: Option<Reason>, masking: Masking) -> Judge {
    // A missing part is the terminal's fault only if swittest waited for it. An earlier failed check of that part
    // shows that swittest did.
    let was_waited_for = |part: Part| {
        let has_failed = |check: &Check| matches!(check.result, CheckResult::Failed(_));
        earlier.iter().any(|check| check.field.starts_with(part.name()) && has_failed(check))
    };
    let source = |kind, stored: Option<&MaskedText>| {
        let list = match (&fault, stored.map(MaskedText::tlv), kind) {
            (Some(fault), ..) => Err(NoValue::Unknowable(fault.clone())),
            (None, Some(Some(list)), _) if !list.is_empty() => Ok(list),
            (None, Some(None), _) => Err(NoValue::not_checked(format!("the {kind} was not kept"))),
            (None, None, SourceKind::Part(part)) if !was_waited_for(part) => {
                Err(NoValue::not_checked(format!("there is no {part}, and none was waited for")))
            }
            (None, ..) => Err(kind.no_value("was not reported")),
        };
        TlvSource::new(kind, list)
    };
    let log = |log| source(SourceKind::Log(log), evidence.logs.get(&log));
    let [authorization, completion, all_tags] = [
        source(SourceKind::Part(Part::Authorization), evidence.authorization.as_ref()),
        source(SourceKind::Part(Part::Completion), evidence.completion.as_ref()),
        log(Log::AllTags),
    ];
    let lists = [&authorization, &completion, &all_tags].into_iter().flat_map(|source| &source.list);
    let exchanges = evidence.exchanges.as_deref().map(MaskedExchange::read_all);
    let masker =
        Masker::new(masking, None, lists.chain(exchanges.iter().flatten().flat_map(Exchange::lists)));
    Judge {
        status_code: evidence.status_code,
        duration: Duration::from_millis(evidence.duration_ms),
        own_delay: Duration::from_millis(evidence.own_delay_ms.unwrap_or(0)),
        sent_trd: source(SourceKind::Log(Log::Trd), evidence.sent_trd.as_ref().or(evidence.trd.as_ref())),
        probe_failed: fault.is_some(),
        signals: signals::split(log(Log::Signals)),
        pin_block: match evidence.has_pin_block {
            Some(true) => Ok(tlv::read_masked("9901**").and_then(|mut list| list.elements.pop())),
            Some(false) => Ok(None),
            None => Err(NoValue::not_checked("the evidence does not say whether there was a PIN block")),
        },
        outcome_status: evidence
            .outcome_status
            .ok_or_else(|| NoValue::not_checked("the evidence has no outcome_status")),
        exchanges: card::usable(exchanges, evidence.exchanges_cut, fault.as_ref()),
        agreement: evidence.agreement.clone().unwrap_or_default(),
        issuer: evidence.issuer.clone(),
        masker,
        authorization,
        completion,
        all_tags,
        fault,
    }
}
