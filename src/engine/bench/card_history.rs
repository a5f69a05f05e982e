//! What the engine keeps of the cards between the payments of a test.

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
    unpredictable_numbers: Vec<u32>,
}

impl CardHistories {
    /// Returns the numbers that the terminal has sent to any card in this attempt.
    pub fn unpredictable_numbers(&mut self, attempt: AttemptId) -> &mut Vec<u32> {
        self.forget_others(attempt);
        &mut self.unpredictable_numbers
    }

    pub fn of(&mut self, attempt: AttemptId, card: &ResolvedCard) -> &mut CardHistory {
        self.forget_others(attempt);
        let known = self.cards.iter().position(|(known, _)| known == card);
        let index = known.unwrap_or_else(|| {
            self.cards.push((card.clone(), CardHistory::default()));
            self.cards.len() - 1
        });
        &mut self.cards[index].1
    }

    fn forget_others(&mut self, attempt: AttemptId) {
        if self.attempt != Some(attempt) {
            *self = Self {
                attempt: Some(attempt),
                ..Self::default()
            };
        }
    }
}
