//! Turns the attributes of a `TestAssertion` or a `TestPrecondition` into an assertion.

use crate::{
    judge,
    model::{ABSENT, Assertion, Comparison, Expected, FieldPath, PRESENT, ValueKind, boolean},
    text::excerpt,
};

pub fn assertion(
    field: FieldPath,
    comparison: Comparison,
    operand: &str,
) -> Result<Assertion, String> {
    let expected = if comparison == Comparison::AtLeast {
        Expected::AtLeast
    } else {
        Expected::AtMost
    };
    let bound = |limit| field.is(expected(limit));
    let not_a_number = |_| format!("`{}` is not a whole number", excerpt(operand, 40));
    match (comparison, field.kind()) {
        (Comparison::Equals, _)
            if operand.contains(',') && !operand.trim_start().starts_with('{') =>
        {
            Err("`equals` takes one value; a list goes in `oneOf`".to_owned())
        }
        (Comparison::Equals | Comparison::OneOf, _) => judge::assertion(field, operand),
        (Comparison::Present, _) if matches!(field, FieldPath::Value(..)) => {
            judge::assertion(field, if boolean(operand)? { PRESENT } else { ABSENT })
        }
        (Comparison::Present, _) => {
            Err("`present` goes with a tag of the terminal's report".to_owned())
        }
        (_, ValueKind::Number) => operand.parse().map(bound).map_err(not_a_number),
        // The bound is read as hex like the value, which orders both BCD and binary values
        // correctly.
        (_, ValueKind::Tag(_)) => u64::from_str_radix(operand, 16)
            .map(bound)
            .map_err(not_a_number),
        _ => Err(format!("`{comparison}` goes with a number or a tag")),
    }
}
