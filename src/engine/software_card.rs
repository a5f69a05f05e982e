//! What the engine keeps of a software card between its payments, and what it must mask.

use crate::{
    card::CardState,
    emv::{Hex, tlv},
    model::{AttemptId, Card},
};

/// What each card of the latest attempt remembers. Cards that differ in any way are different cards.
#[derive(Default)]
pub struct CardStates(Vec<(AttemptId, Card, CardState)>);

impl CardStates {
    pub fn get(&self, attempt: AttemptId, card: &Card) -> Option<CardState> {
        self.0.iter().find(|(of, known, _)| (*of, known) == (attempt, card)).map(|(.., state)| state.clone())
    }

    pub fn set(&mut self, attempt: AttemptId, card: Card, state: CardState) {
        self.0.retain(|(of, known, _)| *of == attempt && *known != card);
        self.0.push((attempt, card, state));
    }
}

/// Returns a card's tags as TLV in hex, so that its PAN is masked even if the exchanges do not show it.
pub fn tags_to_mask(card: &Card) -> String {
    let applications = card.each_application();
    Hex(tlv::encode(applications.iter().flat_map(|one| &one.tags).map(|(tag, value)| (*tag, &*value.0))))
        .to_string()
}
