//! The inputs that describe a payment in a wiki table or a script.

use std::{fmt, str::FromStr};

use crate::{
    emv::Tag,
    model::{FieldPath, PaymentId, Row, boolean},
    text::{Unknown, same_name, text_type},
};

const NAMED: [(&str, Input); 5] = [
    ("amount", Input::Amount),
    ("currency", Input::Currency),
    ("card", Input::Card),
    ("payment id", Input::PaymentId),
    ("probe", Input::Probe),
];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Input {
    Amount,
    Currency,
    Card,
    PaymentId,
    Probe,
    Tag(Tag),
}

text_type!(Input, "amount, currency, card, payment id, probe, or a tag");

impl FromStr for Input {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        if let Some((_, input)) = NAMED.iter().find(|(known, _)| same_name(known, name)) {
            return Ok(*input);
        }
        if let Ok(tag) = name.parse() {
            return Ok(Self::Tag(tag));
        }
        if name.parse::<FieldPath>().is_ok() {
            return Err(format!("`{name}` is an output; write `{name}?`"));
        }
        let known = NAMED.map(|(known, _)| known);
        Err(Unknown::new("input column", name, known).to_string())
    }
}

impl fmt::Display for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Self::Tag(tag) = self {
            return tag.fmt(f);
        }
        let named = NAMED.iter().find(|(_, input)| input == self);
        f.write_str(named.map_or("", |(name, _)| name))
    }
}

impl Input {
    /// Sets this input from a table's cell. A blank cell leaves the input unset.
    pub fn set(self, row: &mut Row, value: &str) -> Result<(), String> {
        if value.is_empty() {
            Ok(())
        } else {
            self.fill(row, value)
        }
    }

    pub fn fill(self, row: &mut Row, value: &str) -> Result<(), String> {
        fn parse<T: FromStr<Err: ToString>>(value: &str) -> Result<T, String> {
            value.parse().map_err(|error: T::Err| error.to_string())
        }
        match self {
            Self::Amount => row.payment.amount = Some(parse(value)?),
            Self::Currency => row.payment.currency = Some(parse(value)?),
            Self::Card => row.card = Some(value.to_owned()).filter(|card| !card.is_empty()),
            Self::PaymentId => row.payment_id = Some(PaymentId(value.to_owned())),
            Self::Probe => row.probe = Some(boolean(value)?),
            Self::Tag(tag) => {
                row.payment.trd.insert(tag, parse(value)?);
            }
        }
        Ok(())
    }
}
