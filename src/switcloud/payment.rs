//! A payment that swittest created, in either the embedded or a remote Switcloud.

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
    Embedded(embedded::EmbeddedPayment),
    Remote(Box<remote::RemotePayment>),
}

/// What a POI has written so far.
pub struct Snapshot {
    pub state: PaymentState,
    pub report: RawReport,
    /// The reason for the most recent refused write. Only the embedded Switcloud reports refusals.
    pub refusal: Option<String>,
    /// The reason for a refused write to the payment, if no later write has replaced what it would have set.
    pub unreplaced_refusal: Option<String>,
}

/// A point in a payment that the engine can wait for. A COMPLETED payment has reached every stage.
#[derive(Clone, Copy)]
pub enum Stage {
    /// The POI has written an outcome that needs no issuer. This is enough because some POIs never mark an
    /// offline payment COMPLETED.
    Complete,
    /// The latest outcome does not ask for the transaction to be started again.
    PastRestart,
    /// The POI has written the `completion` field.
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

    /// Waits until the payment has reached `stage`.
    pub async fn reach(&mut self, stage: Stage) -> Result<(), Reason> {
        match self {
            Self::Embedded(payment) => payment.reach(stage).await,
            Self::Remote(payment) => Box::pin(payment.reach(stage)).await?,
        }
        Ok(())
    }

    /// Reads the payment once more and returns whether it is complete. Used after the POI has disconnected.
    pub async fn is_complete(&mut self) -> Result<bool, Reason> {
        if let Self::Remote(payment) = self {
            Box::pin(payment.refresh()).await?;
        }
        Ok(self.shortfall()?.is_none())
    }

    /// Describes how far the POI got, or returns `None` if it completed the payment. Fails if Switcloud was
    /// too slow to tell.
    pub fn shortfall(&self) -> Result<Option<String>, Reason> {
        match self {
            Self::Embedded(payment) => Ok(payment.shortfall()),
            Self::Remote(payment) => payment.shortfall(),
        }
    }

    /// Answers from the last state that was read, without calling Switcloud.
    pub fn has_reached(&self, stage: Stage) -> bool {
        match self {
            Self::Embedded(payment) => payment.has_reached(stage),
            Self::Remote(payment) => payment.has_reached(stage),
        }
    }

    /// The longest time that polling may have taken to notice the POI's latest write.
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
