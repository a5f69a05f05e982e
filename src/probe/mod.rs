//! The probe that plays software cards: it takes a card from the daemon, lets a terminal read it,
//! and hands back the exchanges.

mod inserted;
mod link;
mod pauses;
mod reader;
mod recent_cards;
mod relay;

use std::{sync::Arc, time::Duration};

use inserted::InsertedCard;
use pauses::PauseWatch;
pub use reader::Reader;
use recent_cards::RecentCards;
pub use relay::RelayAddress;

use crate::{
    card::SoftwareCard,
    device::{FORMAT_ERROR, RUNTIME_ERROR, Reaction, Responder, error},
    model::{Interval, Status},
    protocol::{Answer, DeviceFeatures, StartPayment},
};

/// Well above the delays of a busy machine, and below the time that a contact terminal waits for a
/// card by default.
pub const DEFAULT_MAX_PAUSE: Interval = Interval(Duration::from_millis(500));

pub struct Probe {
    reader: Reader,
    cards: RecentCards,
    pauses: PauseWatch,
    payment: Option<ProbePayment>,
}

struct ProbePayment {
    card: Arc<InsertedCard>,
    seed: u32,
}

impl Probe {
    /// If the probe does not run for longer than `longest_pause`, a payment says nothing about the
    /// terminal.
    pub fn new(reader: Reader, longest_pause: Duration) -> Self {
        Self {
            reader,
            cards: RecentCards::new(),
            pauses: PauseWatch::new(longest_pause),
            payment: None,
        }
    }

    async fn insert(&mut self, request: StartPayment) -> Result<(), Status> {
        self.remove_card();
        let text = request.vcard_data.unwrap_or_default();
        let signed = self
            .cards
            .signed(text)
            .map_err(|why| error(FORMAT_ERROR, why))?;
        let seed = signed.card.seed().unwrap_or_else(|| fastrand::u32(..));
        let card = SoftwareCard::new(signed, request.card_state, seed);
        let card = Arc::new(InsertedCard::new(card));
        self.pauses.restart();
        self.payment = Some(ProbePayment {
            card: card.clone(),
            seed,
        });
        self.reader
            .insert(card)
            .await
            .map_err(|why| error(RUNTIME_ERROR, why))
    }

    fn end_payment(&mut self) -> Result<Answer, String> {
        let payment = self.payment.take().ok_or("there is no card")?;
        let was_reachable = self.reader.remove();
        let (trace, state) = payment.card.remove()?;
        was_reachable?;
        if let Some(pause) = self.pauses.excessive_pause() {
            return Err(format!(
                "the probe did not run for {} ms, with the card in the reader",
                pause.as_millis()
            ));
        }
        Ok(Answer {
            apdus_cut: trace.gap.is_some().then_some(true),
            apdus: Some(trace.into_exchanges()),
            card_state: Some(state),
            card_seed: Some(payment.seed),
            ..Answer::default()
        })
    }
}

impl Responder for Probe {
    fn features(&self) -> DeviceFeatures {
        DeviceFeatures {
            traces: true,
            uses_relay: self.reader.is_relay(),
            ..DeviceFeatures::default()
        }
    }

    async fn start_payment(&mut self, request: StartPayment) -> Reaction {
        self.insert(request).await.into()
    }

    fn remove_card(&mut self) -> Reaction {
        match self.end_payment() {
            Ok(answer) => Reaction::Reply(Box::new(answer)),
            Err(why) => Err(error(RUNTIME_ERROR, why)).into(),
        }
    }
}
