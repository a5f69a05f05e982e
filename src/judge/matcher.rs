//! The one place where a value is compared with what is expected of it.
//!
//! A comparison is true, false, or has no answer. Negation swaps only true and false, so a value
//! that is absent, malformed or unknown never satisfies an assertion, negated or not.

use indexmap::IndexSet;

use super::{
    Judge, NoValue,
    bytes::{self, Fit, Subject},
    source::{SourceKind, TagMatches},
};
use crate::{
    emv::{Masker, Tag, Tlv, apdu::Exchange, mask_script_text},
    model::{
        ABSENT, Assertion, CardField, Check, CheckResult, CommandField, Comparison, Expected,
        FieldPath, Group, Matcher, Occurrence, PRESENT, ReasonCode, ValueKind, boolean,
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

impl Judge {
    pub(super) fn compare(
        &self,
        assertion: &Assertion,
        actual: Result<Actual<'_>, NoValue>,
    ) -> Check {
        let Assertion {
            field,
            expected,
            negated,
        } = assertion;
        let answer = actual
            .as_ref()
            .map_err(NoValue::clone)
            .and_then(|actual| self.fits(actual, expected));
        let actual = actual
            .ok()
            .filter(|actual| answer.is_ok() || !matches!(actual, Actual::Absent(..)));
        let shown = actual.as_ref().map(|actual| actual.show(&self.masker));
        let is_masked = shown.as_ref().is_some_and(|shown| shown.contains('*'));
        let differences = match (&actual, &answer) {
            (Some(Actual::Explained(_, findings)), _) => findings.clone(),
            (_, Ok(Fit::Differs(differences))) if !negated && !is_masked => differences.clone(),
            _ => Vec::new(),
        };
        Check {
            field: field.to_string(),
            expected: describe(assertion, &self.masker),
            actual: shown,
            differences,
            note: if let Some(Actual::Value(found)) = &actual {
                repeats_note(found, &self.masker)
            } else {
                None
            },
            result: result(answer.map(|fit| matches!(fit, Fit::Holds) != *negated)),
        }
    }

    fn fits(&self, actual: &Actual<'_>, expected: &Expected) -> Result<Fit, NoValue> {
        let holds = match (actual, expected) {
            (Actual::Presence(is_present), Expected::Present(wanted)) => is_present == wanted,
            (Actual::Value(_), Expected::Present(wanted)) => *wanted,
            (Actual::Absent(..), Expected::Present(wanted)) => !wanted,
            (Actual::Absent(group, tag), _) => {
                return Err(NoValue::NotReported(format!(
                    "there is no tag {tag} in the {group}"
                )));
            }
            (Actual::Name(name) | Actual::Explained(name, _), Expected::Names(names)) => {
                names.contains(name)
            }
            (Actual::Number { value, too_high_by }, _) => {
                number_fits(*value, *too_high_by, expected)?
            }
            (Actual::Value(found), Expected::Patterns(matchers)) => {
                return self.subject(found)?.fits_any(matchers);
            }
            (Actual::Value(found), _) => {
                self.subject(found)?.is_well_formed()?;
                let too_long = |_| {
                    NoValue::NotReported(format!(
                        "tag {} is too long to be a number",
                        found.counted.tag
                    ))
                };
                number_fits(
                    u64::from_str_radix(&found.counted.hex(), 16).map_err(too_long)?,
                    0,
                    expected,
                )?
            }
            (Actual::Bytes(digits), Expected::Patterns(matchers)) => {
                return self.digits_fit(digits, matchers);
            }
            (Actual::CommandData(exchange), Expected::Patterns(matchers)) => {
                return self.digits_fit(exchange.data(), matchers);
            }
            (
                Actual::Name(_)
                | Actual::Presence(_)
                | Actual::Explained(..)
                | Actual::Bytes(_)
                | Actual::CommandData(_),
                _,
            ) => {
                return Err(wrong_kind());
            }
        };
        Ok(if holds {
            Fit::Holds
        } else {
            Fit::Differs(Vec::new())
        })
    }

    fn subject<'a>(&'a self, found: &TagMatches<'a>) -> Result<Subject<'a>, NoValue> {
        let element @ Tlv { tag, value, .. } = found.counted;
        if element.is_masked() {
            return Err(NoValue::not_checked(format!(
                "tag {tag} is masked in the evidence"
            )));
        }
        let is_sized_by_card = matches!(found.source, SourceKind::Exchanges);
        Ok(Subject {
            tag: Some(*tag),
            value,
            is_sized_by_card,
            trd: &self.facts.sent_trd,
        })
    }

    fn digits_fit(&self, digits: &str, matchers: &[Matcher]) -> Result<Fit, NoValue> {
        let value = hex::decode(digits)
            .map_err(|_| NoValue::not_checked("the data is masked in the evidence"))?;
        Subject {
            tag: None,
            value: &value,
            is_sized_by_card: false,
            trd: &self.facts.sent_trd,
        }
        .fits_any(matchers)
    }
}

fn result(holds: Result<bool, NoValue>) -> CheckResult {
    match holds {
        Ok(true) => CheckResult::Held,
        Ok(false) => CheckResult::Failed(None),
        Err(NoValue::NotReported(why)) => {
            CheckResult::Failed(Some(ReasonCode::Expectation.because(why)))
        }
        Err(NoValue::Unknowable(reason)) => CheckResult::Unchecked(reason),
    }
}

/// Compares a number that lies between `high - too_high_by` and `high`. There is no answer if the
/// result depends on where in that range it lies.
fn number_fits(high: u64, too_high_by: u64, expected: &Expected) -> Result<bool, NoValue> {
    let low = high.saturating_sub(too_high_by);
    let (surely, possibly) = match expected {
        Expected::AtLeast(least) => (low >= *least, high >= *least),
        Expected::AtMost(most) => (high <= *most, low <= *most),
        Expected::Numbers(numbers) => {
            let possibly = numbers.iter().any(|number| (low..=high).contains(number));
            (possibly && low == high, possibly)
        }
        Expected::Names(_) | Expected::Patterns(_) | Expected::Present(_) => {
            return Err(wrong_kind());
        }
    };
    if surely == possibly {
        Ok(surely)
    } else {
        Err(NoValue::not_checked(format!(
            "{too_high_by} ms of the {high} ms may be swittest's own delay"
        )))
    }
}

/// The answer for an assertion that does not suit its field. Parsing rejects such assertions, so
/// this should not occur.
fn wrong_kind() -> NoValue {
    NoValue::not_checked("the field cannot be compared in this way")
}

/// Compares a script's parameters: text in any letter case, and bounds as decimal numbers. `None`
/// stands for text that depends on a tag that the terminal did not report. An error means a mistake
/// in the script.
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
    let is_one_of = |value: &str| {
        written
            .split(',')
            .any(|one| value.eq_ignore_ascii_case(one.trim()))
    };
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

fn describe(
    Assertion {
        field,
        expected,
        negated,
    }: &Assertion,
    masker: &Masker,
) -> String {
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
    let wanted = match expected {
        Expected::Names(names) => names.join(" or "),
        Expected::Patterns(matchers) => bytes::describe(matchers, &mask),
        Expected::Present(present) => presence(*present),
        Expected::Numbers(numbers) => join(numbers, " or "),
        Expected::AtLeast(least) => format!("at least {}", bound(least)),
        Expected::AtMost(most) => format!("at most {}", bound(most)),
    };
    if *negated {
        format!("not {wanted}")
    } else {
        wanted
    }
}

/// Returns a note if the tag occurs with different values, which says which of them counts.
fn repeats_note(
    TagMatches {
        counted,
        all,
        occurrence,
        source,
    }: &TagMatches<'_>,
    masker: &Masker,
) -> Option<String> {
    let values: IndexSet<_> = all.iter().map(|element| &element.value).collect();
    (values.len() > 1).then(|| {
        let shown = join(
            all.iter()
                .take(MAX_REPEATS_SHOWN)
                .map(|element| masked(element, masker)),
            ", ",
        );
        let more = if all.len() > MAX_REPEATS_SHOWN {
            ", …"
        } else {
            ""
        };
        let which = if *occurrence == Occurrence::First {
            "first"
        } else {
            "last"
        };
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
