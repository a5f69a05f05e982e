//! Makes a card that answers as the one in a payment's exchanges did.
//!
//! `stand_ins` first replaces what is personal, and the other files see only the result. `seen` sorts
//! the exchanges by application, and `application` and `records` write each one down. `rules` then
//! sends that card the same commands, and gives it a rule wherever it answers otherwise.

mod application;
mod notes;
mod payment;
mod records;
mod rules;
mod seen;
mod stand_ins;

pub use notes::ImportNotes;
pub use payment::import_test;

use super::{ResolvedCard, check_own_keys, check_whole, complete};
use crate::{
    document::KeyPath,
    emv::{Interface, apdu::LoggedPayment},
    model::Card,
};
use seen::SeenCard;

/// An error says why no software card can be like this one.
pub fn import_card(payment: &LoggedPayment<'_>) -> Result<(Card, ImportNotes), String> {
    let mut notes = ImportNotes::default();
    let interface = payment.interface();
    let exchanges = seen::with_known_commands(&payment.exchanges, &mut notes);
    let exchanges = stand_ins::replace_personal_data(&exchanges, &mut notes);
    let seen = SeenCard::of(&exchanges);

    let mut applications = Vec::new();
    for one in &seen.applications {
        applications.push(application::write(one, interface, &mut notes)?);
    }
    let mut card = match applications.len() {
        0 => {
            notes.not_shown("any application, so the card has a shipped one");
            Card::named(application::shipped_base(interface, None))
        }
        1 => applications.remove(0),
        _ => Card {
            applications: Some(applications),
            ..Card::default()
        },
    };
    card.interface = Some(interface);
    match seen.has_directory(interface) {
        Some(true) => {}
        Some(false) => card.directory = Some(false),
        None => notes.not_shown("the directory, so it lists every application"),
    }
    let uses_t0 = exchanges.iter().any(|one| !one.rounds.is_empty());
    card.t0 = Some(true).filter(|_| uses_t0 && interface == Interface::Contact);

    rules::add_for_other_answers(&mut card, &seen, &mut notes)?;
    checked(&card)?;
    Ok((card, notes))
}

fn checked(card: &Card) -> Result<ResolvedCard, String> {
    if let Some(violation) = check_own_keys(card, KeyPath::ROOT).pop() {
        return Err(violation.message);
    }
    let resolved = complete(card).expect("an imported card extends only a shipped one");
    check_whole(&resolved, KeyPath::ROOT).map_err(|violation| violation.message)?;
    Ok(resolved)
}

#[cfg(test)]
mod tests;
