//! Reads an expected value as a script's attribute or a wiki's cell writes it.

use std::{collections::HashMap, str::FromStr};

use crate::{
    document::{Diagnostics, Document, Format},
    emv::{
        apdu::{CryptogramType, Instruction},
        outcome::OutcomeStatus,
    },
    model::{
        ABSENT, AnyOf, ArqcStatus, Assertion, CardField, CommandField, Expected, FieldPath,
        Matcher, PRESENT, ValueKind, boolean,
    },
    text::{excerpt, same_name, whole_number},
};

/// Commas separate alternatives. A field of the kind `Name` that has no arm here is read as true or
/// false.
pub fn assertion(field: FieldPath, written: &str) -> Result<Assertion, String> {
    let expected = match (field, field.kind()) {
        (FieldPath::Coded(_, _, field), _) => {
            Expected::Names(each(written, |value| field.spell(value))?)
        }
        (FieldPath::Presence(.., asked), _) => Expected::Present(boolean(written)? == asked),
        (FieldPath::Value(..), _) if same_name(written, PRESENT) => Expected::Present(true),
        (FieldPath::Value(..), _) if same_name(written, ABSENT) => Expected::Present(false),
        (FieldPath::OutcomeStatus, _) => names::<OutcomeStatus>(written)?,
        (FieldPath::Arqc, _) => names::<ArqcStatus>(written)?,
        (FieldPath::Card(CardField::Command(.., CommandField::Name)), _) => {
            names::<Instruction>(written)?
        }
        (FieldPath::Card(CardField::Command(.., CommandField::Cryptogram)), _) => {
            names::<CryptogramType>(written)?
        }
        (_, ValueKind::Name) => Expected::Names(vec![boolean(written)?.to_string()]),
        (_, ValueKind::Tag(_) | ValueKind::Bytes) => {
            let matchers = if written.contains('{') {
                in_yaml(written)?
            } else {
                each(written, str::parse)?
            };
            for matcher in &matchers {
                field.check(matcher)?;
            }
            Expected::Patterns(matchers)
        }
        (_, ValueKind::Number) => match bound(written.trim()) {
            Some(bound) => bound?,
            None => Expected::Numbers(each(written, number)?),
        },
    };
    Ok(field.is(expected))
}

fn each<T, E: ToString>(
    written: &str,
    read: impl Fn(&str) -> Result<T, E>,
) -> Result<Vec<T>, String> {
    written
        .split(',')
        .map(|value| read(value.trim()).map_err(|error| error.to_string()))
        .collect()
}

fn names<T: FromStr<Err: ToString> + ToString>(written: &str) -> Result<Expected, String> {
    each(written, |value| {
        value.parse::<T>().map(|name| name.to_string())
    })
    .map(Expected::Names)
}

/// Reads matchers as a test writes them, such as `{ prefix: A000000004 }`.
fn in_yaml(written: &str) -> Result<Vec<Matcher>, String> {
    let list = format!("expected: [{written}]");
    let document = Document::parse(&list, Format::Yaml).map_err(|error| error.message)?;
    let first = |errors: Diagnostics| match errors.0.into_iter().next() {
        Some(error) => error.message,
        None => String::new(),
    };
    document.blanks_in("expected").or(()).map_err(first)?;
    let read = document
        .read::<HashMap<String, AnyOf<Matcher>>>()
        .map_err(first)?;
    Ok(read.values().flat_map(|any| any.to_vec()).collect())
}

/// Parses a comparison such as `<500`. Returns `None` if the text does not start with a comparison
/// sign.
fn bound(written: &str) -> Option<Result<Expected, String>> {
    let sign = ["<=", ">=", "<", ">"]
        .into_iter()
        .find(|sign| written.starts_with(sign))?;
    let limit = match number(written[sign.len()..].trim()) {
        Ok(limit) => limit,
        Err(error) => return Some(Err(error)),
    };
    let bound = match sign {
        "<=" => Some(Expected::AtMost(limit)),
        ">=" => Some(Expected::AtLeast(limit)),
        "<" => limit.checked_sub(1).map(Expected::AtMost),
        _ => limit.checked_add(1).map(Expected::AtLeast),
    };
    Some(bound.ok_or_else(|| format!("no number is {written}")))
}

fn number(written: &str) -> Result<u64, String> {
    whole_number(&written.to_ascii_lowercase()).ok_or_else(|| {
        format!(
            "`{}` is not a whole number, or a comparison such as <500",
            excerpt(written, 40)
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expected(field: &str, written: &str) -> Result<Expected, String> {
        Ok(assertion(field.parse().unwrap(), written)?.expected)
    }

    #[test]
    fn a_value_is_read_as_its_field_demands() {
        assert_eq!(
            expected("cvm", "no cvm, online_pin"),
            Ok(Expected::Names(vec!["NO CVM".into(), "ONLINE PIN".into()]))
        );
        assert_eq!(expected("9F02", "Absent"), Ok(Expected::Present(false)));
        assert_eq!(
            expected("status code", "0x20, 16"),
            Ok(Expected::Numbers(vec![32, 16]))
        );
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
            ("95", "{bits: {B6b1: true}}"),
            ("95", "{length: 4}"),
            ("95", "{not: 00}"),
            ("95", "{prefix: 00, min: }"),
            ("95", "{}"),
            ("9F02", "{min: 2, max: 1}"),
            ("card.select.data", "{same_as: trd}"),
        ] {
            assert!(expected(field, written).is_err(), "{written}");
        }
    }
}
