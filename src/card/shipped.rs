//! The cards that are built into the binary.
//!
//! A run stores a shipped card as its name and version, such as `contact-dda@1`. A version is never
//! changed or removed, so that a stored run keeps its meaning. To change a card, add a version.

use std::sync::LazyLock;

use crate::{
    document::{Document, Format},
    model::Card,
    text::same_name,
};

/// A card comes after the one that it extends, and after its own earlier versions.
const FILES: [(&str, u32, &str); 5] = [
    ("contact-sda", 1, include_str!("shipped/contact-sda.yaml")),
    ("contact-dda", 1, include_str!("shipped/contact-dda.yaml")),
    ("contact-cda", 1, include_str!("shipped/contact-cda.yaml")),
    (
        "contactless-k2",
        1,
        include_str!("shipped/contactless-k2.yaml"),
    ),
    (
        "contactless-k3",
        1,
        include_str!("shipped/contactless-k3.yaml"),
    ),
];

struct ShippedCard {
    name: &'static str,
    version: u32,
    card: Card,
}

static CARDS: LazyLock<Vec<ShippedCard>> = LazyLock::new(|| {
    let mut cards = Vec::new();
    for (name, version, text) in FILES {
        let mut card = read(text);
        if let Some(base) = card
            .extends
            .as_deref()
            .and_then(|base| stored_as(&cards, base))
        {
            card = card.inheriting(&base.card);
        }
        cards.push(ShippedCard {
            name,
            version,
            card,
        });
    }
    cards
});

pub(super) fn read(text: &str) -> Card {
    let card = Document::parse(text, Format::Yaml)
        .ok()
        .and_then(|document| document.read().ok());
    card.expect("a test reads every shipped file")
}

pub fn shipped_names() -> impl Iterator<Item = &'static str> + Clone {
    FILES
        .into_iter()
        .filter(|(_, version, _)| *version == 1)
        .map(|(name, ..)| name)
}

/// Returns the name and version under which to store the card that a user names. Without a version,
/// that is the latest.
pub fn pinned_name(written: &str) -> Option<String> {
    let found = if written.contains('@') {
        stored_as(&CARDS, written)
    } else {
        CARDS.iter().rfind(|one| same_name(one.name, written))
    };
    found.map(|one| format!("{}@{}", one.name, one.version))
}

/// Returns the card that a stored name stands for.
pub fn shipped(stored_name: &str) -> Option<&'static Card> {
    stored_as(&CARDS, stored_name).map(|one| &one.card)
}

/// A name that was stored without a version stands for the first.
fn stored_as<'a>(cards: &'a [ShippedCard], stored_name: &str) -> Option<&'a ShippedCard> {
    let (name, version) = stored_name.split_once('@').unwrap_or((stored_name, "1"));
    cards
        .iter()
        .find(|one| same_name(one.name, name) && version.trim().parse() == Ok(one.version))
}

/// Adds what the card inherits from a shipped one. Returns `None` if it extends any other.
pub fn complete(card: &Card) -> Option<Card> {
    match &card.extends {
        Some(name) => Some(card.clone().inheriting(shipped(name)?)),
        None => Some(card.clone()),
    }
}
