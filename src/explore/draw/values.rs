//! Changes to the values in a card's records.

use super::{Draw, TestChange, bytes, named, set_tag};
use crate::{
    card::tags::{SIGNED_BY_THE_ISSUER, belongs_in_a_record, tags},
    emv::{Hex, Tag},
    explore::variation::TestDraft,
    model::CardRecord,
};

const EFFECTIVE_DATE: Tag = Tag::new(0x5F25);
const LOWER_LIMIT: Tag = Tag::new(0x9F14);
const UPPER_LIMIT: Tag = Tag::new(0x9F23);
/// The card gives these only when it is asked for them.
const ON_REQUEST: [Tag; 4] = tags([0x9F10, 0x9F13, 0x9F17, 0x9F36]);
/// No shipped card has this file.
const SPARE_RECORD: CardRecord = CardRecord {
    sfi: 7,
    number: None,
    signed: false,
    tags: None,
    data: None,
};

/// Values at the ends of what the books allow, and just beyond.
const BOUNDARIES: &[(u64, &[&str])] = &[
    (0x50, &["41", "4142434445464748494A4B4C4D4E4F50", "00FF"]),
    (0x87, &["00", "0F", "81", "8F"]),
    (0x8F, &["00", "FF"]),
    (0x97, &["9F0206", "9F02069505", "DF7F02"]),
    (
        0x5F20,
        &["202F", "4142434445464748494A4B4C4D2F4E4F505152535455565758"],
    ),
    (
        0x5F24,
        &["200131", "480229", "491331", "490229", "491200", "4912AB"],
    ),
    (0x5F25, &["000101", "491231", "201301", "200431"]),
    (0x5F28, &["0250", "0840", "0000"]),
    (0x5F2D, &["6672", "656E66726465", "5858"]),
    (0x5F34, &["00", "99"]),
    (0x9F07, &["0000", "FFC0"]),
    (0x9F08, &["0000", "0001", "0003", "0200", "FFFF"]),
    (0x9F11, &["01", "0B"]),
    (0x9F12, &["41", "4142434445464748494A4B4C4D4E4F50"]),
    (0x9F13, &["0000", "FFFF"]),
    (0x9F32, &["010001", "02"]),
    (0x9F36, &["00FF", "FFFD"]),
    (0x9F42, &["0840", "0978"]),
    (0x9F47, &["010001", "02"]),
    (0x9F4A, &["", "5A", "825A"]),
    // A card may have tags that no terminal knows, and those that are the terminal's own.
    (0xDF7F, &["", "01"]),
    (0x9F02, &["000000000001"]),
    (0x9F1A, &["0840"]),
];

pub fn boundary(draw: &mut Draw<'_>) -> Option<TestChange> {
    let (number, values) = draw.any_of(BOUNDARIES)?;
    let value = bytes(draw.any_of(*values)?);
    Some(set_tag(Tag::new(*number), value))
}

pub fn absent(draw: &mut Draw<'_>) -> Option<TestChange> {
    let given = draw.start.values.keys().copied().chain(ON_REQUEST);
    let tag = draw.any_of(given)?;
    let words = format!("the card lacks {}", named(tag));
    Some(TestChange::new(words, move |draft| {
        draft.card.tags.shift_remove(&tag);
        draft.card.without.push(tag);
    }))
}

pub fn repeated(draw: &mut Draw<'_>) -> Option<TestChange> {
    let tag = plain_tag(draw).filter(|tag| belongs_in_a_record(*tag, None))?;
    let words = format!("two records have {}", named(tag));
    Some(TestChange::new(words, move |draft| {
        let record = CardRecord {
            tags: Some(vec![tag]),
            ..SPARE_RECORD
        };
        add_record(draft, record.clone());
        add_record(draft, record);
    }))
}

