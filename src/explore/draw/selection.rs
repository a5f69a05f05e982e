//! Changes to how a terminal finds an application.

use super::{Draw, TestChange, set_tag};
use crate::{
    emv::{Hex, Tag},
    model::Card,
};

pub fn other_aid(draw: &mut Draw<'_>) -> Option<TestChange> {
    let aid = aid_near_a_listed_one(draw)?;
    let words = format!("the card's AID is {}", Hex(aid.clone()));
    Some(TestChange::new(words, move |draft| {
        draft.card.set_tag(Tag::AID, &aid);
    }))
}

pub fn further_application(draw: &mut Draw<'_>) -> Option<TestChange> {
    let aid = Hex(aid_near_a_listed_one(draw)?);
    let priority = draw.one_of([0x00, 0x01, 0x02, 0x81]);
    let is_blocked = draw.random.u8(..4) == 0;
    let (is_first, place) = draw.one_of([(true, "before"), (false, "after")]);
    let kind = if is_blocked { "a blocked" } else { "an" };
    let words =
        format!("{kind} application {aid} of priority {priority:02X} comes {place} the card's own");
    let mut entry = Card {
        blocked: is_blocked.then_some(true),
        ..Card::default()
    };
    entry.set_tag(Tag::AID, &aid);
    entry.set_tag(Tag::PRIORITY, &[priority]);
    Some(TestChange::new(words, move |draft| {
        let unchanged = draft.start.card.written_out().applications.clone();
        let entries = draft.card.applications.take().or(unchanged);
        let mut entries = entries.unwrap_or(vec![Card::default()]);
        entries.insert(if is_first { 0 } else { entries.len() }, entry.clone());
        draft.card.applications = Some(entries);
    }))
}

pub fn setting(draw: &mut Draw<'_>) -> Option<TestChange> {
    Some(match draw.random.u8(..5) {
        0 => TestChange::new("the application is blocked", |draft| {
            draft.card.blocked = Some(true);
        }),
        1 if draw.start.is_contact() => TestChange::new("the card answers as in T=0", |draft| {
            draft.card.t0 = Some(true);
        }),
        1 | 2 if !draw.start.is_contact() => set_tag(Tag::KERNEL_ID, vec![draw.random.u8(..=4)]),
        _ => TestChange::new("the card has no directory", |draft| {
            draft.card.directory = Some(false);
        }),
    })
}

/// Returns an AID of the configuration, or one that is a byte longer or shorter.
fn aid_near_a_listed_one(draw: &mut Draw<'_>) -> Option<Vec<u8>> {
    let mut aid = draw.any_of(&draw.start.aids)?.to_vec();
    match draw.random.u8(..6) {
        0 => _ = aid.pop(),
        1..=3 => aid.push(draw.random.u8(1..=2)),
        _ => {}
    }
    Some(aid)
}
