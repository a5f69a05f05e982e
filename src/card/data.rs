//! The data that a card has, whether the user gave it by tag, in a record of their own, or in a
//! rule's response.

use super::layout::{belongs_in_a_record, track_2};
use crate::{
    emv::{CardSecrets, Hex, List, Tag, tlv},
    model::{Card, CardValue},
};

/// Returns each application with everything that it inherits. A value in a record's own `data` is
/// what the terminal reads, so it becomes the application's value of that tag.
pub fn applications(card: &Card) -> Vec<Card> {
    let mut applications = card.each_application();
    for application in &mut applications {
        for (tag, value) in values_in_own_records(application) {
            application.tags.insert(tag, value);
        }
    }
    applications
}

/// Leaves out a tag that the card also gives elsewhere, since a test may want the two values to
/// differ.
fn values_in_own_records(application: &Card) -> Vec<(Tag, CardValue)> {
    let records = application.records.as_deref().unwrap_or_default();
    let mut taken: Vec<Tag> = records
        .iter()
        .flat_map(|record| record.tags.iter().flatten())
        .copied()
        .collect();
    let mut values = Vec::new();
    for data in records.iter().filter_map(|record| record.data.as_ref()) {
        for element in tlv::read(data).walk() {
            let is_value = !element.tag.is_constructed() && !element.value.is_empty();
            if is_value
                && belongs_in_a_record(application, element.tag)
                && !taken.contains(&element.tag)
            {
                taken.push(element.tag);
                values.push((element.tag, CardValue(Hex(element.value.to_vec()))));
            }
        }
    }
    values
}

/// Returns everything that an application may give, except for what it signs or counts.
pub fn given_data(application: &Card) -> Vec<List> {
    let mut tags: Vec<_> = application
        .tags
        .iter()
        .map(|(tag, value)| (*tag, value.0.to_vec()))
        .collect();
    if application.tag(Tag::TRACK_2).is_none() {
        tags.push((Tag::TRACK_2, track_2(application)));
    }
    let mut lists = vec![tlv::read(&tlv::encode(tags))];
    for data in application
        .records
        .iter()
        .flatten()
        .filter_map(|record| record.data.as_ref())
    {
        lists.push(tlv::read(data));
    }
    for response in application
        .rules
        .iter()
        .filter_map(|rule| rule.response.as_ref())
    {
        lists.push(tlv::read(&response[..response.len().saturating_sub(2)]));
    }
    lists
}

/// Returns what must be masked in a payment with this card, even if the exchanges do not show it.
pub fn secrets(card: &Card) -> CardSecrets {
    let mut secrets = CardSecrets::default();
    for application in applications(card) {
        secrets.lists.extend(given_data(&application));
        secrets
            .pins
            .extend(application.pin.as_ref().map(ToString::to_string));
        secrets.keys.extend(application.issuer_master_key);
        if let Some(keys) = application.keys {
            for primes in [keys.ca, keys.issuer, keys.icc] {
                secrets.keys.extend([primes.p, primes.q]);
            }
        }
    }
    secrets.pins.dedup();
    secrets
}
