//! How far a POI has got with a payment, in terms that both kinds of Switcloud share.

use crate::{
    emv::{
        RawReport, UnreplacedRefusal,
        outcome::{self, ONLINE_REQUEST, OutcomeStatus, STATUS},
        outcomes_in,
    },
    issuer::Authorization,
    model::PaymentState,
};

/// What a POI has written so far.
pub struct Snapshot {
    pub state: PaymentState,
    pub report: RawReport,
    /// The reason for the most recent refused write. Only the embedded Switcloud reports refusals.
    pub refusal: Option<String>,
    pub unreplaced_refusal: Option<UnreplacedRefusal>,
    /// The latest request to the issuer. Only the embedded Switcloud has an issuer.
    pub online_request: Option<Authorization>,
}

/// A point in a payment that the engine can wait for. A COMPLETED payment has reached every stage.
#[derive(Clone, Copy)]
pub enum Stage {
    /// The POI has written an outcome that needs no issuer. This is enough because some POIs never
    /// mark an offline payment COMPLETED.
    FinalOutcomeWritten,
    /// The latest outcome does not ask for the transaction to be started again.
    PastRestart,
    /// The POI has written the `completion` field. A payment can be [`Self::Complete`] without it.
    CompletionWritten,
}

impl Stage {
    pub(super) fn is_reached(self, state: PaymentState, report: &RawReport) -> bool {
        if state == PaymentState::Completed {
            return true;
        }
        match self {
            Self::FinalOutcomeWritten => report.authorization.is_some() && !needs_issuer(report),
            Self::PastRestart => !asks_for_restart(report),
            Self::CompletionWritten => report.completion.is_some(),
        }
    }
}

fn asks_for_restart(report: &RawReport) -> bool {
    match report.outcomes().last() {
        Some(outcome) => outcome::asks_for_restart(outcome),
        None => report
            .outcome_status
            .is_some_and(OutcomeStatus::asks_for_restart),
    }
}

/// Whether the outcome of the authorization is ONLINE REQUEST.
pub(super) fn needs_issuer(report: &RawReport) -> bool {
    match outcomes_in(report.authorization.as_deref()).first() {
        Some(outcome) => STATUS
            .read(outcome)
            .is_some_and(|status| status == ONLINE_REQUEST),
        None => report.outcome_status == Some(OutcomeStatus::OnlineRequest),
    }
}
