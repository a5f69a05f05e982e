//! The ways in which a user may name a run.

use std::{fmt, str::FromStr};

use crate::{
    model::RunId,
    text::{excerpt, text_type},
};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum RunName {
    Id(RunId),
    /// The end of an ID, as lower-case hex digits.
    Digits(String),
    /// The latest whole run with this `NAME=VALUE`.
    Label(String),
    Last,
    /// The run before the last.
    Previous,
}

text_type!(
    RunName,
    "A run's ID or its last 8 or more hex digits, NAME=VALUE for the latest whole run with that \
     label, `last` or `previous`"
);

impl FromStr for RunName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if let Some((name, value)) = text.split_once('=') {
            return Ok(Self::Label(format!("{}={value}", name.trim())));
        }
        let word = text.trim().to_ascii_lowercase();
        let digits = word.replace('-', "");
        let is_end_of_id = (RunId::SHORT..32).contains(&digits.len())
            && digits.bytes().all(|digit| digit.is_ascii_hexdigit());
        match word.as_str() {
            "last" => Ok(Self::Last),
            "previous" => Ok(Self::Previous),
            _ if is_end_of_id => Ok(Self::Digits(digits)),
            _ => word.parse().map(Self::Id).map_err(|_| {
                format!(
                    "{:?} is not a run; give its ID or the last {} or more digits of that, a \
                     label as NAME=VALUE, or `last`",
                    excerpt(text, 40),
                    RunId::SHORT
                )
            }),
        }
    }
}

impl fmt::Display for RunName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Id(id) => id.fmt(f),
            Self::Digits(text) | Self::Label(text) => f.write_str(text),
            Self::Last => f.write_str("last"),
            Self::Previous => f.write_str("previous"),
        }
    }
}
