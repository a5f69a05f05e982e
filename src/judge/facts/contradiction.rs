//! Detects a terminal that gives two decisions for one payment.

use crate::{
    emv::{
        RawReport,
        outcome::{APPROVED, DECLINED, NOT_APPLICABLE, ONLINE_REQUEST, OutcomeStatus, STATUS},
    },
    model::{Reason, ReasonCode},
};

/// Returns why the payment cannot pass, if the terminal changed its decision, or if it tells
/// Switcloud one thing while its kernel reports another. `may_go_on` says that the terminal might
/// yet have written further outcomes.
pub fn find(report: &RawReport, may_go_on: bool) -> Option<Reason> {
    use OutcomeStatus::Approved;
    if let Some(change) = &report.changed_decision {
        return Some(ReasonCode::Contradiction.because(change));
    }
    let stated = report.outcome_status.filter(|stated| stated.is_final())?;
    let statuses: Vec<_> = report
        .outcomes()
        .iter()
        .filter_map(|outcome| STATUS.read(outcome))
        .collect();
    let last = statuses.last()?;
    let contradicts = match last.as_str() {
        APPROVED => stated != Approved,
        DECLINED => stated == Approved,
        NOT_APPLICABLE => false,
        _ if may_go_on => false,
        // After an online request the issuer decides, so any final status of the kernel may go with
        // an approval.
        _ => stated == Approved && statuses.iter().all(|status| status != ONLINE_REQUEST),
    };
    if !contradicts {
        return None;
    }
    Some(ReasonCode::Contradiction.because(format!(
        "the terminal wrote the outcome_status {stated}, \
         but its last outcome parameter set says {last}"
    )))
}