pub fn other_length(draw: &mut Draw<'_>) -> Option<TestChange> {
    let tag = plain_tag(draw)?;
    let mut value = draw.start.values[&tag].clone();
    let length = draw.one_of([0, value.len().saturating_sub(1), value.len() + 1]);
    value.resize(length, 0);
    let words = format!("{} has the length {length}", named(tag));
    Some(TestChange::new(words, move |draft| {
        draft.card.set_tag(tag, &value);
    }))
}

/// The payment gets a date too, so that the test stays at the boundary.
pub fn date(draw: &mut Draw<'_>) -> Option<TestChange> {
    let tag = draw.one_of([Tag::EXPIRY_DATE, EFFECTIVE_DATE]);
    let (value, when) = draw.one_of([
        ("300614", "the day before"),
        ("300615", "the day of"),
        ("300616", "the day after"),
    ]);
    let words = format!("{} is {when} the payment", named(tag));
    Some(TestChange::new(words, move |draft| {
        draft.card.set_tag(tag, &bytes(value));
        super::payment::set_data(draft, Tag::DATE, "300615");
    }))
}

pub fn offline_limits(draw: &mut Draw<'_>) -> Option<TestChange> {
    let last_online: u16 = draw.one_of([0, 255, 255]);
    let since = draw.one_of([1, 2, 3, 4, 5, 300]);
    let kind = if last_online == 0 { "new" } else { "used" };
    let words =
        format!("a {kind} card with the offline limits 2 and 4 has the offline count {since}");
    Some(TestChange::new(words, move |draft| {
        draft.card.set_tag(LOWER_LIMIT, &[2]);
        draft.card.set_tag(UPPER_LIMIT, &[4]);
        let counter = last_online + since - 1;
        draft.card.set_tag(Tag::ATC, &counter.to_be_bytes());
        let register = last_online.to_be_bytes();
        draft.card.set_tag(Tag::LAST_ONLINE_ATC, &register);
    }))
}

pub fn further_record(draw: &mut Draw<'_>) -> Option<TestChange> {
    let (data, what) = draw.one_of([
        ("7000", "is empty"),
        ("7006 00 DF7E0101 00", "has padding"),
        ("708104 DF7E0101", "has its length in two bytes"),
        (
            "7006 E704 DF7E0101",
            "has a template that no terminal knows",
        ),
        ("7104 DF7E0101", "has another template"),
        ("DF7E0101", "has no template"),
        ("7005 DF7E0101", "is shorter than its length"),
        ("7004 DF7E0501", "has a value that is cut short"),
    ]);
    let (signed, kind) = draw.one_of([(false, "a record"), (true, "a signed record")]);
    let record = CardRecord {
        signed,
        data: Some(Hex(bytes(data))),
        ..SPARE_RECORD
    };
    Some(TestChange::new(format!("{kind} {what}"), move |draft| {
        add_record(draft, record.clone());
    }))
}

pub fn file_locator(draw: &mut Draw<'_>) -> Option<TestChange> {
    let mut locator = draw.start.values.get(&Tag::AFL)?.clone();
    let (entry, what) = draw.one_of([
        ("00010100", "file 0"),
        ("F8010100", "file 31"),
        ("08000100", "record 0"),
        ("08020100", "its last record before its first"),
        ("08010102", "more signed records than it has"),
        ("48010100", "a record that the card lacks"),
    ]);
    locator.extend(bytes(entry));
    let words = format!("an entry of the AFL names {what}");
    Some(TestChange::new(words, move |draft| {
        draft.card.set_tag(Tag::AFL, &locator);
    }))
}

/// Returns a tag of the card that is no part of a certificate, since `spoil` changes those.
fn plain_tag(draw: &mut Draw<'_>) -> Option<Tag> {
    let given = draw.start.values.keys().copied();
    draw.any_of(given.filter(|tag| !SIGNED_BY_THE_ISSUER.contains(tag)))
}

fn add_record(draft: &mut TestDraft<'_>, record: CardRecord) {
    let unchanged = &draft.start.card.written_out().records;
    let records = draft
        .card
        .records
        .get_or_insert_with(|| unchanged.clone().unwrap_or_default());
    records.push(record);
}
