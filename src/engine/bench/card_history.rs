//! What the engine keeps of a software card between its payments.

use std::collections::BTreeSet;

use crate::{
    card::{CardState, ResolvedCard},
    model::AttemptId,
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
pub struct CardHistories {
    attempt: Option<AttemptId>,
    cards: Vec<(ResolvedCard, CardHistory)>,
}

impl CardHistories {
    /// Forgets the cards of any other attempt.
    pub fn of(&mut self, attempt: AttemptId, card: &ResolvedCard) -> &mut CardHistory {
        if self.attempt.replace(attempt) != Some(attempt) {
            self.cards.clear();
        }
        let known = self.cards.iter().position(|(known, _)| known == card);
        let index = known.unwrap_or_else(|| {
            self.cards.push((card.clone(), CardHistory::default()));
            self.cards.len() - 1
        });
        &mut self.cards[index].1
    }
}
