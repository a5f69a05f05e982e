//! Changes to the CVM list and to the data object lists.

use super::{Draw, TestChange, named};
use crate::{
    emv::{
        Amount, Currency, Tag,
        apdu::{Dol, Instruction},
    },
    explore::start::USUAL_AMOUNT,
};

const METHODS: [(u8, &str); 10] = [
    (0x00, "failure"),
    (0x01, "plain PIN"),
    (0x02, "online PIN"),
    (0x03, "plain PIN and signature"),
    (0x04, "enciphered PIN"),
    (0x05, "enciphered PIN and signature"),
    (0x06, "offline facial biometric"),
    (0x1E, "signature"),
    (0x1F, "no CVM"),
    (0x2F, "a scheme's own method"),
];
const CONDITIONS: [(u8, &str); 11] = [
    (0x00, "always"),
    (0x01, "for unattended cash"),
    (0x02, "for neither cash nor cashback"),
    (0x03, "if supported"),
    (0x04, "for manual cash"),
    (0x05, "for cashback"),
    (0x06, "under X"),
    (0x07, "over X"),
    (0x08, "under Y"),
    (0x09, "over Y"),
    (0x7F, "on an unknown condition"),
];
/// With this bit, the next rule applies if the method fails.
const OR_NEXT: u8 = 0x40;
/// The amounts X and Y come before the rules.
const AMOUNT_BYTES: usize = 8;

/// What a list may ask for, with its usual length: the terminal's values, those that arise during a
/// transaction, the card's own, and those that nobody has.
const ENTRIES: [&[(u64, usize)]; 4] = [
    &[
        (0x81, 4),
        (0x9A, 3),
        (0x9C, 1),
        (0x5F2A, 2),
        (0x9F02, 6),
        (0x9F03, 6),
        (0x9F04, 4),
        (0x9F06, 7),
        (0x9F09, 2),
        (0x9F1A, 2),
        (0x9F1B, 4),
        (0x9F21, 3),
        (0x9F33, 3),
        (0x9F35, 1),
        (0x9F40, 5),
    ],
    &[
        (0x8A, 2),
        (0x91, 8),
        (0x95, 5),
        (0x98, 20),
        (0x9B, 2),
        (0x9F34, 3),
        (0x9F37, 4),
        (0x9F45, 2),
        (0x9F4C, 8),
    ],
    &[
        (0x5A, 8),
        (0x82, 2),
        (0x5F20, 13),
        (0x5F24, 3),
        (0x5F28, 2),
        (0x5F34, 1),
    ],
    &[(0xDF7D, 2), (0xBF0C, 3)],
];

pub fn cvm_rule(draw: &mut Draw<'_>) -> Option<TestChange> {
    draw.start.values.get(&Tag::CVM_LIST)?;
    let (method, what) = draw.one_of(METHODS);
    let (condition, when) = if draw.random.bool() {
        draw.one_of(CONDITIONS)
    } else {
        draw.one_of([CONDITIONS[0], CONDITIONS[3]])
    };
    let (or_next, then) = draw.one_of([(0, ""), (OR_NEXT, ", or else the next")]);
    let is_alone = draw.random.bool();
    let place = if is_alone { "only" } else { "first" };
    let mut words = format!("the {place} CVM is {what} {when}");
    let mut amounts = [0; AMOUNT_BYTES];
    if (0x06..=0x09).contains(&condition) {
        let limit = draw.random.u64(USUAL_AMOUNT - 1..=USUAL_AMOUNT + 1);
        let is_x = condition <= 0x07;
        amounts = (if is_x { limit << 32 } else { limit }).to_be_bytes();
        words += &format!(
            ", which is {}",
            Amount::of_minor_units(limit, Currency::default())
        );
    }
    Some(TestChange::new(words + then, move |draft| {
        let earlier = draft.value(Tag::CVM_LIST);
        let kept = earlier.get(AMOUNT_BYTES..).filter(|_| !is_alone);
        let rule = [method | or_next, condition];
        let list = [&amounts, &rule[..], kept.unwrap_or_default()].concat();
        draft.card.set_tag(Tag::CVM_LIST, &list);
    }))
}

pub fn further_entry(draw: &mut Draw<'_>) -> Option<TestChange> {
    let (list, name) = used_list(draw)?;
    let group = ENTRIES[draw.one_of([0, 0, 1, 1, 1, 2, 3])];
    let &(number, usual) = draw.any_of(group)?;
    let tag = Tag::new(number);
    let length = draw.one_of([usual, usual, usual - 1, usual + 2]);
    let words = format!("the {name} asks for {} in the length {length}", named(tag));
    Some(TestChange::new(words, move |draft| {
        let mut entries = draft.value(list);
        entries.extend(tag.bytes().chain([length as u8]));
        draft.card.set_tag(list, &entries);
    }))
}

pub fn missing_entry(draw: &mut Draw<'_>) -> Option<TestChange> {
    let (list, name) = used_list(draw)?;
    let unchanged = Dol::parse(draw.start.values.get(&list)?)?;
    let (missing, _) = draw.any_of(unchanged.positions(0))?;
    let words = format!("the {name} does not ask for {}", named(missing));
    Some(TestChange::new(words, move |draft| {
        let earlier = Dol::parse(&draft.value(list)).unwrap_or_default();
        let mut entries = Vec::new();
        for (tag, position) in earlier.positions(0).filter(|(tag, _)| *tag != missing) {
            entries.extend(tag.bytes().chain([position.len() as u8]));
        }
        draft.card.set_tag(list, &entries);
    }))
}

/// Returns a list that the parent's payment has filled.
fn used_list(draw: &mut Draw<'_>) -> Option<(Tag, &'static str)> {
    // Few payments go online, so those that do mostly get a change of their own list.
    if draw.parent.went_online && draw.start.is_contact() && draw.random.u8(..3) > 0 {
        return Some((Tag::CDOL_2, "CDOL2"));
    }
    let lists = [
        (Tag::PDOL, "PDOL", true),
        (Tag::CDOL_1, "CDOL1", draw.was_sent(Instruction::GenerateAc)),
        (
            Tag::DDOL,
            "DDOL",
            draw.was_sent(Instruction::InternalAuthenticate),
        ),
    ];
    let (list, name, _) = draw.any_of(lists.into_iter().filter(|(.., is_used)| *is_used))?;
    Some((list, name))
}
