//! Finds the mistakes in a card, before any payment. A tag with a wrong value is not one, since a
//! test may want it.

use std::ops::RangeInclusive;

use super::{applications, keys::KeySet, layout::Layout, signatures::Signing};
use crate::{
    document::{KeyPath, Violation},
    emv::{Hex, apdu::CryptogramType},
    model::{Card, CardRecord, CardRule, CommandPattern, MAX_CARD_BYTES, Spoil},
};

/// The most tags, rules, records or applications. It keeps every record's number within a byte.
const MAX_ENTRIES: usize = 100;

/// Checks the keys that one file or one test gives, whatever the card extends.
pub fn check_own_keys(card: &Card, at: &KeyPath) -> Vec<Violation> {
    let mut violations = Vec::new();
    let mut refuse = |is_wrong: bool, key: &str, why: &str| {
        violations.extend(is_wrong.then(|| at.key(key).violation(why)))
    };
    refuse(
        card.pin_tries > Some(15),
        "pin_tries",
        "a card counts at most 15 tries",
    );
    refuse(
        matches!(
            card.decision.as_deref(),
            Some([] | [_, CryptogramType::Arqc] | [_, _, _, ..])
        ),
        "decision",
        "a decision is AAC, ARQC or TC for the first GENERATE AC, and then AAC or TC for the second",
    );
    refuse(
        card.applications.as_ref().is_some_and(Vec::is_empty),
        "applications",
        "a card has at least one application",
    );
    for tag in card
        .without
        .iter()
        .filter(|tag| card.tags.contains_key(*tag))
    {
        refuse(
            true,
            "without",
            &format!("{tag} is both in `tags` and in `without`"),
        );
    }
    violations.extend(length(
        &card.issuer_master_key,
        16..=16,
        at.key("issuer_master_key"),
    ));
    violations.extend(length(
        &card.issuer_certificate_expiry,
        2..=2,
        at.key("issuer_certificate_expiry"),
    ));
    violations.extend(length(
        &card.icc_certificate_expiry,
        2..=2,
        at.key("icc_certificate_expiry"),
    ));
    violations.extend(
        card.keys
            .as_deref()
            .and_then(|keys| KeySet::of(Some(keys)).err())
            .map(|why| at.key("keys").violation(why)),
    );
    for (index, one) in card.rules.iter().enumerate() {
        violations.extend(rule(one, &at.key("rules").key(index)));
    }
    for (index, one) in card.records.iter().flatten().enumerate() {
        violations.extend(record(one, &at.key("records").key(index)));
    }
    for (index, entry) in card
        .applications
        .iter()
        .flatten()
        .take(MAX_ENTRIES)
        .enumerate()
    {
        violations.extend(application(entry, &at.key("applications").key(index)));
    }
    violations
}

/// Checks a card that has everything that it inherits, and whose own keys are right.
pub fn check_whole(card: &Card, at: &KeyPath) -> Result<(), Violation> {
    counts(card, at)?;
    if serde_json::to_vec(card)
        .expect("a card has only text keys")
        .len()
        > MAX_CARD_BYTES
    {
        return Err(at
            .clone()
            .violation(format!("a card is at most {} KiB", MAX_CARD_BYTES >> 10)));
    }
    let path_of = |index: usize| match card.applications {
        Some(_) => at.key("applications").key(index),
        None => at.clone(),
    };
    for (index, application) in card.each_application().iter().enumerate() {
        counts(application, &path_of(index))?;
    }
    let mut layouts = Vec::new();
    for (index, application) in applications(card).into_iter().enumerate() {
        let layout = Layout::new(application, Signing::Skipped);
        layouts.push(layout.map_err(|violation| violation.under(&path_of(index)))?);
    }
    // A spoiled item that the card does not have would leave a test checking a card with nothing
    // wrong.
    let is_spoiled_in =
        |item: &Spoil, layout: &Layout| layout.card.spoil.contains(item) && has(layout, *item);
    let mut spoiled = layouts.iter().flat_map(|layout| &layout.card.spoil);
    match spoiled.find(|item| !layouts.iter().any(|layout| is_spoiled_in(item, layout))) {
        Some(item) => Err(at
            .key("spoil")
            .violation(format!("by its AIP, this card has no {item} to spoil"))),
        None => Ok(()),
    }
}

