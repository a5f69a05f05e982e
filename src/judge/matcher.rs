//! The one place where a value is compared with what is expected of it.
//!
//! A comparison is true, false, or has no answer. Negation swaps only true and false, so a value that is absent,
//! malformed or unknown never satisfies an assertion, negated or not.

use super::source::SourceKind;
use crate::{
    emv::apdu::Exchange,
    model::{CardField, CommandField, Occurrence, ValueKind},
    text::plural,
};
use indexmap::IndexSet;

use super::{NoValue, source::TagMatches};
use crate::{
    emv::{Masker, Tag, Tlv, mask_script_text},
    model::{
        ABSENT, Assertion, Check, CheckResult, Comparison, Expected, FieldPath, Group, PRESENT, Pattern,
        ReasonCode, boolean,
    },
    text::{excerpt, join},
};

/// How many of a repeated tag's values a check shows.
const MAX_REPEATS_SHOWN: usize = 10;

/// The value that was found for a field.
pub enum Actual<'a> {
    Name(String),
    /// The true number may be lower than the measured one by as much as `too_high_by`.
    Number {
        value: u64,
        too_high_by: u64,
    },
    Presence(bool),
    Value(TagMatches<'a>),
    Absent(Group, Tag),
    /// Hex that has no tag and is not card data.
    Bytes(String),
    CommandData(&'a Exchange),
    /// A name, with the findings that led to it.
    Explained(String, Vec<String>),
}

pub fn check(assertion: &Assertion, actual: Result<Actual<'_>, NoValue>, masker: &Masker) -> Check {
    let Assertion { field, expected, negated } = assertion;
    let answer = actual.as_ref().map_err(NoValue::clone).and_then(|actual| fits(actual, expected));
    let actual = actual.ok().filter(|actual| answer.is_ok() || !matches!(actual, Actual::Absent(..)));
    let (differences, note) = match (&actual, expected) {
        (Some(Actual::Value(found)), Expected::Patterns(patterns))
            if matches!(answer, Ok(false)) && !negated =>
        {
            (differences(found.counted, patterns, masker), repeats_note(found, masker))
        }
        (Some(Actual::Value(found)), _) => (Vec::new(), repeats_note(found, masker)),
        (Some(Actual::Explained(_, findings)), _) => (findings.clone(), None),
        _ => (Vec::new(), None),
    };
    Check {
        field: field.to_string(),
        expected: describe(assertion, masker),
        actual: actual.map(|actual| actual.show(masker)),
        differences,
        note,
        result: result(answer.map(|fits| fits != *negated)),
    }
}

fn result(holds: Result<bool, NoValue>) -> CheckResult {
    match holds {
        Ok(true) => CheckResult::Held,
        Ok(false) => CheckResult::Failed(None),
        Err(NoValue::NotReported(why)) => CheckResult::Failed(Some(ReasonCode::Expectation.because(why))),
        Err(NoValue::Unknowable(reason)) => CheckResult::Unchecked(reason),
    }
}

fn fits(actual: &Actual<'_>, expected: &Expected) -> Result<bool, NoValue> {
    match (actual, expected) {
        (Actual::Presence(is_present), Expected::Present(wanted)) => Ok(is_present == wanted),
        (Actual::Value(_), Expected::Present(wanted)) => Ok(*wanted),
        (Actual::Absent(..), Expected::Present(wanted)) => Ok(!wanted),
        (Actual::Absent(group, tag), _) => {
            Err(NoValue::NotReported(format!("there is no tag {tag} in the {group}")))
        }
        (Actual::Name(name) | Actual::Explained(name, _), Expected::Names(names)) => Ok(names.contains(name)),
        (Actual::Number { value, too_high_by }, _) => number_fits(*value, *too_high_by, expected),
        (Actual::Value(found), _) => value_fits(found, expected),

        (Actual::Bytes(digits), Expected::Patterns(patterns)) => bytes_fit(digits, patterns),
        (Actual::CommandData(exchange), Expected::Patterns(patterns)) => bytes_fit(exchange.data(), patterns),
        (
            Actual::Name(_)
            | Actual::Presence(_)
            | Actual::Explained(..)
            | Actual::Bytes(_)
            | Actual::CommandData(_),
            _,
        ) => Err(wrong_kind()),
    }
}

fn bytes_fit(digits: &str, patterns: &[Pattern]) -> Result<bool, NoValue> {
    let bytes =
        hex::decode(digits).map_err(|_| NoValue::not_checked("the data is masked in the evidence"))?;
    Ok(patterns.iter().any(|pattern| pattern.matches(&bytes)))
}

fn value_fits(found: &TagMatches<'_>, expected: &Expected) -> Result<bool, NoValue> {
    let element @ Tlv { tag, value, .. } = found.counted;
    if element.is_masked() {
        return Err(NoValue::not_checked(format!("tag {tag} is masked in the evidence")));
    }
    if matches!(expected, Expected::Patterns(patterns) if patterns.iter().any(|one| one.matches(value))) {
        return Ok(true);
    }
    if value.is_empty() {
        return Err(NoValue::NotReported(format!("tag {tag} is empty")));
    }
    match (found.source, expected) {
        // The card chose the length, so a pattern of another length is the test's mistake and not the terminal's.
        (SourceKind::Exchanges, Expected::Patterns(patterns))
            if patterns.iter().all(|one| one.length() != value.len()) =>
        {
            return Err(NoValue::not_checked(format!(
                "the card asked for {} of tag {tag}",
                plural(value.len(), "byte")
            )));
        }
        (SourceKind::Exchanges, _) => {}
        _ => tag.check_length(value.len()).map_err(NoValue::NotReported)?,
    }
    match (expected, u64::from_str_radix(&element.hex(), 16)) {
        (Expected::Patterns(_), _) => Ok(false),
        (_, Ok(number)) => number_fits(number, 0, expected),
        (_, Err(_)) => Err(NoValue::NotReported(format!("tag {tag} is too long to be a number"))),
    }
}

/// Compares a number that lies between `high - too_high_by` and `high`. There is no answer if the result depends on
/// where in that range it lies.
fn number_fits(high: u64, too_high_by: u64, expected: &Expected) -> Result<bool, NoValue> {
    let low = high.saturating_sub(too_high_by);
    let (surely, possibly) = match expected {
        Expected::AtLeast(least) => (low >= *least, high >= *least),
        Expected::AtMost(most) => (high <= *most, low <= *most),
        Expected::Numbers(numbers) => {
            let possibly = numbers.iter().any(|number| (low..=high).contains(number));
            (possibly && low == high, possibly)
        }
        Expected::Names(_) | Expected::Patterns(_) | Expected::Present(_) => return Err(wrong_kind()),
    };
    if surely == possibly {
        Ok(surely)
    } else {
        Err(NoValue::not_checked(format!("{too_high_by} ms of the {high} ms may be swittest's own delay")))
    }
}

/// The answer for an assertion that does not suit its field. Parsing rejects such assertions, so this should not
/// occur.
fn wrong_kind() -> NoValue {
    NoValue::not_checked("the field cannot be compared in this way")
}

/// Compares a script's parameters: text in any letter case, and bounds as decimal numbers. `None` stands for text
/// that depends on a tag that the terminal did not report. An error means a mistake in the script.
pub fn compare_text(
    value: Option<&str>,
    comparison: Comparison,
    operand: Option<&str>,
) -> Result<Check, String> {
    let number = |text: &str| {
        let number = text.parse::<f64>().ok().filter(|number| number.is_finite());
        number.ok_or_else(|| format!("`{}` is not a number", excerpt(text, 40)))
    };
    let written = operand.unwrap_or(ABSENT);
    let is_one_of = |value: &str| written.split(',').any(|one| value.eq_ignore_ascii_case(one.trim()));
    let holds = match (comparison, value, operand) {
        (Comparison::Present, _, Some(wanted)) => {
            Ok(boolean(wanted)? == value.is_some_and(|value| !value.is_empty() && value != ABSENT))
        }
        (Comparison::Equals | Comparison::OneOf, None, Some(_)) if is_one_of(ABSENT) => Ok(true),
        (Comparison::Equals, Some(value), Some(operand)) => Ok(value.eq_ignore_ascii_case(operand)),
        (Comparison::OneOf, Some(value), Some(_)) => Ok(is_one_of(value)),
        (Comparison::AtLeast, Some(value), Some(operand)) => Ok(number(value)? >= number(operand)?),
        (Comparison::AtMost, Some(value), Some(operand)) => Ok(number(value)? <= number(operand)?),
        _ => Err(NoValue::NotReported(
            "a parameter was kept from a tag that the terminal did not report".into(),
        )),
    };
    let expected = match comparison {
        Comparison::Equals => written.to_owned(),
        Comparison::OneOf => format!("one of {written}"),
        Comparison::Present => presence(boolean(written)?),
        Comparison::AtLeast => format!("at least {written}"),
        Comparison::AtMost => format!("at most {written}"),
    };
    Ok(Check {
        field: "value".to_owned(),
        expected: mask_script_text(&expected),
        actual: Some(mask_script_text(value.unwrap_or(ABSENT))),
        differences: Vec::new(),
        note: None,
        result: result(holds),
    })
}

impl Actual<'_> {
    pub fn show(&self, masker: &Masker) -> String {
        match self {
            Self::Name(text) | Self::Bytes(text) | Self::Explained(text, _) => text.clone(),
            Self::CommandData(exchange) => masker.command_data(exchange),

            Self::Number { value, .. } => value.to_string(),
            Self::Presence(is_present) => presence(*is_present),
            Self::Value(found) => masked(found.counted, masker),
            Self::Absent(..) => presence(false),
        }
    }
}

