//! A payment that we created, in either backend.

use super::{
    embedded::{self, OutcomeStatus},
    remote,
};
use crate::{
    emv::{Hex, RawReport, outcome, tlv},
    model::{PaymentId, PaymentState, Reason},
};

pub enum Payment {
    Embedded(embedded::Payment),
    Remote(Box<remote::Payment>),
}

/// What to wait for.
#[derive(Clone, Copy)]
pub enum Stage {
    /// The POI has written its last word.
    Complete,
    /// There is a completion, or there will be none.
    Completion,
}

impl Stage {
    /// Some terminals never mark an offline payment COMPLETED, so an outcome that needs no issuer counts too.
    pub(super) fn is_reached(self, state: PaymentState, stated: OutcomeStatus, report: &RawReport) -> bool {
        let needs_issuer = |authorization: &str| {
            let bytes: Hex = authorization.parse().unwrap_or_default();
            let status = outcome::status(&tlv::parse(&bytes).unwrap_or_default());
            status.map_or(stated == OutcomeStatus::OnlineRequest, |status| status == outcome::ONLINE_REQUEST)
        };
        state == PaymentState::Completed
            || match self {
                Self::Complete => report.authorization.as_deref().is_some_and(|text| !needs_issuer(text)),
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

    /// Why a write of the POI's was refused, where we can know.
    pub fn refusal(&self) -> Option<String> {
        if let Self::Embedded(payment) = self { payment.refusal() } else { None }
    }

    /// What the POI has written so far.
    pub async fn snapshot(&mut self) -> Result<(PaymentState, RawReport), Reason> {
        match self {
            Self::Embedded(payment) => Ok(payment.snapshot()),
            Self::Remote(payment) => Box::pin(payment.snapshot()).await,
        }
    }
}
