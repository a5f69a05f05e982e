//! Turns the text that the daemon sends into a signed card, and keeps the latest ones.
//!
//! Reading a card's keys and signing its certificates takes up to four private-key operations, and
//! more with keys of the user's own. A payment with a card that is kept needs only those that it
//! asks for itself, which is usually one.

use hashlink::LruCache;

use crate::{
    card::{self, ResolvedCard, SignedCard},
    document::KeyPath,
    model::{Card, TestCard},
};

/// How many cards are kept. A usual one takes a few KiB.
const KEPT: usize = 16;

/// The cards by their text.
pub struct RecentCards(LruCache<String, SignedCard>);

impl RecentCards {
    pub fn new() -> Self {
        Self(LruCache::new(KEPT))
    }

    pub fn signed(&mut self, text: String) -> Result<&SignedCard, String> {
        if !self.0.contains_key(&text) {
            let signed = SignedCard::new(read_card(&text)?)?;
            self.0.insert(text.clone(), signed);
        }
        Ok(self.0.get(&text).expect("the card is kept"))
    }
}

/// Reads a card in JSON, or a shipped card's name. It may be a test's `vcard`, which nothing has
/// checked, and which an error must not repeat.
fn read_card(text: &str) -> Result<ResolvedCard, String> {
    let written = match serde_json::from_str::<TestCard>(text) {
        Ok(card) => *card.0,
        Err(_) => Card::named(text),
    };
    let card = card::complete(&written)
        .ok_or("this probe plays only software cards: give the test a `card`, and no `vcard`")?;
    if let Some(violation) = card::check_own_keys(card.written_out(), KeyPath::ROOT).first() {
        return Err(violation.message.clone());
    }
    card::check_whole(&card, KeyPath::ROOT).map_err(|violation| violation.message)?;
    Ok(card)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// This card has no certificates, so it is quick to make.
    fn card_with_seed(seed: u32) -> String {
        format!(r#"{{"tags": {{"4F": "A0000000041010"}}, "seed": {seed}}}"#)
    }

    #[test]
    fn each_text_gets_its_own_card() {
        let mut cards = RecentCards::new();
        for seed in [1, 2, 1] {
            let signed = cards.signed(card_with_seed(seed)).unwrap();
            assert_eq!(signed.card.seed(), Some(seed));
        }
        assert_eq!(cards.0.len(), 2);
    }

    #[test]
    fn the_oldest_card_makes_room_for_a_new_one() {
        let mut cards = RecentCards::new();
        for seed in 0..=KEPT as u32 {
            cards.signed(card_with_seed(seed)).unwrap();
        }
        assert_eq!(cards.0.len(), KEPT);
        assert!(!cards.0.contains_key(&card_with_seed(0)));
    }
}
