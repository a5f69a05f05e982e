//! A payment that we created, in either backend.

use std::time::Duration;

use super::{embedded, remote};
use crate::{
    emv::{
        RawReport,
        outcome::{self, ONLINE_REQUEST, OutcomeStatus, STATUS},
        outcomes_in,
    },
    model::{PaymentId, PaymentState, Reason},
};

pub enum Payment {
    Embedded(embedded::Payment),
    Remote(Box<remote::Payment>),
}

/// What a POI has written so far.
pub struct Snapshot {
    pub state: PaymentState,
    pub report: RawReport,
    /// Why the latest write that was refused was. Only the embedded Switcloud can tell.
    pub refusal: Option<String>,
    /// Why a write to the payment was refused that no later write has replaced.
    pub unreplaced_refusal: Option<String>,
}

/// What to wait for. A payment whose state is COMPLETED has reached every stage.
#[derive(Clone, Copy)]
pub enum Stage {
    /// The POI has written an outcome that needs no issuer. Some never mark an offline payment COMPLETED.
    Complete,
    /// The latest outcome does not ask for the transaction to be started again.
    PastRestart,
    /// There is a completion.
    Completion,
}

impl Stage {
    pub(super) fn is_reached(self, state: PaymentState, report: &RawReport) -> bool {
        let needs_issuer = || match outcomes_in(report.authorization.as_deref()).first() {
            Some(outcome) => STATUS.read(outcome).is_some_and(|status| status == ONLINE_REQUEST),
            None => report.outcome_status == Some(OutcomeStatus::OnlineRequest),
        };
        let asks_for_restart = || match report.outcomes().last() {
            Some(outcome) => outcome::asks_for_restart(outcome),
            None => {
                matches!(report.outcome_status, Some(OutcomeStatus::TryAgain | OutcomeStatus::SelectNext))
            }
        };
        state == PaymentState::Completed
            || match self {
                Self::Complete => report.authorization.is_some() && !needs_issuer(),
                Self::PastRestart => !asks_for_restart(),
                Self::Completion => report.completion.is_some(),
            }
    }
}

impl Payment {
    pub fn id(&self) -> PaymentId {
        match self {
            Self::Embedded(payment) => payment.id(),
            Self::Remote(payment) => payment.id(),
        }
    }

    pub async fn reach(&mut self, stage: Stage) -> Result<(), Reason> {
        match self {
            Self::Embedded(payment) => payment.reach(stage).await,
            Self::Remote(payment) => Box::pin(payment.reach(stage)).await?,
        }
        Ok(())
    }

    /// Looks once more, for a POI that has gone.
    pub async fn is_complete(&mut self) -> Result<bool, Reason> {
        if let Self::Remote(payment) = self {
            Box::pin(payment.refresh()).await?;
        }
        Ok(self.shortfall()?.is_none())
    }

    /// How far the POI got, if it did not get to the end. An error if the backend has kept us from knowing.
    pub fn shortfall(&self) -> Result<Option<String>, Reason> {
        match self {
            Self::Embedded(payment) => Ok(payment.shortfall()),
            Self::Remote(payment) => payment.shortfall(),
        }
    }

    /// Goes by what was last seen of the payment.
    pub fn has_reached(&self, stage: Stage) -> bool {
        match self {
            Self::Embedded(payment) => payment.has_reached(stage),
            Self::Remote(payment) => payment.has_reached(stage),
        }
    }

    /// How long the POI's latest write may have been there before we saw it.
    pub fn polling_delay(&self) -> Duration {
        match self {
            Self::Embedded(_) => Duration::ZERO,
            Self::Remote(payment) => payment.polling_delay,
        }
    }

    pub async fn snapshot(&mut self) -> Result<Snapshot, Reason> {
        match self {
            Self::Embedded(payment) => Ok(payment.snapshot()),
            Self::Remote(payment) => Box::pin(payment.snapshot()).await,
        }
    }
}
