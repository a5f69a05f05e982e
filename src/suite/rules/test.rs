//! The rules for a test as a whole: its names, its cards and the number of its payments.

use super::payment::PaymentRules;
use crate::{
    document::{KeyPath, MAX_DIAGNOSTICS, Violation},
    model::{Capabilities, MAX_CARD_BYTES, Test, TestCard},
    text::plural,
};

const MAX_PAYMENTS: usize = 1_000;
const MAX_ID_BYTES: usize = 200;
/// The most tags or requirements of one test.
const MAX_NAMES: usize = 100;
pub const MAX_NAME_BYTES: usize = 1_000;

pub fn test(test: &Test, at: &KeyPath) -> Vec<Violation> {
    let mut violations = Vec::new();
    let payments = test.payments.len();
    let cards = test.vcard.len();
    if !(1..=MAX_PAYMENTS).contains(&payments) {
        violations.push(at.key("payments").violation(format!(
            "a test has 1 to {MAX_PAYMENTS} payments, not {payments}"
        )));
    } else if cards > 1 && cards != payments {
        let message = format!(
            "{cards} cards for {}; give one for each, or one for all",
            plural(payments, "payment")
        );
        violations.push(at.key("vcard").violation(message));
    }
    if test.timeout.is_some_and(|timeout| timeout.0.is_zero()) {
        violations.push(
            at.key("timeout")
                .violation("no payment can finish in no time"),
        );
    }
    if let Some(written) = &test.name {
        violations.extend(name(written, at.key("name")));
    }
    violations.extend(identity(test, at));
    violations.extend(one_kind_of_card(test.card.as_ref(), &test.vcard, at));
    for (index, data) in test.vcard.iter().enumerate() {
        violations.extend(card(data, at.key("vcard").key(index)));
    }
    for (index, one) in test.payments.iter().enumerate() {
        let at = at.key("payments").key(index);
        violations.extend(one_kind_of_card(one.card.as_ref(), &test.vcard, &at));
        violations.extend(PaymentRules::of(test, index).violations(&at));
    }
    violations
}

fn identity(test: &Test, at: &KeyPath) -> Vec<Violation> {
    let mut violations = Vec::new();
    if let Some(id) = &test.id
        && (id.is_empty() || id.trim() != id || id.len() > MAX_ID_BYTES)
    {
        let message =
            format!("an id is text of 1 to {MAX_ID_BYTES} bytes, with no space at its ends");
        violations.push(at.key("id").violation(message));
    }
    for (key, names) in [("tags", &test.tags), ("requirements", &test.requirements)] {
        if names.len() > MAX_NAMES {
            let message = format!("a test has at most {MAX_NAMES} {key}");
            violations.push(at.key(key).violation(message));
        }
        for (index, one) in names.iter().enumerate() {
            violations.extend(name(one, at.key(key).key(index)));
        }
    }
    for (key, names) in [
        ("tags", &test.tags),
        ("ics", &test.ics),
        ("ics_not", &test.ics_not),
    ] {
        if let Some(index) = names.iter().position(|name| name.contains(',')) {
            let message = "a name has no comma; write a list, as in [one, other]";
            violations.push(at.key(key).key(index).violation(message));
        }
    }
    let required = Capabilities(&test.ics);
    if let Some(index) = test.ics_not.iter().position(|name| required.has(name)) {
        let message = "this is in `ics` too, so the test would fit no terminal";
        violations.push(at.key("ics_not").key(index).violation(message));
    }
    violations
}

/// Checks a test's `ics` and `ics_not` against the capabilities that its suite lists, if it lists
/// any.
pub fn capabilities(
    listed: Option<&[String]>,
    ics: &[String],
    ics_not: &[String],
    at: &KeyPath,
) -> Vec<Violation> {
    let Some(listed) = listed.map(Capabilities) else {
        return Vec::new();
    };
    let mut violations = Vec::new();
    for (key, names) in [("ics", ics), ("ics_not", ics_not)] {
        for (index, name) in names.iter().enumerate() {
            if violations.len() < MAX_DIAGNOSTICS
                && let Err(why) = listed.check(name)
            {
                violations.push(at.key(key).key(index).violation(why));
            }
        }
    }
    violations
}

pub fn one_kind_of_card(
    card: Option<&TestCard>,
    vcard: &[String],
    at: &KeyPath,
) -> Option<Violation> {
    let has_both = card.is_some() && !vcard.is_empty();
    has_both.then(|| {
        at.key("card")
            .violation("a test has either `card` or `vcard`")
    })
}

pub fn name(name: &str, at: KeyPath) -> Option<Violation> {
    let is_wrong = name.trim().is_empty() || name.len() > MAX_NAME_BYTES;
    is_wrong.then(|| at.violation(format!("expected text of 1 to {MAX_NAME_BYTES} bytes")))
}

pub fn card(data: &str, at: KeyPath) -> Option<Violation> {
    (data.len() > MAX_CARD_BYTES)
        .then(|| at.violation(format!("a card is at most {} KiB", MAX_CARD_BYTES >> 10)))
}
