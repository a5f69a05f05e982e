//! The probe that plays software cards: it takes a card from the daemon, lets a terminal read it,
//! and hands back the exchanges.

mod inserted;
mod pauses;
mod reader;

use std::{sync::Arc, time::Duration};

use inserted::InsertedCard;
use pauses::PauseWatch;
pub use reader::Reader;

use crate::{
    card::{self, SoftwareCard},
    device::{FORMAT_ERROR, RUNTIME_ERROR, Reaction, Responder, error},
    document::KeyPath,
    model::{Card, Interval, Status, TestCard},
    protocol::{Answer, StartPayment, TRACE_FEATURE},
};

/// Well above the delays of a busy machine, and below the time that a contact terminal waits for a
/// card by default.
pub const DEFAULT_MAX_PAUSE: Interval = Interval(Duration::from_millis(500));

pub struct Probe {
    reader: Reader,
    /// If the probe does not run for longer than this, the payment says nothing about the terminal.
    longest_pause: Duration,
    payment: Option<ProbePayment>,
}

struct ProbePayment {
    card: Arc<InsertedCard>,
    seed: u32,
    pauses: PauseWatch,
}

impl ProbePayment {
    fn end(self, longest_pause: Duration) -> Result<Answer, String> {
        let (trace, state) = self.card.remove()?;
        let pause = self.pauses.longest_pause();
        if pause > longest_pause {
            return Err(format!(
                "the probe did not run for {} ms, with the card in the reader",
                pause.as_millis()
            ));
        }
        Ok(Answer {
            apdus_cut: trace.gap.is_some().then_some(true),
            apdus: Some(trace.into_exchanges()),
            card_state: Some(state),
            card_seed: Some(self.seed),
            ..Answer::default()
        })
    }
}

impl Probe {
    pub fn new(reader: Reader, longest_pause: Duration) -> Self {
        Self {
            reader,
            longest_pause,
            payment: None,
        }
    }

    async fn insert(&mut self, request: StartPayment) -> Result<(), Status> {
        self.remove_card();
        let unplayable = |why| error(FORMAT_ERROR, why);
        let card = read_card(&request.vcard_data.unwrap_or_default()).map_err(unplayable)?;
        let seed = card.seed.unwrap_or_else(|| fastrand::u32(..));
        let card = SoftwareCard::new(&card, request.card_state, seed).map_err(unplayable)?;
        let card = Arc::new(InsertedCard::new(card));
        self.payment = Some(ProbePayment {
            card: card.clone(),
            seed,
            pauses: PauseWatch::start(),
        });
        self.reader
            .insert(card)
            .await
            .map_err(|why| error(RUNTIME_ERROR, why))
    }
}

impl Responder for Probe {
    const FEATURES: &[&str] = &[TRACE_FEATURE];

    async fn start_payment(&mut self, request: StartPayment) -> Reaction {
        self.insert(request).await.into()
    }

    fn remove_card(&mut self) -> Reaction {
        let payment = self
            .payment
            .take()
            .ok_or_else(|| "there is no card".to_owned());
        match payment.and_then(|payment| payment.end(self.longest_pause)) {
            Ok(answer) => Reaction::Reply(Box::new(answer)),
            Err(why) => Err(error(RUNTIME_ERROR, why)).into(),
        }
    }
}

/// Reads a card in JSON, or a shipped card's name. It may be a test's `vcard`, which nothing has
/// checked, and which an error must not repeat.
fn read_card(text: &str) -> Result<Card, String> {
    let given =
        serde_json::from_str::<TestCard>(text).map_or_else(|_| Card::named(text), |card| *card.0);
    let card = card::complete(&given)
        .ok_or("this probe plays only software cards: give the test a `card`, and no `vcard`")?;
    let first_mistake = card::check_own_keys(&card, KeyPath::ROOT)
        .into_iter()
        .next();
    match first_mistake.or_else(|| card::check_whole(&card, KeyPath::ROOT).err()) {
        Some(violation) => Err(violation.message),
        None => Ok(card),
    }
}
