//! The one place where a value is compared with what is expected of it.
//!
//! A comparison is true, false, or has no answer. Negation swaps only true and false, so a value that is absent,
//! malformed or unknown never satisfies an assertion, negated or not.

use indexmap::IndexSet;

use super::{
    NoValue,
    source::{Occurrence, TagMatches},
};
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
        (Actual::Name(name), Expected::Names(names)) => Ok(names.contains(name)),
        (Actual::Number { value, too_high_by }, _) => number_fits(*value, *too_high_by, expected),
        (Actual::Value(found), _) => value_fits(found.counted, expected),
        (Actual::Name(_) | Actual::Presence(_), _) => Err(wrong_kind()),
    }
}

fn value_fits(element @ Tlv { tag, value, .. }: &Tlv, expected: &Expected) -> Result<bool, NoValue> {
    if element.is_masked() {
        return Err(NoValue::not_checked(format!("tag {tag} is masked in the evidence")));
    }
    if matches!(expected, Expected::Patterns(patterns) if patterns.iter().any(|one| one.matches(value))) {
        return Ok(true);
    }
    if value.is_empty() {
        return Err(NoValue::NotReported(format!("tag {tag} is empty")));
    }
    tag.check_length(value.len()).map_err(NoValue::NotReported)?;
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
            Self::Name(name) => name.clone(),
            Self::Number { value, .. } => value.to_string(),
            Self::Presence(is_present) => presence(*is_present),
            Self::Value(found) => masked(found.counted, masker),
            Self::Absent(..) => presence(false),
        }
    }
}

fn describe(Assertion { field, expected, negated }: &Assertion, masker: &Masker) -> String {
    let tag = if let FieldPath::Value(_, _, tag) = field { Some(*tag) } else { None };
    let mask = |digits: String| tag.map_or_else(|| digits.clone(), |tag| masker.value(tag, &digits));
    let bound =
        |limit: &u64| if tag.is_some() { mask_script_text(&format!("{limit:X}")) } else { limit.to_string() };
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
