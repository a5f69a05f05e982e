//! Finds the mistakes in a card, before any payment. A tag with a wrong value is not one, since a
//! test may want it.

mod parts;

use std::ops::RangeInclusive;

use parts::{check_inherited_parts, check_parts};

use super::{ResolvedCard, keys::KeySet, layout::Layout, signatures::Signing};
use crate::{
    document::{KeyPath, Violation},
    emv::{
        Hex, Interface,
        apdu::{CryptogramType, MAX_TAPS},
    },
    model::{Card, CardRecord, CardRule, CommandPattern, MAX_CARD_BYTES, Spoil, SpoiltItem},
};

/// The most tags, rules, records or applications. It keeps every record's number within a byte.
const MAX_ENTRIES: usize = 100;
const SFI_RANGE: &str = "a file's SFI is from 1 to 30";

/// Checks the keys that one file or one test gives, whatever the card extends.
pub fn check_own_keys(card: &Card, at: &KeyPath) -> Vec<Violation> {
    let mut violations = Vec::new();
    if card.pin_tries > Some(15) {
        violations.push(
            at.key("pin_tries")
                .violation("a card counts at most 15 tries"),
        );
    }
    if let Some([] | [_, CryptogramType::Arqc] | [_, _, _, ..]) = card.decision.as_deref() {
        let why = "a decision is AAC, ARQC or TC for the first GENERATE AC, and then AAC or TC for \
                   the second";
        violations.push(at.key("decision").violation(why));
    }
    if card.applications.as_ref().is_some_and(Vec::is_empty) {
        let why = "a card has at least one application";
        violations.push(at.key("applications").violation(why));
    }
    if card
        .track_file
        .is_some_and(|file| !(1..=30).contains(&file))
    {
        violations.push(at.key("track_file").violation(SFI_RANGE));
    }
    for tag in &card.without {
        if card.tags.contains_key(tag) {
            let why = format!("{tag} is both in `tags` and in `without`");
            violations.push(at.key("without").violation(why));
        }
    }
    for (key, value, bytes) in [
        ("issuer_master_key", &card.issuer_master_key, 16),
        (
            "issuer_certificate_expiry",
            &card.issuer_certificate_expiry,
            2,
        ),
        ("icc_certificate_expiry", &card.icc_certificate_expiry, 2),
    ] {
        violations.extend(check_length(value, bytes..=bytes, at.key(key)));
    }
    if let Some(keys) = &card.keys
        && let Err(why) = KeySet::new(keys)
    {
        violations.push(at.key("keys").violation(why));
    }
    for (index, rule) in card.rules.iter().enumerate() {
        violations.extend(check_rule(rule, &at.key("rules").key(index)));
    }
    let records = card.records.as_deref().unwrap_or_default();
    for (index, record) in records.iter().enumerate().take(MAX_ENTRIES) {
        let at = at.key("records").key(index);
        violations.extend(check_record(record, &at));
        violations.extend(check_number(record, &records[..index], at));
    }
    violations.extend(check_parts(card, at));
    violations
}

/// Checks a card whose own keys are right, together with what it inherits.
pub fn check_whole(card: &ResolvedCard, at: &KeyPath) -> Result<(), Violation> {
    let json = serde_json::to_vec(card).expect("a card has only text keys");
    check_counts(card.written_out(), at)?;
    if json.len() > MAX_CARD_BYTES {
        let why = format!("a card is at most {} KiB", MAX_CARD_BYTES >> 10);
        return Err(at.clone().violation(why));
    }
    check_inherited_parts(card, at)?;
    check_applications(card, at)?;
    match card.on_second_tap() {
        Some(second) => check_applications(&second, &at.key("second_tap")),
        None => Ok(()),
    }
}

fn check_applications(card: &ResolvedCard, at: &KeyPath) -> Result<(), Violation> {
    let written = card.written_out();
    let path_of = |index: usize| match written.applications {
        Some(_) => at.key("applications").key(index),
        None => at.clone(),
    };
    for (index, entry) in written.each_application().iter().enumerate() {
        check_counts(entry, &path_of(index))?;
        if entry.interface.is_some_and(|own| own != card.interface()) {
            let why = format!(
                "this application is not {}, as its card is",
                card.interface()
            );
            return Err(path_of(index).violation(why));
        }
        if entry.kernel.is_some() && card.interface() == Interface::Contact {
            let why = "only a contactless card follows a kernel; give it `interface: contactless`";
            return Err(path_of(index).key("kernel").violation(why));
        }
    }
    let mut layouts = Vec::new();
    for (index, application) in card.applications().into_iter().enumerate() {
        let layout = Layout::new(application, Signing::Skipped);
        layouts.push(layout.map_err(|violation| violation.under(&path_of(index)))?);
    }
    check_spoiled_items(&layouts, at)
}

