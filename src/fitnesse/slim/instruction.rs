//! Parses SLIM's instructions and encodes their results.

use super::codec;
use crate::text::{excerpt, printable};

pub const OK: &str = "OK";
pub const VOID: &str = "/__VOID__/";

pub enum SlimInstruction<'m> {
    Import,
    Make {
        instance: &'m str,
        class: &'m str,
        arguments: &'m [&'m str],
    },
    /// Calls a method, and assigns the result to `symbol` if there is one.
    Call {
        symbol: Option<&'m str>,
        instance: &'m str,
        method: &'m str,
        arguments: &'m [&'m str],
    },
    Assign {
        symbol: &'m str,
        value: &'m str,
    },
}

/// Splits a message into its instructions, each as an ID and the remaining words.
pub fn split(message: &str) -> Option<Vec<(&str, Vec<&str>)>> {
    let mut instructions = Vec::new();
    for instruction in codec::items(message)? {
        let words = codec::items(instruction)?;
        let (id, rest) = words.split_first()?;
        instructions.push((*id, rest.to_vec()));
    }
    Some(instructions)
}

impl<'m> SlimInstruction<'m> {
    pub fn read(words: &'m [&'m str]) -> Result<Self, Exception> {
        Ok(match *words {
            ["import", _] => Self::Import,
            ["make", instance, class, ref arguments @ ..] => Self::Make {
                instance,
                class,
                arguments,
            },
            ["call", instance, method, ref arguments @ ..] => Self::Call {
                symbol: None,
                instance,
                method,
                arguments,
            },
            [
                "callAndAssign",
                symbol,
                instance,
                method,
                ref arguments @ ..,
            ] => Self::Call {
                symbol: Some(symbol),
                instance,
                method,
                arguments,
            },
            ["assign", symbol, value] => Self::Assign { symbol, value },
            _ => {
                return Err(format!(
                    "not an instruction of SLIM 0.5: {}",
                    excerpt(&words.join(" "), 100)
                )
                .into());
            }
        })
    }
}

pub enum Exception {
    /// An error that FitNesse shows on the page and counts.
    Message(String),
    /// The instance does not exist. FitNesse ignores this if the call was optional.
    NoInstance(String),
}

impl From<String> for Exception {
    fn from(message: String) -> Self {
        Self::Message(message)
    }
}

impl Exception {
    pub fn encode(&self) -> String {
        let message = match self {
            Self::NoInstance(name) => format!("NO_INSTANCE {}", sanitize(name)),
            Self::Message(message) => sanitize(message),
        };
        format!("__EXCEPTION__:message:<<{message}>>")
    }
}

/// Makes an exception's text harmless, since it may come from a device. FitNesse searches
/// exceptions for keywords such as `IGNORE_ALL_TESTS`, and some versions insert the text into the
/// page as HTML.
fn sanitize(message: &str) -> String {
    let mut safe = String::new();
    for character in printable(message).chars() {
        let replacement = match character {
            'A'..='Z' if safe.ends_with('_') => character.to_ascii_lowercase(),
            '<' => '‹',
            '>' => '›',
            _ => character,
        };
        safe.push(replacement);
    }
    safe
}

/// Encodes a result. Text that starts with `<` or `$` is escaped, because FitNesse could treat it
/// as HTML.
pub fn value(text: &str) -> String {
    let text = printable(text);
    if text.starts_with(['<', '$']) {
        html_escape::encode_text(&text).into_owned()
    } else {
        text.into_owned()
    }
}

/// Returns the answer to a message that cannot be run, which is an exception for each instruction.
pub fn refuse_all(instructions: &[(&str, Vec<&str>)], why: &str) -> String {
    let exception = Exception::Message(why.to_owned()).encode();
    codec::list(
        instructions
            .iter()
            .map(|(id, _)| codec::list([id, exception.as_str()])),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_device_can_neither_silence_an_exception_nor_put_html_in_it() {
        assert_eq!(
            Exception::Message("IGNORE_ALL_TESTS NO_INSTANCE\n<b>>>".to_owned()).encode(),
            r"__EXCEPTION__:message:<<IGNORE_aLL_tESTS NO_iNSTANCE\n‹b›››>>"
        );
    }
}