fn has(layout: &Layout, item: Spoil) -> bool {
    match item {
        Spoil::IssuerCertificate => layout.has_sda() || layout.has_icc_key(),
        Spoil::IccCertificate | Spoil::DynamicSignature => layout.has_icc_key(),
        Spoil::StaticSignature => layout.has_sda(),
        Spoil::Cryptogram => true,
    }
}

fn counts(card: &Card, at: &KeyPath) -> Result<(), Violation> {
    let counts = [
        ("tags", card.tags.len()),
        ("rules", card.rules.len()),
        ("records", card.records.as_ref().map_or(0, Vec::len)),
        (
            "applications",
            card.applications.as_ref().map_or(0, Vec::len),
        ),
    ];
    let too_many = counts.into_iter().find(|(_, count)| *count > MAX_ENTRIES);
    too_many.map_or(Ok(()), |(key, _)| {
        Err(at
            .key(key)
            .violation(format!("a card has at most {MAX_ENTRIES} {key}")))
    })
}

fn application(entry: &Card, at: &KeyPath) -> Vec<Violation> {
    let of_whole_card = [
        ("extends", entry.extends.is_some()),
        ("interface", entry.interface.is_some()),
        ("applications", entry.applications.is_some()),
        ("directory", entry.directory.is_some()),
        ("t0", entry.t0.is_some()),
        ("seed", entry.seed.is_some()),
    ];
    match of_whole_card.into_iter().find(|(_, is_given)| *is_given) {
        Some((key, _)) => {
            vec![at.key(key).violation(format!(
                "`{key}` is for the whole card, and not for one application"
            ))]
        }
        None => check_own_keys(entry, at),
    }
}

fn rule(
    CardRule {
        when,
        instance,
        status,
        response,
        delay,
        mute,
        ..
    }: &CardRule,
    at: &KeyPath,
) -> Vec<Violation> {
    let answers = [status.is_some(), response.is_some(), *mute == Some(true)]
        .into_iter()
        .filter(|given| *given)
        .count();
    let header = [
        ("cla", &when.cla),
        ("ins", &when.ins),
        ("p1", &when.p1),
        ("p2", &when.p2),
    ];
    let long_byte = header
        .into_iter()
        .find(|(_, byte)| byte.as_ref().is_some_and(|byte| byte.length() != 1));
    let found = [
        (*when == CommandPattern::default()).then(|| {
            at.key("when")
                .violation("name a command, or bytes of its header")
        }),
        long_byte.map(|(key, _)| at.key("when").key(key).violation("expected 1 byte")),
        when.command
            .zip(when.ins.as_ref())
            .and_then(|(command, ins)| command.check_byte(|byte| ins.matches(byte)).err())
            .map(|why| at.key("when").key("ins").violation(why)),
        (*instance == Some(0)).then(|| at.key("instance").violation("the first instance is 1")),
        (answers > 1).then(|| {
            at.clone()
                .violation("a rule has only one of `status`, `response` and `mute`")
        }),
        (answers == 0 && delay.is_none()).then(|| {
            at.clone()
                .violation("a rule needs `status`, `response`, `delay` or `mute`")
        }),
        length(status, 2..=2, at.key("status")),
        length(response, 2..=1024, at.key("response")),
    ];
    found.into_iter().flatten().collect()
}

fn record(
    CardRecord {
        sfi, tags, data, ..
    }: &CardRecord,
    at: &KeyPath,
) -> Vec<Violation> {
    let found = [
        (!(1..=30).contains(sfi)).then(|| at.key("sfi").violation("a file's SFI is from 1 to 30")),
        (tags.is_some() == data.is_some())
            .then(|| at.clone().violation("a record has either `tags` or `data`")),
        length(data, 0..=1024, at.key("data")),
    ];
    found.into_iter().flatten().collect()
}

fn length(bytes: &Option<Hex>, allowed: RangeInclusive<usize>, at: KeyPath) -> Option<Violation> {
    bytes
        .as_ref()?
        .check_length(allowed)
        .err()
        .map(|why| at.violation(why))
}