/// A spoiled item that the card does not have would leave a test checking a card with nothing
/// wrong.
fn check_spoiled_items(layouts: &[Layout], at: &KeyPath) -> Result<(), Violation> {
    for item in layouts.iter().flat_map(|layout| &layout.application.spoil) {
        let spoils_it =
            |layout: &Layout| layout.application.spoil.contains(item) && has(layout, *item);
        if !layouts.iter().any(spoils_it) {
            let why = format!("by its AIP, this card has no {item} to spoil");
            return Err(at.key("spoil").violation(why));
        }
    }
    Ok(())
}

fn has(layout: &Layout, spoil: Spoil) -> bool {
    let is_contact = !layout.application.is_contactless();
    if spoil.needs_cda() && !layout.has_cda() {
        return false;
    }
    match spoil.item {
        SpoiltItem::IssuerCertificate => layout.has_sda() || layout.has_icc_key(),
        SpoiltItem::IccCertificate | SpoiltItem::DynamicSignature | SpoiltItem::FirstSignature => {
            layout.has_icc_key()
        }
        SpoiltItem::PinCertificate | SpoiltItem::SecondSignature => {
            layout.has_icc_key() && is_contact
        }
        SpoiltItem::StaticSignature => layout.has_sda(),
        SpoiltItem::Cryptogram => true,
    }
}

fn check_counts(card: &Card, at: &KeyPath) -> Result<(), Violation> {
    let records = card.records.as_deref().unwrap_or_default();
    let applications = card.applications.as_deref().unwrap_or_default();
    for (key, count) in [
        ("tags", card.tags.len()),
        ("rules", card.rules.len()),
        ("records", records.len()),
        ("applications", applications.len()),
    ] {
        if count > MAX_ENTRIES {
            let why = format!("a card has at most {MAX_ENTRIES} {key}");
            return Err(at.key(key).violation(why));
        }
    }
    Ok(())
}

fn check_rule(rule: &CardRule, at: &KeyPath) -> Vec<Violation> {
    let mut violations = check_condition(&rule.when, &at.key("when"));
    if rule.instance == Some(0) {
        violations.push(at.key("instance").violation("the first instance is 1"));
    }
    if rule.tap.is_some_and(|tap| !(1..=MAX_TAPS).contains(&tap)) {
        let why = format!("taps are counted from 1 to {MAX_TAPS}");
        violations.push(at.key("tap").violation(why));
    }
    let answers = u8::from(rule.status.is_some())
        + u8::from(rule.response.is_some())
        + u8::from(rule.mute == Some(true))
        + u8::from(rule.leave == Some(true));
    if answers > 1 {
        let why = "a rule has only one of `status`, `response`, `mute` and `leave`";
        violations.push(at.clone().violation(why));
    }
    if answers == 0 && rule.delay.is_none() {
        let why = "a rule needs `status`, `response`, `delay`, `mute` or `leave`";
        violations.push(at.clone().violation(why));
    }
    violations.extend(check_length(&rule.status, 2..=2, at.key("status")));
    violations.extend(check_length(&rule.response, 2..=1024, at.key("response")));
    violations
}

fn check_condition(when: &CommandPattern, at: &KeyPath) -> Vec<Violation> {
    let mut violations = Vec::new();
    if *when == CommandPattern::default() {
        violations.push(
            at.clone()
                .violation("name a command, or bytes of its header"),
        );
    }
    for (key, byte) in [
        ("cla", &when.cla),
        ("ins", &when.ins),
        ("p1", &when.p1),
        ("p2", &when.p2),
    ] {
        if byte.as_ref().is_some_and(|byte| byte.length() != 1) {
            violations.push(at.key(key).violation("expected 1 byte"));
            break;
        }
    }
    if let Some(command) = when.command
        && let Some(ins) = &when.ins
        && let Err(why) = command.check_byte(|byte| ins.matches(byte))
    {
        violations.push(at.key("ins").violation(why));
    }
    violations
}

fn check_record(record: &CardRecord, at: &KeyPath) -> Vec<Violation> {
    let mut violations = Vec::new();
    if !(1..=30).contains(&record.sfi) {
        violations.push(at.key("sfi").violation(SFI_RANGE));
    }
    if record.tags.is_some() == record.data.is_some() {
        violations.push(at.clone().violation("a record has either `tags` or `data`"));
    }
    violations.extend(check_length(&record.data, 0..=1024, at.key("data")));
    violations
}

fn check_number(record: &CardRecord, earlier: &[CardRecord], at: KeyPath) -> Option<Violation> {
    let is_numbered = earlier.first().unwrap_or(record).number.is_some();
    let is_same = |other: &CardRecord| other.sfi == record.sfi && other.number == record.number;
    let why = match record.number {
        number if number.is_some() != is_numbered => "give every record a `number`, or none",
        Some(0 | 256..) => "a record's number is from 1 to 255",
        Some(_) if earlier.iter().any(is_same) => "another record of this file has that number",
        _ => return None,
    };
    Some(at.violation(why))
}

fn check_length(
    bytes: &Option<Hex>,
    allowed: RangeInclusive<usize>,
    at: KeyPath,
) -> Option<Violation> {
    let why = bytes.as_ref()?.check_length(allowed).err()?;
    Some(at.violation(why))
}
