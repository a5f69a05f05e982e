//! The steps of a `Bench` script.

use crate::{
    model::{FieldPath, Input, Row},
    text::{Unknown, plural, squash},
};

/// Each action's name, and the inputs that its arguments set.
const ACTIONS: [(&str, &[Input]); 5] = [
    ("send credentials", &[]),
    ("pay", &[Input::Amount]),
    ("pay with card", &[Input::Amount, Input::Card]),
    ("start payment", &[Input::PaymentId]),
    ("start payment with card", &[Input::PaymentId, Input::Card]),
];

pub const NO_PAYMENT: &str =
    "there is no payment to look at; put `pay` or `start payment` before this";

pub enum Action {
    SendCredentials,
    /// A payment, or the reason why it is invalid. Any invalid step with arguments counts as a
    /// payment, so that the checks after it never read an earlier payment by mistake.
    Pay(Result<Box<Row>, String>),
    Read(FieldPath),
}

impl Action {
    pub fn parse(name: &str, arguments: &[String]) -> Result<Self, String> {
        let known = ACTIONS
            .iter()
            .find(|(known, _)| squash(known) == squash(name));
        let unknown = || Unknown::new("action", name, ACTIONS.map(|(known, _)| known));
        Ok(match (known, arguments) {
            (Some((_, [])), []) => Self::SendCredentials,
            (Some((_, inputs)), _) if inputs.len() == arguments.len() => {
                Self::Pay(row(inputs, arguments))
            }
            (Some((name, inputs)), _) => Self::Pay(Err(format!(
                "`{name}` takes {}",
                plural(inputs.len(), "argument")
            ))),
            (None, []) => match name.parse() {
                Ok(field) => Self::Read(field),
                Err(_) if unknown().has_suggestion() => return Err(unknown().to_string()),
                Err(field) => return Err(field.to_string()),
            },
            (None, _) if name.parse::<FieldPath>().is_ok() => {
                Self::Pay(Err(format!("`{name}` is a field; put `check` before it")))
            }
            (None, _) => Self::Pay(Err(unknown().to_string())),
        })
    }
}

fn row(inputs: &[Input], arguments: &[String]) -> Result<Box<Row>, String> {
    let mut row = Box::<Row>::default();
    for (input, value) in inputs.iter().zip(arguments) {
        input.set(&mut row, value)?;
    }
    Ok(row)
}
