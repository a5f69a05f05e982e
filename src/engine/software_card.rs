//! What the engine keeps of a software card between its payments.

use std::collections::BTreeSet;

use crate::{
    card::CardState,
    model::{AttemptId, Card},
};

/// What a card's payments so far have left behind.
#[derive(Clone, Default)]
pub struct CardHistory {
    pub state: Option<CardState>,
    pub applied_rules: BTreeSet<u32>,
}

/// The history of each card of the latest attempt. Cards that differ in any way are different
/// cards.
#[derive(Default)]
pub struct CardHistories(Vec<(AttemptId, Card, CardHistory)>);

impl CardHistories {
    pub fn get(&self, attempt: AttemptId, card: &Card) -> CardHistory {
        let found = self
            .0
            .iter()
            .find(|(of, known, _)| *of == attempt && known == card);
        found
            .map(|(.., history)| history.clone())
            .unwrap_or_default()
    }

    pub fn set(&mut self, attempt: AttemptId, card: Card, history: CardHistory) {
        self.0
            .retain(|(of, known, _)| *of == attempt && *known != card);
        self.0.push((attempt, card, history));
    }
}
