//! Draws changes at random, from what a card and a payment can be. Values are mostly at a boundary.

mod answers;
mod bits;
mod lists;
mod payment;
mod selection;
mod values;

use fastrand::Rng;

use super::{
    coverage::Parent,
    start::StartingPoint,
    variation::{TestChange, Variation},
};
use crate::emv::{Hex, Tag, apdu::Instruction};

/// It returns `None` if such a change could not matter to the parent's payment.
type KindOfChange = fn(&mut Draw<'_>) -> Option<TestChange>;

/// Each with its weight.
const KINDS: &[(u32, KindOfChange)] = &[
    (8, values::boundary),
    (8, values::absent),
    (2, values::repeated),
    (4, values::other_length),
    (4, values::date),
    (4, values::offline_limits),
    (4, values::further_record),
    (2, values::file_locator),
    (5, bits::authentication_methods),
    (4, bits::flag),
    (4, bits::usage),
    (5, bits::action_code),
    (9, lists::cvm_rule),
    (8, lists::further_entry),
    (1, lists::missing_entry),
    (8, answers::status_word),
    (5, answers::malformed_response),
    (6, answers::spoilt_item),
    (4, answers::decision),
    (1, answers::pin_tries),
    (1, answers::certificate_expiry),
    (3, selection::other_aid),
    (3, selection::further_application),
    (3, selection::setting),
    (5, payment::amount),
    (4, payment::transaction_type),
    (12, payment::issuer_answer),
    (8, payment::script),
    (1, payment::cardholder),
    (1, payment::twice),
];

struct Draw<'a> {
    random: &'a mut Rng,
    start: &'a StartingPoint,
    parent: &'a Parent,
}

/// Returns the parent with one to three further changes.
pub fn vary(parent: &Parent, start: &StartingPoint, random: &mut Rng) -> Variation {
    let mut draw = Draw {
        random,
        start,
        parent,
    };
    loop {
        let mut variation = parent.variation.clone();
        let wanted = variation.changes.len() + draw.one_of([1, 1, 1, 2, 2, 3]);
        while variation.changes.len() < wanted {
            let change = draw.kind()(&mut draw);
            let new = change.filter(|change| !variation.has(change));
            variation.changes.extend(new);
        }
        if variation.is_possible(start) {
            return variation;
        }
    }
}

impl Draw<'_> {
    fn kind(&mut self) -> KindOfChange {
        let mut rest = self
            .random
            .u32(..KINDS.iter().map(|(weight, _)| weight).sum::<u32>());
        for &(weight, kind) in KINDS {
            match rest.checked_sub(weight) {
                Some(less) => rest = less,
                None => return kind,
            }
        }
        unreachable!("the number is below the sum of the weights")
    }

    fn one_of<T, const N: usize>(&mut self, choices: [T; N]) -> T {
        self.random.choice(choices).expect("there is a choice")
    }

    fn any_of<T>(&mut self, choices: impl IntoIterator<Item = T>) -> Option<T> {
        self.random.choice(Vec::from_iter(choices))
    }

    fn was_sent(&self, instruction: Instruction) -> bool {
        self.parent.commands.contains(&instruction)
    }
}

fn set_tag(tag: Tag, value: Vec<u8>) -> TestChange {
    let words = match &value[..] {
        [] => format!("{} is empty", named(tag)),
        _ if tag.is_card_data() || value.len() > 8 => {
            format!("{} has another value, of {} bytes", named(tag), value.len())
        }
        _ => format!("{} is {}", named(tag), Hex(value.clone())),
    };
    TestChange::new(words, move |draft| draft.card.set_tag(tag, &value))
}

fn named(tag: Tag) -> String {
    match tag.name() {
        Some(name) => format!("{name} ({tag})"),
        None => format!("tag {tag}"),
    }
}

fn bytes(digits: &str) -> Vec<u8> {
    let value: Hex = digits.parse().expect("the tables have only hex");
    value.0
}
