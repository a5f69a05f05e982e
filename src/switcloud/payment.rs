//! A payment that swittest created, in either the embedded or a remote Switcloud.

use std::time::Duration;

use super::{
    embedded::EmbeddedPayment,
    progress::{Snapshot, Stage},
    remote::RemotePayment,
};
use crate::model::{PaymentId, Reason};

pub enum Payment {
    Embedded(EmbeddedPayment),
    Remote(Box<RemotePayment>),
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

    /// Reads the payment once more and returns whether it is complete. Used after the POI has
    /// disconnected.
    pub async fn is_complete(&mut self) -> Result<bool, Reason> {
        if let Self::Remote(payment) = self {
            Box::pin(payment.refresh()).await?;
        }
        Ok(self.what_is_missing()?.is_none())
    }

    /// Describes how far the POI got, or returns `None` if it completed the payment. Fails if
    /// Switcloud was too slow to tell.
    pub fn what_is_missing(&self) -> Result<Option<String>, Reason> {
        match self {
            Self::Embedded(payment) => Ok(payment.what_is_missing()),
            Self::Remote(payment) => payment.what_is_missing(),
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
