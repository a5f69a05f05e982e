//! Assertions. Tests, scripts and wiki cells are all converted to these before they are judged.

use crate::{
    model::{ArqcStatus, CardField, CommandField, ValueKind},
    text::plural,
};
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    emv::{
        apdu::{CryptogramType, Instruction},
        outcome::OutcomeStatus,
    },
    model::{FieldPath, Pattern},
    text::{excerpt, same_name},
};

pub const PRESENT: &str = "present";
pub const ABSENT: &str = "absent";

/// One expectation of one field.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Assertion {
    pub field: FieldPath,
    pub expected: Expected,
    /// The value must be there, and be any other.
    pub negated: bool,
}

/// A list means any of its members.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Expected {
    Names(Vec<String>),
    Patterns(Vec<Pattern>),
    Present(bool),
    Numbers(Vec<u64>),
    AtLeast(u64),
    AtMost(u64),
}

impl FieldPath {
    /// Parses the expected value of this field. Commas separate alternatives.
    pub fn expects(self, written: &str) -> Result<Assertion, String> {
        fn each<T, E: ToString>(
            written: &str,
            read: impl Fn(&str) -> Result<T, E>,
        ) -> Result<Vec<T>, String> {
            written.split(',').map(|value| read(value.trim()).map_err(|error| error.to_string())).collect()
        }
        fn names<T: FromStr<Err: ToString> + ToString>(written: &str) -> Result<Expected, String> {
            each(written, |value| value.parse::<T>().map(|name| name.to_string())).map(Expected::Names)
        }
        let expected = match (self, self.kind()) {
            (Self::Coded(_, _, field), _) => Expected::Names(each(written, |value| field.spell(value))?),
            (Self::Presence(.., asked), _) => Expected::Present(boolean(written)? == asked),
            (Self::Value(..), _) if same_name(written, PRESENT) => Expected::Present(true),
            (Self::Value(..), _) if same_name(written, ABSENT) => Expected::Present(false),
            (Self::OutcomeStatus, _) => names::<OutcomeStatus>(written)?,
            (Self::Arqc, _) => names::<ArqcStatus>(written)?,
            (Self::Card(CardField::Command(.., CommandField::Name)), _) => names::<Instruction>(written)?,
            (Self::Card(CardField::Command(.., CommandField::Cryptogram)), _) => {
                names::<CryptogramType>(written)?
            }
            (_, ValueKind::Name) => Expected::Names(vec![boolean(written)?.to_string()]),
            (_, ValueKind::Tag(_) | ValueKind::Bytes) => {
                let pattern = |value: &str| {
                    value.parse().and_then(|pattern| self.check_length(&pattern).map(|()| pattern))
                };
                Expected::Patterns(each(written, pattern)?)
            }
            (_, ValueKind::Number) => match bound(written.trim()) {
                Some(bound) => bound?,
                None => Expected::Numbers(each(written, number)?),
            },
        };
        Ok(self.is(expected))
    }

    /// Fails if the field cannot have a value of the pattern's length. A card may ask for a tag in any length.
    pub fn check_length(self, pattern: &Pattern) -> Result<(), String> {
        let wanted = match self {
            Self::Value(.., tag) => return pattern.check_length(tag),
            Self::Card(CardField::Command(.., CommandField::Header(_))) => 1,
            Self::Card(CardField::Command(.., CommandField::Status)) => 2,
            _ => return Ok(()),
        };
        let length = pattern.length();
        (length == wanted)
            .then_some(())
            .ok_or_else(|| format!("expected {}, found {length}", plural(wanted, "byte")))
    }

    pub fn is(self, expected: Expected) -> Assertion {
        Assertion { field: self, expected, negated: false }
    }
}

pub fn boolean(written: &str) -> Result<bool, String> {
    match written.trim().to_ascii_lowercase().as_str() {
        "true" | "yes" => Ok(true),
        "false" | "no" => Ok(false),
        _ => Err(format!("`{}` is neither true nor false", excerpt(written, 40))),
    }
}

/// Parses a comparison such as `<500`. Returns `None` if the text does not start with a comparison sign.
fn bound(written: &str) -> Option<Result<Expected, String>> {
    let sign = ["<=", ">=", "<", ">"].into_iter().find(|sign| written.starts_with(sign))?;
    Some(number(written[sign.len()..].trim()).and_then(|limit| {
        let bound = match sign {
            "<=" => Some(Expected::AtMost(limit)),
            ">=" => Some(Expected::AtLeast(limit)),
            "<" => limit.checked_sub(1).map(Expected::AtMost),
            _ => limit.checked_add(1).map(Expected::AtLeast),
        };
        bound.ok_or_else(|| format!("no number is {written}"))
    }))
}

fn number(written: &str) -> Result<u64, String> {
    let parsed = match written.to_ascii_lowercase().strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16),
        None => written.parse(),
    };
    parsed.map_err(|_| {
        format!("`{}` is not a whole number, or a comparison such as <500", excerpt(written, 40))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expected(field: &str, written: &str) -> Result<Expected, String> {
        Ok(field.parse::<FieldPath>().unwrap().expects(written)?.expected)
    }

    #[test]
    fn a_value_is_read_as_its_field_demands() {
        assert_eq!(
            expected("cvm", "no cvm, online_pin"),
            Ok(Expected::Names(vec!["NO CVM".into(), "ONLINE PIN".into()]))
        );
        assert_eq!(expected("9F02", "Absent"), Ok(Expected::Present(false)));
        assert_eq!(expected("status code", "0x20, 16"), Ok(Expected::Numbers(vec![32, 16])));
        assert_eq!(expected("duration ms", "< 500"), Ok(Expected::AtMost(499)));
        assert_eq!(expected("duration ms", ">=5"), Ok(Expected::AtLeast(5)));
    }

    #[test]
    fn a_value_that_the_field_cannot_have_is_refused() {
        for (field, written) in [
            ("status", "APROVED"),
            ("9F02", "123"),
            ("9F02", "1500"),
            ("status code", "ok"),
            ("duration ms", "<0"),
        ] {
            assert!(expected(field, written).is_err(), "{written}");
        }
    }
}
