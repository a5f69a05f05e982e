//! A probe's part in a payment.
//!
//! An ordinary probe may answer message 1003 at any time, even after its card was read. A probe
//! that traces answers when the card is ready, and hands over the exchanges when message 1101
//! removes the card.

use std::{future::pending, time::Duration};

use tokio::time::timeout;

use super::replies::success;
use crate::{
    card::CardState,
    emv::apdu::{Gap, RawTrace},
    lab::{BenchGuard, Device, Pending},
    model::{Interval, Reason, ReasonCode, Role},
    protocol::{Answer, Mid, Request, StartPayment},
};

/// A terminal may rightly finish without reading the card, and a probe may answer only once it has
/// been read. So a probe gets this long after the POI is done.
const GRACE: Duration = Duration::from_secs(2);

pub struct ProbeRequest {
    device: Device,
    request: Pending,
    reply_limit: Interval,
}

/// What a probe that traces hands over.
pub struct RemovedCard {
    pub trace: RawTrace,
    pub seed: Option<u32>,
    pub state: Option<CardState>,
}

impl ProbeRequest {
    /// Moves the card from the POI's message to the probe, if the payment uses one.
    pub fn send(
        guard: &mut BenchGuard,
        start: &mut StartPayment,
        reply_limit: Interval,
    ) -> Option<Self> {
        let device = guard.probe.clone()?;
        let card = StartPayment {
            vcard_data: start.vcard_data.take(),
            card_state: start.card_state.take(),
            has_software_card: start.has_software_card,
            card_pins: start.card_pins.clone(),
            ..StartPayment::default()
        };
        Some(Self {
            device,
            request: guard.ask_probe(Request::StartPayment(card))?,
            reply_limit,
        })
    }

    pub fn traces(&self) -> bool {
        self.device.features.traces
    }

    pub fn code(&self) -> Option<u32> {
        self.request.status().map(|status| status.code)
    }

    /// Resolves when the POI may be started, or with the reason why it must not be.
    pub async fn ready(&mut self) -> Result<(), Reason> {
        if self.traces() {
            answer_within(self.reply_limit, &mut self.request, Mid::START_PAYMENT).await?;
        } else {
            self.request.sent().await;
        }
        Ok(())
    }

    /// Resolves only if the probe fails.
    pub async fn fault(&mut self) -> Reason {
        match success(&mut self.request, Role::Probe).await {
            Err(fault) => fault,
            Ok(_) if self.device.features.traces => {
                self.device.disconnected().await;
                ReasonCode::Disconnected.because("the probe is gone, and its card with it")
            }
            Ok(_) => pending().await,
        }
    }

    /// Gives the probe a little time to answer after the POI is done. Returns its fault, if it has
    /// one.
    pub async fn late_fault(&mut self) -> Option<Reason> {
        match timeout(GRACE, success(&mut self.request, Role::Probe)).await {
            Ok(Err(fault)) => Some(fault),
            Ok(Ok(_)) | Err(_) => None,
        }
    }

    /// Returns `None` for an ordinary probe, and for one that never had the card ready.
    pub async fn remove_card(&self, guard: &mut BenchGuard) -> Option<Result<RemovedCard, Reason>> {
        if !self.traces() || self.code() != Some(0) {
            return None;
        }
        let mut request = guard.ask_probe(Request::RemoveCard)?;
        let answer = answer_within(self.reply_limit, &mut request, Mid::REMOVE_CARD).await;
        Some(answer.and_then(RemovedCard::of))
    }
}

impl RemovedCard {
    fn of(answer: &Answer) -> Result<Self, Reason> {
        let Some(apdus) = answer.apdus.clone() else {
            let why = "the probe's reply to 1101 (remove card) has no apdus";
            return Err(ReasonCode::ProtocolError.because(why));
        };
        let mut trace = RawTrace::from_iter(apdus);
        if answer.apdus_cut == Some(true) {
            trace.gap = Some(Gap::Cut);
        }
        Ok(Self {
            trace,
            seed: answer.card_seed,
            state: answer.card_state.clone(),
        })
    }
}

async fn answer_within(
    limit: Interval,
    request: &mut Pending,
    mid: Mid,
) -> Result<&Answer, Reason> {
    match timeout(limit.0, success(request, Role::Probe)).await {
        Ok(answer) => answer,
        Err(_) => Err(ReasonCode::Timeout.because(format!(
            "within {limit}, the probe never answered {} ({})",
            mid.0,
            mid.meaning()
        ))),
    }
}
