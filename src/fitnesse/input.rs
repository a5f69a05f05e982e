//! The columns of a `Payments` table.

use std::{collections::HashSet, str::FromStr};

use crate::{
    emv::Tag,
    model::{FieldPath, PaymentId, Row, boolean},
    text::{Unknown, same_name},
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

impl FromStr for Input {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let named = NAMED.iter().find(|(known, _)| same_name(known, name)).map(|(_, input)| *input);
        named.or_else(|| name.parse().ok().map(Self::Tag)).ok_or_else(|| match name.parse::<FieldPath>() {
            Ok(_) => format!("`{name}` is an output; write `{name}?`"),
            Err(_) => Unknown::new("input column", name, NAMED.map(|(known, _)| known)).to_string(),
        })
    }
}

impl Input {
    /// A blank value leaves the input out.
    pub fn set(self, row: &mut Row, value: &str) -> Result<(), String> {
        fn parse<T: FromStr<Err: ToString>>(value: &str) -> Result<T, String> {
            value.parse().map_err(|error: T::Err| error.to_string())
        }
        match self {
            _ if value.is_empty() => {}
            Self::Amount => row.payment.amount = Some(parse(value)?),
            Self::Currency => row.payment.currency = Some(parse(value)?),
            Self::Card => row.card = Some(value.to_owned()),
            Self::PaymentId => row.payment_id = Some(PaymentId(value.to_owned())),
            Self::Probe => row.probe = Some(boolean(value)?),
            Self::Tag(tag) => drop(row.payment.trd.insert(tag, parse(value)?)),
        }
        Ok(())
    }
}

#[derive(Debug, Clone)]
pub enum Column {
    Comment,
    Input(Result<Input, String>),
    Output(Result<FieldPath, String>),
}

impl Column {
    pub fn of_header(headers: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<Self> {
        let mut seen = HashSet::new();
        let mut column = |header: &str| match ["?", "!", "()"]
            .iter()
            .find_map(|mark| header.strip_suffix(mark))
        {
            _ if header.starts_with('#') => Self::Comment,
            Some(field) => Self::Output(field.trim().parse::<FieldPath>().map_err(|error| error.to_string())),
            None => Self::Input(header.parse().and_then(|input| {
                if seen.insert(input) {
                    Ok(input)
                } else {
                    Err(format!("the column `{header}` is there twice"))
                }
            })),
        };
        headers.into_iter().map(|header| column(header.as_ref())).collect()
    }
}
