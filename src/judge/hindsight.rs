//! Judging stored evidence. It is masked, and was gathered for other expectations, so some checks cannot be made.

use std::{collections::HashSet, time::Duration};

use super::Observed;
use crate::{
    emv::{Decoded, Kept, Log, Masking, RawReport, Tag, outcome::Structure},
    model::{Check, CheckResult, Evidence, Expectations, Part, Reason, ReasonCode, Status},
};

/// The checks that these expectations make of a stored payment, and what kept it from its end.
/// `earlier` are the checks that were made of it at the time.
pub fn rejudge(
    evidence: &Evidence,
    earlier: &[Check],
    expectations: &Expectations,
    masking: Masking,
) -> (Vec<Check>, Option<Reason>) {
    let unexpected = evidence.status_code.filter(|code| *code != 0 && expectations.status_code.is_none());
    let error = |code| {
        ReasonCode::DeviceError.because(format!("the POI answered with {}", Status { code, message: None }))
    };
    let fault = evidence.fault.clone().or(unexpected.map(error));

    let mut masked = HashSet::new();
    let mut revive = |kept: &Kept| revive(kept, &mut masked);
    let logs = evidence.logs.iter().filter(|(log, _)| matches!(log, Log::AllTags | Log::Signals));
    let report = RawReport {
        logs: logs.filter_map(|(log, kept)| Some((*log, revive(kept)?))).collect(),
        authorization: evidence.authorization.as_ref().and_then(&mut revive),
        completion: evidence.completion.as_ref().and_then(&mut revive),
        ..RawReport::default()
    };
    // The terminal owed a part only if it was waited for, and a failed check of it shows that it was.
    let parts = [
        (Part::Authorization, &evidence.authorization, &report.authorization),
        (Part::Completion, &evidence.completion, &report.completion),
    ];
    let unknown = parts.map(|(part, kept, revived)| {
        let has_failed = |check: &Check| is_of(check, part) && matches!(check.result, CheckResult::Failed(_));
        match (kept, revived) {
            (Some(_), None) => Some((part, format!("the {part} was not kept"))),
            (None, _) if !earlier.iter().any(has_failed) => {
                Some((part, format!("there is no {part}, and none was waited for")))
            }
            _ => None,
        }
    });

    let observed = Observed {
        status_code: evidence.status_code,
        duration: Duration::from_millis(evidence.duration_ms),
        report,
        probe_failed: fault.is_some(),
        fault,
        ..Observed::default()
    };
    let mut checks = observed.judge(expectations, masking);
    let masked_tag =
        |check: &Check| check.field.rsplit_once(".tags.")?.1.parse().ok().filter(|tag| masked.contains(tag));
    let is_of_signal = |check: &Check| check.field.contains(".intermediate_signals.");
    // Which signal fits depends on all that the entries ask.
    let in_signals = checks.iter().filter(|check| is_of_signal(check)).find_map(masked_tag);
    for check in checks.iter_mut().filter(|check| check.doubt().is_none()) {
        let hidden = masked_tag(check).or(in_signals.filter(|_| is_of_signal(check)));
        let missing =
            unknown.iter().flatten().find(|(part, _)| is_of(check, *part)).map(|(_, why)| why.clone());
        if let Some(why) = missing.or(hidden.map(|tag| format!("tag {tag} is masked in the evidence"))) {
            (check.actual, check.differences) = (None, Vec::new());
            check.result = CheckResult::Unchecked(ReasonCode::NotChecked.because(why));
        }
    }
    (checks, observed.fault)
}

fn is_of(check: &Check, part: Part) -> bool {
    check.field.starts_with(part.name())
}

/// The text to judge, with zeros for what was masked; those tags go to `masked`. `None` if it cannot be trusted.
fn revive(kept: &Kept, masked: &mut HashSet<Tag>) -> Option<String> {
    let text = kept.text()?;
    if text.contains('*') {
        let list = Decoded::of_kept(kept)?;
        let elements = Decoded::walk(&list);
        let stars = |text: &str| text.matches('*').count();
        let in_values: usize = elements
            .iter()
            .filter(|element| element.children.is_none())
            .map(|element| stars(&element.value))
            .sum();
        let tags: Vec<_> = elements
            .iter()
            .filter(|element| element.value.contains('*'))
            .map(|element| element.tag)
            .collect();
        // A PIN block is masked wherever its digits are, which may be in a tag, a length or an outcome.
        if in_values != stars(text) || tags.iter().any(|tag| Structure::of(*tag).is_some()) {
            return None;
        }
        masked.extend(tags);
    }
    Some(text.replace('*', "0"))
}
