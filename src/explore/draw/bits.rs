//! Changes to single bits: of the AIP, the usage control, the qualifiers and the action codes.

use super::{Draw, TestChange, named};
use crate::{
    card::tags::{CTQ, tags},
    emv::{Extent, Hex, Reading, Tag, TvrBit},
    model::OverrideTarget,
};

const USAGE_CONTROL: Tag = Tag::new(0x9F07);
const ALL_SERVICES: u16 = 0xFFC0;
const ISSUER_COUNTRY: Tag = Tag::new(0x5F28);
const ISSUER_ACTION_CODES: [Tag; 3] = tags([0x9F0D, 0x9F0E, 0x9F0F]);
const TERMINAL_ACTION_CODES: [Tag; 3] = tags([0xDF8120, 0xDF8121, 0xDF8122]);
/// The bits of SDA, DDA and CDA in the AIP's first byte.
const METHODS: u8 = 0x61;

pub fn authentication_methods(draw: &mut Draw<'_>) -> Option<TestChange> {
    let (bits, what) = draw.one_of([
        (0x00, "no authentication"),
        (0x40, "only SDA"),
        (0x20, "only DDA"),
        (0x01, "only CDA"),
        (0x60, "SDA and DDA"),
        (0x61, "SDA, DDA and CDA"),
    ]);
    Some(TestChange::new(
        format!("the card has {what}"),
        move |draft| {
            let mut profile = draft.value(Tag::AIP);
            if let Some(first) = profile.first_mut() {
                *first = *first & !METHODS | bits;
            }
            draft.card.set_tag(Tag::AIP, &profile);
        },
    ))
}

/// Turns one flag of the unchanged card over.
pub fn flag(draw: &mut Draw<'_>) -> Option<TestChange> {
    let tag = draw.one_of([Tag::AIP, USAGE_CONTROL, CTQ]);
    let value = draw.start.values.get(&tag)?;
    let section = draw.any_of(tag.sections(value, Some(draw.start.card.interface())))?;
    let (Extent::Bits(mask), Reading::Flag(was_set)) = (section.span, section.reading) else {
        return None;
    };
    let verb = if was_set { "clears" } else { "sets" };
    let words = format!("{} {verb} \"{}\"", named(tag), section.label);
    Some(TestChange::new(words, move |draft| {
        let mut value = draft.value(tag);
        if let Some(byte) = value.get_mut(section.byte - 1) {
            *byte = if was_set { *byte & !mask } else { *byte | mask };
        }
        draft.card.set_tag(tag, &value);
    }))
}

/// Gives a domestic or a foreign card every service but one.
pub fn usage(draw: &mut Draw<'_>) -> Option<TestChange> {
    let home = draw.start.settings_of(Tag::TERMINAL_COUNTRY).next()?;
    let abroad = if home == [0x08, 0x40] {
        [0x02, 0x50]
    } else {
        [0x08, 0x40]
    };
    let (country, kind) = draw.one_of([(home.to_vec(), "domestic"), (abroad.to_vec(), "foreign")]);
    let allowed = (ALL_SERVICES & !(0x8000 >> draw.random.u8(..10))).to_be_bytes();
    let all = ALL_SERVICES.to_be_bytes();
    let (_, lacking) = USAGE_CONTROL
        .differing_sections(&all, &allowed, None)
        .next()?;
    let words = format!("a {kind} card allows all but \"{}\"", lacking.label);
    Some(TestChange::new(words, move |draft| {
        draft.card.set_tag(ISSUER_COUNTRY, &country);
        draft.card.set_tag(USAGE_CONTROL, &allowed);
    }))
}

/// Gives a code one bit alone, or all but that one. It is mostly a bit that the parent's TVR has.
pub fn action_code(draw: &mut Draw<'_>) -> Option<TestChange> {
    let relevant = draw.any_of(&draw.parent.tvr);
    let bit = *relevant.or(draw.any_of(TvrBit::ALL))?;
    let (mask, what) = draw.one_of([
        (bit.mask(), format!("has only {bit}")),
        (!bit.mask(), format!("has all but {bit}")),
        (0, "has no bit".to_owned()),
    ]);
    let code = mask.to_be_bytes()[3..].to_vec();
    let tag = draw.any_of(ISSUER_ACTION_CODES.iter().chain(&TERMINAL_ACTION_CODES))?;
    let (tag, words) = (*tag, format!("{} {what}", named(*tag)));
    if ISSUER_ACTION_CODES.contains(&tag) {
        return Some(TestChange::new(words, move |draft| {
            draft.card.set_tag(tag, &code);
        }));
    }
    // The books give these codes no tags, so a terminal takes them only if its configuration does.
    draw.start.settings_of(tag).next()?;
    Some(TestChange::new(words, move |draft| {
        let overrides = draft.poi_config.r#override.entry(OverrideTarget::All);
        overrides.or_default().insert(tag, Some(Hex(code.clone())));
    }))
}
