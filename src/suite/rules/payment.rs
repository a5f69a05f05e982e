//! The rules for one payment of a test: its amount, its issuer and its expectations.

use crate::{
    document::{KeyPath, Violation},
    emv::{Hex, Tag, apdu::MAX_TAPS, tlv},
    model::{
        Assertion, CardExpectations, CardField, CommandExpectations, CommandField, Expected,
        FieldPath, IssuerDecision, IssuerSettings, Matcher, Test, TestPayment,
    },
};

const MAX_SCRIPT_BYTES: usize = 8 << 10;
/// A card counts at most so many tries.
const MAX_PINS: usize = 15;

pub struct PaymentRules<'a> {
    test: &'a Test,
    index: usize,
    payment: &'a TestPayment,
}

impl<'a> PaymentRules<'a> {
    pub fn of(test: &'a Test, index: usize) -> Self {
        Self {
            test,
            index,
            payment: &test.payments[index],
        }
    }

    pub fn violations(&self, at: &KeyPath) -> Vec<Violation> {
        let mut violations = Vec::new();
        violations.extend(self.issuer(at));
        violations.extend(self.amount(at));
        violations.extend(self.cardholder(&at.key("cardholder")));
        if let Some(response) = &self.payment.authorization_response
            && let Err(why) = response.check_length(1..=4096)
        {
            violations.push(at.key("authorization_response").violation(why));
        }
        let at = at.key("expectations");
        violations.extend(self.expected_commands(&at.key("card")));
        violations.extend(self.expected_report(&at));
        violations
    }

    fn issuer(&self, at: &KeyPath) -> Option<Violation> {
        let payment = self.payment;
        let IssuerSettings {
            decision,
            response_code,
            arpc,
            scripts,
            ..
        } = payment.issuer()?;
        let at = if payment.issuer.is_some() {
            at.key("issuer")
        } else {
            at.key("expectations").key("issuer")
        };
        let script_bytes = serde_json::to_vec(&scripts)
            .expect("scripts are text")
            .len();
        let why = if self.test.card(self.index).is_none() {
            "the issuer needs the key of a software card; give the test a `card`"
        } else if payment.authorization_response.is_some() {
            "a payment has either `issuer` or `authorization_response`"
        } else if decision.is_some() && response_code.is_some() {
            "the issuer has either `decision` or `response_code`"
        } else if decision == Some(IssuerDecision::Unreachable)
            && (arpc.is_some() || !scripts.is_empty())
        {
            "an issuer that cannot be reached sends no `arpc` and no `scripts`"
        } else if script_bytes > MAX_SCRIPT_BYTES {
            &format!(
                "the issuer's scripts are at most {} KiB of text",
                MAX_SCRIPT_BYTES >> 10
            )
        } else {
            return None;
        };
        Some(at.violation(why))
    }

    fn cardholder(&self, at: &KeyPath) -> Option<Violation> {
        let cardholder = self.payment.cardholder.as_ref()?;
        let why = if cardholder.withheld {
            "this cardholder's `pin` was withheld; export or record the run with --with-secrets, or \
             write it here and remove `withheld`"
        } else if cardholder.bypass_pin && cardholder.cancel {
            "a cardholder either bypasses the PIN or cancels"
        } else if cardholder.pin.len() > MAX_PINS {
            &format!("a cardholder enters at most {MAX_PINS} PINs")
        } else if cardholder
            .choose
            .as_ref()
            .is_some_and(|aid| !Tag::AID_BYTES.contains(&aid.len()))
        {
            "`choose` is an AID of 5 to 16 bytes"
        } else {
            return None;
        };
        Some(at.clone().violation(why))
    }

    fn amount(&self, at: &KeyPath) -> Option<Violation> {
        match (&self.payment.amount, self.payment.currency) {
            (Some(amount), currency) => {
                let error = amount.encode(currency.unwrap_or_default()).err()?;
                Some(at.key("amount").violation(error))
            }
            (None, Some(_)) => {
                let message = "`currency` goes with `amount`; in `trd`, write tag 5F2A";
                Some(at.key("currency").violation(message))
            }
            (None, None) => None,
        }
    }

    fn expected_report(&self, at: &KeyPath) -> Vec<Violation> {
        let mut violations = Vec::new();
        for (part, expected) in self.payment.expectations.parts() {
            let at = at.key(part);
            for assertion in expected.assertions(part) {
                violations.extend(self.impossible(&assertion, &at));
            }
            for (index, entry) in expected.intermediate_signals.iter().enumerate() {
                let at = at.key("intermediate_signals").key(index);
                for assertion in entry.assertions(part) {
                    violations.extend(self.impossible(&assertion, &at));
                }
                if entry.assertions(part).next().is_none() {
                    violations.push(at.violation("this signal expects nothing"));
                }
            }
        }
        violations
    }

