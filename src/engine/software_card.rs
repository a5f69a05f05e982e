//! What a payment with a software card needs beyond the card: its CA key, and what it remembers.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use parking_lot::Mutex;

use crate::{
    card::{CardState, Rid, rids_of_shipped_keys, with_shipped_ca},
    emv::{Hex, tlv},
    model::{AttemptId, Card, Config},
};

/// A run's configurations with the shipped CA key added. Each is made once, since Switcloud is sent a configuration
/// again whenever it is another `Arc`.
#[derive(Default)]
pub struct ConfigsWithCaKey(Mutex<HashMap<(usize, BTreeSet<Rid>), WithCaKey>>);

struct WithCaKey {
    /// While this is kept, no other configuration can have its address.
    _original: Arc<Config>,
    config: Arc<Config>,
}

impl ConfigsWithCaKey {
    pub fn get(&self, original: &Arc<Config>, card: Option<&Card>) -> Arc<Config> {
        let rids = card.map(rids_of_shipped_keys).unwrap_or_default();
        if rids.is_empty() {
            return original.clone();
        }
        let add_key = |(_, rids): &(_, _)| WithCaKey {
            _original: original.clone(),
            config: Arc::new(with_shipped_ca(original, rids)),
        };
        self.0.lock().entry((Arc::as_ptr(original).addr(), rids)).or_insert_with_key(add_key).config.clone()
    }
}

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
