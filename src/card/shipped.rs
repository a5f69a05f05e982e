//! The cards that are built into the binary.

use std::sync::LazyLock;

use crate::{
    document::{Document, Format},
    model::Card,
    text::same_name,
};

/// A card comes after the one that it extends.
const FILES: [(&str, &str); 5] = [
    ("contact-sda", include_str!("shipped/contact-sda.yaml")),
    ("contact-dda", include_str!("shipped/contact-dda.yaml")),
    ("contact-cda", include_str!("shipped/contact-cda.yaml")),
    ("contactless-k2", include_str!("shipped/contactless-k2.yaml")),
    ("contactless-k3", include_str!("shipped/contactless-k3.yaml")),
];

static CARDS: LazyLock<Vec<(&str, Card)>> = LazyLock::new(|| {
    let mut cards: Vec<(&str, Card)> = Vec::new();
    for (name, text) in FILES {
        let card = read(text);
        let base = cards.iter().find(|(name, _)| card.extends.as_deref() == Some(name));
        cards.push((name, base.into_iter().fold(card, |card, (_, base)| card.inheriting(base))));
    }
    cards
});

pub(super) fn read(text: &str) -> Card {
    let card = Document::parse(text, Format::Yaml).ok().and_then(|document| document.read().ok());
    card.expect("a test reads every shipped file")
}

pub fn shipped_names() -> impl Iterator<Item = &'static str> + Clone {
    FILES.into_iter().map(|(name, _)| name)
}

pub fn shipped(name: &str) -> Option<&'static Card> {
    CARDS.iter().find(|(known, _)| same_name(known, name)).map(|(_, card)| card)
}

/// Adds what the card inherits from a shipped one. Returns `None` if it extends any other.
pub fn complete(card: &Card) -> Option<Card> {
    match &card.extends {
        Some(name) => Some(card.clone().inheriting(shipped(name)?)),
        None => Some(card.clone()),
    }
}