    /// Rejects a matcher that cannot hold. A correct terminal reports a value of the wrong length
    /// only if the test sent it.
    fn impossible(&self, assertion: &Assertion, at: &KeyPath) -> Option<Violation> {
        let field = assertion.field;
        let FieldPath::Value(_, group, tag) = field else {
            return None;
        };
        let Expected::Patterns(matchers) = &assertion.expected else {
            return None;
        };
        for matcher in matchers {
            let checked = match field.check(matcher) {
                Ok(()) => self.check_is_sent(field, matcher),
                Err(_) if self.sends_malformed(tag) => matcher.check(Some(tag), &|_| Ok(())),
                Err(why) => Err(why),
            };
            if let Err(why) = checked {
                return Some(at.key(group).key("tags").key(tag).violation(why));
            }
        }
        None
    }

    /// A matcher may refer to the transaction data only for a tag that is in it.
    fn check_is_sent(&self, field: FieldPath, matcher: &Matcher) -> Result<(), String> {
        if let Some(tag) = field.tag()
            && matcher.refers_to_trd()
            && !self.payment.sends(tag)
        {
            return Err(format!("this payment's transaction data has no tag {tag}"));
        }
        Ok(())
    }

    fn sends_malformed(&self, tag: Tag) -> bool {
        let vcard = self.test.vcard(self.index).unwrap_or_default();
        let opaque = tlv::read(&vcard.parse::<Hex>().unwrap_or_default());
        let card = self.test.card(self.index);
        let lengths = [
            self.payment.trd.get(&tag).map(|value| value.length()),
            card.and_then(|card| card.tag(tag)).map(<[u8]>::len),
            opaque.find(tag).map(|found| found.value.len()),
        ];
        lengths
            .into_iter()
            .flatten()
            .any(|length| tag.check_length(length).is_err())
    }

    fn expected_commands(&self, at: &KeyPath) -> Vec<Violation> {
        let Some(card) = &self.payment.expectations.card else {
            return Vec::new();
        };
        let mut violations = taps_and_counts(card, at);
        for (key, entries) in [("sequence", &card.sequence), ("never", &card.never)] {
            for (index, entry) in entries.iter().enumerate() {
                violations.extend(self.command(entry, &at.key(key).key(index)));
            }
        }
        violations
    }

    /// Checks an entry of `sequence` or `never`. An entry of `never` that nothing can fit would
    /// always hold.
    fn command(&self, entry: &CommandExpectations, at: &KeyPath) -> Vec<Violation> {
        if entry.identity().next().is_none() {
            let message = "name a `command`, or bytes of its header: `cla`, `ins`, `p1` or `p2`";
            return vec![at.clone().violation(message)];
        }
        if let Some(command) = entry.command
            && let Some(ins) = &entry.ins
            && let Err(why) = command.check_byte(|byte| ins.matches(byte))
        {
            return vec![at.key("ins").violation(why)];
        }
        entry
            .assertions()
            .filter_map(|assertion| self.command_field(&assertion, at))
            .collect()
    }

    fn command_field(&self, assertion: &Assertion, at: &KeyPath) -> Option<Violation> {
        let path = assertion.field;
        let FieldPath::Card(CardField::Command(_, instruction, field)) = path else {
            return None;
        };
        let at = if let CommandField::Tag(tag) = field {
            at.key("tags").key(tag)
        } else {
            at.key(field)
        };
        if !field.exists_in(instruction) {
            let message = match field {
                CommandField::Tag(_) => {
                    "only a command whose data follows a data object list has `tags`".to_owned()
                }
                _ => format!("only GENERATE AC has `{field}`"),
            };
            return Some(at.violation(message));
        }
        let Expected::Patterns(matchers) = &assertion.expected else {
            return None;
        };
        for matcher in matchers {
            let checked = path
                .check(matcher)
                .and_then(|()| self.check_is_sent(path, matcher));
            if let Err(why) = checked {
                return Some(at.violation(why));
            }
        }
        None
    }
}

/// Rejects the numbers with which a check could never hold, or never fail.
fn taps_and_counts(card: &CardExpectations, at: &KeyPath) -> Vec<Violation> {
    let mut violations = Vec::new();
    let most_taps = card.taps.unwrap_or(MAX_TAPS);
    if most_taps > MAX_TAPS {
        let why = format!("a payment has at most {MAX_TAPS} taps");
        violations.push(at.key("taps").violation(why));
    }
    for (key, entries) in [("sequence", &card.sequence), ("never", &card.never)] {
        for (index, entry) in entries.iter().enumerate() {
            let at = at.key(key).key(index);
            if entry.tap.is_some_and(|tap| tap == 0 || tap > most_taps) {
                let why = format!("taps are counted from 1, and there are at most {most_taps}");
                violations.push(at.key("tap").violation(why));
            }
            if entry.instance == Some(0) {
                violations.push(at.key("instance").violation("the first instance is 1"));
            }
            let why = match entry.count {
                None => continue,
                Some(_) if key == "never" => "an entry of `never` has no `count`",
                Some(0) => "for a command that must not come, use `never`",
                Some(_) if entry.instance.is_some() => "an entry has either `instance` or `count`",
                Some(_) => continue,
            };
            violations.push(at.key("count").violation(why));
        }
    }
    violations
}
