//! What an assertion's or a precondition's attributes mean.

use crate::{
    model::{ABSENT, Assertion, Check, CheckResult, Comparison, Expected, FieldPath, PRESENT, boolean},
    text::excerpt,
};

pub fn assertion(field: FieldPath, comparison: Comparison, operand: &str) -> Result<Assertion, String> {
    let bound = |limit| {
        let expected = if comparison == Comparison::AtLeast {
            Expected::AtLeast(limit)
        } else {
            Expected::AtMost(limit)
        };
        Assertion { field, expected, negated: false }
    };
    let not_a_number = |_| format!("`{}` is not a whole number", excerpt(operand, 40));
    match (comparison, field) {
        (Comparison::Equals, _) if operand.contains(',') => {
            Err("`equals` takes one value; a list goes in `oneOf`".to_owned())
        }
        (Comparison::Equals | Comparison::OneOf, _) => field.expects(operand),
        (Comparison::Present, FieldPath::Value(..)) => {
            field.expects(if boolean(operand)? { PRESENT } else { ABSENT })
        }
        (Comparison::Present, _) => Err("`present` goes with a tag".to_owned()),
        (_, FieldPath::StatusCode | FieldPath::Duration) => operand.parse().map(bound).map_err(not_a_number),
        // Written in the tag's own digits, a bound orders decimal and binary values alike.
        (_, FieldPath::Value(..)) => u64::from_str_radix(operand, 16).map(bound).map_err(not_a_number),
        _ => Err(format!("`{comparison}` goes with a number or a tag")),
    }
}

/// Text is compared in any letter case, and bounds as decimal numbers.
pub fn compare_values(value: &str, comparison: Comparison, operand: &str) -> Result<Check, String> {
    let number = |text: &str| {
        text.parse::<f64>()
            .ok()
            .filter(|number| number.is_finite())
            .ok_or_else(|| format!("`{}` is not a number", excerpt(text, 40)))
    };
    let (holds, expected) = match comparison {
        Comparison::Equals => (value.eq_ignore_ascii_case(operand), operand.to_owned()),
        Comparison::OneOf => (
            operand.split(',').any(|one| value.eq_ignore_ascii_case(one.trim())),
            format!("one of {operand}"),
        ),
        Comparison::Present => {
            let wanted = boolean(operand)?;
            (
                wanted != (value.is_empty() || value == ABSENT),
                if wanted { PRESENT } else { ABSENT }.to_owned(),
            )
        }
        Comparison::AtLeast => (number(value)? >= number(operand)?, format!("at least {operand}")),
        Comparison::AtMost => (number(value)? <= number(operand)?, format!("at most {operand}")),
    };
    let result = if holds { CheckResult::Held } else { CheckResult::Failed(None) };
    Ok(Check {
        field: "value".to_owned(),
        expected,
        actual: Some(value.to_owned()),
        differences: Vec::new(),
        result,
    })
}
