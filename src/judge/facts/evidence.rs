//! Turns the observations of a payment into the masked evidence that is stored.

use std::{collections::BTreeMap, time::Duration};

use super::{
    arqc, faults, host,
    observed::Observed,
    parsed::{ParsedReport, ReportedTlv},
};
use crate::{
    emv::{Masker, apdu::Gap, outcome::OutcomeStatus},
    model::{Evidence, Part},
};

pub fn of(observed: &Observed, parsed: &ParsedReport<'_>, masker: &Masker) -> Evidence {
    let host_fault = host::fault(observed, parsed).filter(|_| observed.faults.probe.is_none());
    let breaking_fault = host_fault.clone().or_else(|| faults::rank(observed));
    let probe_failed = observed.faults.probe.is_some()
        || host_fault.is_some()
        || (observed.is_probe_silent && breaking_fault.is_some());
    let (fault, broken_off) = match faults::contradiction(observed, breaking_fault.is_some()) {
        Some(contradiction) => (Some(contradiction), breaking_fault),
        None => (breaking_fault, None),
    };

    let mask = |reported: &ReportedTlv<'_>| reported.mask(masker);
    let is_trd_rewritten = parsed
        .trd
        .as_ref()
        .is_some_and(|trd| trd.bytes() != Some(&observed.sent_trd));
    let mut logs = BTreeMap::new();
    for (&log, text) in &observed.report.logs {
        logs.insert(log, parsed.mask_log(log, text, masker));
    }

    let trace = parsed.trace.as_ref();
    let gap = trace.and_then(|trace| trace.gap);
    let mut applied_rules = observed.earlier_rules.clone();
    if let Some(trace) = trace {
        applied_rules.extend(trace.exchanges().flat_map(|exchange| &exchange.rules));
    }
    let request = observed.online_request.as_ref();

    Evidence {
        revision: Evidence::REVISION,
        status_code: observed.reply.as_ref().map(|reply| reply.code),
        duration_ms: millis(observed.duration),
        own_delay_ms: Some(millis(observed.own_delay)).filter(|delay| *delay > 0),
        state: observed.state,
        outcome_status: outcome_status(observed),
        trd: parsed.trd.as_ref().map(mask),
        sent_trd: is_trd_rewritten.then(|| masker.mask_tlv(&observed.sent_trd, &parsed.sent_trd)),
        authorization: parsed.authorization.as_ref().map(mask),
        completion: parsed.completion.as_ref().map(mask),
        has_pin_block: observed.state.map(|_| observed.report.pin_block.is_some()),
        logs,
        exchanges: trace.map(|trace| masker.mask_trace(trace)),
        exchanges_source: trace.map(|trace| trace.source),
        exchanges_cut: gap == Some(Gap::Cut),
        exchanges_unread_line: match gap {
            Some(Gap::UnreadLine(line)) => Some(line),
            _ => None,
        },
        applied_rules,
        card: None,
        card_seed: observed.card_seed,
        agreement: None,
        left_out: Vec::new(),
        issuer: observed
            .has_issuer
            .then(|| arqc::evidence(request, trace, masker)),
        outside: observed.outside,
        has_own_clock: observed.has_own_clock,
        reversal: observed.reversal,
        probe_failed,
        broken_off,
        refusal: observed.refusal.clone(),
        out_of_date: match &observed.unreplaced_refusal {
            Some(refusal) => refusal.fields.clone(),
            None => Default::default(),
        },
        notes: notes(observed, parsed, fault.is_some()),
        fault,
    }
}

/// Returns `None` if it is not known what the terminal wrote.
fn outcome_status(observed: &Observed) -> Option<OutcomeStatus> {
    observed.state?;
    match observed.report.outcome_status {
        None if observed.refusal.is_none() => Some(OutcomeStatus::Undefined),
        status => status,
    }
}

/// Returns what else is unusual. A fault's own message already tells how the devices answered.
fn notes(observed: &Observed, parsed: &ParsedReport<'_>, has_fault: bool) -> Vec<String> {
    let mut notes = Vec::new();
    if !has_fault {
        if let Some(error) = observed.reply.as_ref().and_then(faults::device_error) {
            notes.push(error.message);
        }
        if observed.is_probe_silent {
            notes.push("the probe never answered, so its card may not have been read".to_owned());
        }
    }
    if let Some(error) = &parsed.log_error {
        notes.push(format!("the apdus log is not read as exchanges: {error}"));
    }
    if let Some(gap @ Gap::UnreadLine(_)) = parsed.trace.as_ref().and_then(|trace| trace.gap) {
        notes.push(format!("the trace of the card {gap}"));
    }
    notes.extend(observed.refusal.clone());
    for (part, reported) in [
        (Part::Authorization, &parsed.authorization),
        (Part::Completion, &parsed.completion),
    ] {
        if let Some(list) = reported.as_ref().and_then(ReportedTlv::list)
            && let Some(error) = list.error()
        {
            notes.push(format!("the {part} cannot be read to its end: {error}"));
        }
    }
    notes
}

fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}
