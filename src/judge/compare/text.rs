//! Compares a script's parameters.

use super::actual::presence;
use crate::{
    emv::mask_script_text,
    judge::facts::no_value::NoValue,
    model::{ABSENT, Check, CheckField, CheckResult, Comparison, boolean},
    text::excerpt,
};

/// Compares text in any letter case, and bounds as decimal numbers. `None` stands for text that
/// depends on a tag that the terminal did not report. An error means a mistake in the script.
pub fn compare_text(
    value: Option<&str>,
    comparison: Comparison,
    operand: Option<&str>,
) -> Result<Check, String> {
    let holds = match operand {
        Some(operand) => holds(value, comparison, operand)?,
        None => None,
    };
    let result = match holds {
        Some(true) => CheckResult::Held,
        Some(false) => CheckResult::Failed(None),
        None => {
            let why = "a parameter was kept from a tag that the terminal did not report";
            NoValue::NotReported(why.to_owned()).into()
        }
    };
    let written = operand.unwrap_or(ABSENT);
    let expected = match comparison {
        Comparison::Equals => written.to_owned(),
        Comparison::OneOf => format!("one of {written}"),
        Comparison::Present => presence(boolean(written)?),
        Comparison::AtLeast => format!("at least {written}"),
        Comparison::AtMost => format!("at most {written}"),
    };
    Ok(Check {
        actual: Some(mask_script_text(value.unwrap_or(ABSENT))),
        ..Check::new(CheckField::ScriptValue, mask_script_text(&expected), result)
    })
}

/// Returns `None` if the comparison needs a value, and there is none.
fn holds(
    value: Option<&str>,
    comparison: Comparison,
    operand: &str,
) -> Result<Option<bool>, String> {
    let is_one_of = |value: &str| {
        let mut alternatives = operand.split(',');
        alternatives.any(|one| value.eq_ignore_ascii_case(one.trim()))
    };
    let Some(value) = value else {
        return Ok(match comparison {
            Comparison::Present => Some(!boolean(operand)?),
            Comparison::Equals | Comparison::OneOf if is_one_of(ABSENT) => Some(true),
            _ => None,
        });
    };
    Ok(Some(match comparison {
        Comparison::Present => boolean(operand)? == (!value.is_empty() && value != ABSENT),
        Comparison::Equals => value.eq_ignore_ascii_case(operand),
        Comparison::OneOf => is_one_of(value),
        Comparison::AtLeast => number(value)? >= number(operand)?,
        Comparison::AtMost => number(value)? <= number(operand)?,
    }))
}

fn number(text: &str) -> Result<f64, String> {
    let number = text.parse::<f64>().ok().filter(|number| number.is_finite());
    number.ok_or_else(|| format!("`{}` is not a number", excerpt(text, 40)))
}
