//! Detects a terminal that tells Switcloud one decision while its kernel reports another.

use crate::{
    emv::{
        RawReport,
        outcome::{APPROVED, DECLINED, NOT_APPLICABLE, ONLINE_REQUEST, OutcomeStatus, STATUS},
    },
    model::{Reason, ReasonCode},
};

/// Returns why the payment cannot pass, if exactly one of the two decisions is an approval.
pub fn find(report: &RawReport) -> Option<Reason> {
    use OutcomeStatus::Approved;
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
        // After an online request the issuer decides, so any final status of the kernel may go with
        // an approval.
        _ => stated == Approved && statuses.iter().all(|status| status != ONLINE_REQUEST),
    };
    contradicts.then(|| {
        ReasonCode::Contradiction.because(format!(
            "the terminal wrote the outcome_status {stated}, but its last outcome parameter set says {last}"
        ))
    })
}