fn describe(Assertion { field, expected, negated }: &Assertion, masker: &Masker) -> String {
    let mask = |digits: String| match (field, field.kind()) {
        (_, ValueKind::Tag(tag)) => masker.value(tag, &digits),
        (FieldPath::Card(CardField::Command(_, instruction, CommandField::Data)), _) => {
            masker.untagged_data(*instruction, &digits)
        }
        _ => digits,
    };
    let bound = |limit: &u64| match field.kind() {
        ValueKind::Number => limit.to_string(),
        _ => mask_script_text(&format!("{limit:X}")),
    };
    let pattern = |pattern: &Pattern| match pattern.written() {
        (digits, None) => mask(digits),
        (digits, Some(bits)) => format!("{} under mask {bits}", mask(digits)),
    };
    let wanted = match expected {
        Expected::Names(names) => names.join(" or "),
        Expected::Patterns(patterns) => join(patterns.iter().map(pattern), " or "),
        Expected::Present(present) => presence(*present),
        Expected::Numbers(numbers) => join(numbers, " or "),
        Expected::AtLeast(least) => format!("at least {}", bound(least)),
        Expected::AtMost(most) => format!("at most {}", bound(most)),
    };
    if *negated { format!("not {wanted}") } else { wanted }
}

/// Describes the bits in which a value differs from the closest of the patterns.
fn differences(element @ Tlv { tag, value, .. }: &Tlv, patterns: &[Pattern], masker: &Masker) -> Vec<String> {
    if masked(element, masker).contains('*') {
        return Vec::new();
    }
    let each = patterns.iter().filter_map(|pattern| Some(tag.differences(&pattern.nearest(value)?, value)));
    each.min_by_key(Vec::len).unwrap_or_default()
}

/// Returns a note if the tag occurs with different values, which says which of them counts.
fn repeats_note(
    TagMatches { counted, all, occurrence, source }: &TagMatches<'_>,
    masker: &Masker,
) -> Option<String> {
    let values: IndexSet<_> = all.iter().map(|element| &element.value).collect();
    (values.len() > 1).then(|| {
        let shown = join(all.iter().take(MAX_REPEATS_SHOWN).map(|element| masked(element, masker)), ", ");
        let more = if all.len() > MAX_REPEATS_SHOWN { ", …" } else { "" };
        let which = if *occurrence == Occurrence::First { "first" } else { "last" };
        format!(
            "the {source} has {} values of {} ({shown}{more}), and the {which} counts",
            all.len(),
            counted.tag
        )
    })
}

fn masked(element: &Tlv, masker: &Masker) -> String {
    masker.value(element.tag, &element.hex())
}

fn presence(is_present: bool) -> String {
    if is_present { PRESENT } else { ABSENT }.to_owned()
}
