//! The probe that plays software cards: it takes a card from the daemon, lets a terminal read it, and hands back the
//! exchanges.

mod inserted;
mod reader;

use std::sync::Arc;

use inserted::InsertedCard;
pub use reader::Reader;

use crate::{
    card::{self, SoftwareCard},
    device::{FORMAT_ERROR, RUNTIME_ERROR, Reaction, Responder, error},
    document::KeyPath,
    model::{Card, Status, TestCard},
    protocol::{Answer, StartPayment, TRACE_FEATURE},
};

pub struct Probe {
    reader: Reader,
    card: Option<Arc<InsertedCard>>,
}

impl Probe {
    pub fn new(reader: Reader) -> Self {
        Self { reader, card: None }
    }

    async fn insert(&mut self, request: StartPayment) -> Result<(), Status> {
        self.remove_card();
        let card = read_card(&request.vcard_data.unwrap_or_default())
            .and_then(|card| SoftwareCard::new(&card, request.card_state, fastrand::u64(..)))
            .map_err(|why| error(FORMAT_ERROR, why))?;
        let card = self.card.insert(Arc::new(InsertedCard::new(card)));
        self.reader.insert(card.clone()).await.map_err(|why| error(RUNTIME_ERROR, why))
    }
}

impl Responder for Probe {
    const FEATURES: &[&str] = &[TRACE_FEATURE];

    async fn start_payment(&mut self, request: StartPayment) -> Reaction {
        self.insert(request).await.into()
    }

    fn remove_card(&mut self) -> Reaction {
        let removed =
            self.card.take().ok_or_else(|| "there is no card".to_owned()).and_then(|card| card.remove());
        match removed {
            Ok((trace, state)) => Reaction::Reply(Box::new(Answer {
                apdus_cut: trace.is_cut.then_some(true),
                apdus: Some(trace.into_exchanges()),
                card_state: Some(state),
                ..Answer::default()
            })),
            Err(why) => Err(error(RUNTIME_ERROR, why)).into(),
        }
    }
}

/// Reads a card in JSON, or a shipped card's name. It may be a test's `vcard`, which nothing has checked, and which an
/// error must not repeat.
fn read_card(text: &str) -> Result<Card, String> {
    let given = serde_json::from_str::<TestCard>(text).map_or_else(|_| Card::named(text), |card| *card.0);
    let card = card::complete(&given)
        .ok_or("this probe plays only software cards: give the test a `card`, and no `vcard`")?;
    let first_mistake = card::check_own_keys(&card, KeyPath::ROOT).into_iter().next();
    match first_mistake.or_else(|| card::check_whole(&card, KeyPath::ROOT).err()) {
        Some(violation) => Err(violation.message),
        None => Ok(card),
    }
}
