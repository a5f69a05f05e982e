//! The name of one value in a payment's result. Scripts and wiki cells write it, a test's
//! expectations are turned into it, and checks are stored under it.

use std::{fmt, str::FromStr};

use crate::{
    emv::{
        Tag,
        outcome::{Structure, StructureField},
    },
    model::{CardField, CommandField},
    text::{Unknown, named_enum, squash, text_type},
};

const STATUS_CODE: &str = "status_code";
const DURATION: &str = "duration_ms";
const OUTCOME_STATUS: &str = "outcome_status";
const ARQC: &str = "issuer.arqc";
const REVERSAL: &str = "issuer.reversal";

named_enum! {
    pub enum Part as "part" {
        Authorization = "authorization",
        Completion = "completion",
        /// The first signal that asks for a restart.
        Restart = "restart",
    }
}

named_enum! {
    /// Where the tags of a check are looked for.
    pub enum Group as "group of tags" {
        DataRecord = "data_record",
        DiscretionaryData = "discretionary_data",
        TransactionData = "transaction_data",
    }
}

impl Group {
    /// The tags that hold this group in kernel 2 and in kernel 8. Transaction data may be anywhere.
    pub fn containers(self) -> &'static [Tag] {
        match self {
            Self::DataRecord => &[Tag::DATA_RECORD, Tag::KERNEL_8_DATA_RECORD],
            Self::DiscretionaryData => &[Tag::DISCRETIONARY_DATA, Tag::KERNEL_8_DISCRETIONARY_DATA],
            Self::TransactionData => &[],
        }
    }

    pub fn of_container(tag: Tag) -> Option<Self> {
        Self::ALL
            .iter()
            .copied()
            .find(|group| group.containers().contains(&tag))
    }
}

/// The compiler does not ask for a new variant in `of_whole_payment` or `names_to_suggest`, nor in
/// the parser of `CheckField`, which reads stored checks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum FieldPath {
    StatusCode,
    Duration,
    /// The decision that the terminal wrote to Switcloud.
    OutcomeStatus,
    /// What the issuer found of the ARQC.
    Arqc,
    /// Whether the lab's host got a reversal.
    Reversal,
    Card(CardField),
    Coded(Part, Structure, &'static StructureField),
    Value(Part, Group, Tag),
    /// Whether the tag is present or, with `false`, absent.
    Presence(Part, Group, Tag, bool),
}

text_type!(
    FieldPath,
    "A field of a payment's result, such as authorization.outcome_parameter_set.cvm"
);

/// What sort of value a field has, which decides how it can be compared.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ValueKind {
    Number,
    Name,
    Tag(Tag),
    /// Bytes that have no tag.
    Bytes,
}

impl FieldPath {
    pub fn kind(self) -> ValueKind {
        match self {
            Self::StatusCode
            | Self::Duration
            | Self::Card(CardField::Count(_) | CardField::Taps | CardField::TimeInField) => {
                ValueKind::Number
            }
            Self::Value(.., tag) | Self::Card(CardField::Command(.., CommandField::Tag(tag))) => {
                ValueKind::Tag(tag)
            }
            Self::Card(CardField::Command(
                ..,
                CommandField::Header(_) | CommandField::Data | CommandField::Status,
            )) => ValueKind::Bytes,
            Self::OutcomeStatus
            | Self::Arqc
            | Self::Reversal
            | Self::Card(_)
            | Self::Coded(..)
            | Self::Presence(..) => ValueKind::Name,
        }
    }

    pub fn part(self) -> Option<Part> {
        match self {
            Self::StatusCode
            | Self::Duration
            | Self::OutcomeStatus
            | Self::Arqc
            | Self::Reversal
            | Self::Card(_) => None,
            Self::Coded(part, ..) | Self::Value(part, ..) | Self::Presence(part, ..) => Some(part),
        }
    }

    fn coded(part: Part, word: &str) -> Option<Self> {
        Structure::ALL.iter().find_map(|&structure| {
            let name = word.strip_prefix(&squash(structure.name())).unwrap_or(word);
            let field = structure
                .fields()
                .iter()
                .find(|field| squash(field.name) == name)?;
            Some(Self::Coded(part, structure, field))
        })
    }

    fn tagged(part: Part, word: &str) -> Option<Self> {
        let (group, word) = split(Group::ALL, word).unwrap_or((Group::TransactionData, word));
        if let Some(tag) = word.strip_prefix("tagspresent") {
            return Some(Self::Presence(part, group, tag.parse().ok()?, true));
        }
        if let Some(tag) = word.strip_prefix("tagsnotpresent") {
            return Some(Self::Presence(part, group, tag.parse().ok()?, false));
        }
        let tag = word.strip_prefix("tags").unwrap_or(word);
        Some(Self::Value(part, group, tag.parse().ok()?))
    }

    /// Parses a field that belongs to no part.
    fn of_whole_payment(word: &str) -> Option<Self> {
        for path in [
            Self::StatusCode,
            Self::Duration,
            Self::OutcomeStatus,
            Self::Arqc,
            Self::Reversal,
        ] {
            if squash(&path.to_string()) == word {
                return Some(path);
            }
        }
        CardField::parse(word.strip_prefix("card")?).map(Self::Card)
    }
}

/// Returns the choice that `word` starts with, and the rest of the word.
fn split<'w, T: Copy + ToString>(choices: &[T], word: &'w str) -> Option<(T, &'w str)> {
    choices
        .iter()
        .find_map(|choice| Some((*choice, word.strip_prefix(&squash(&choice.to_string()))?)))
}

/// The leading segments of a path may be left out. Punctuation is ignored, since SLIM drops it from
/// a column's name.
impl FromStr for FieldPath {
    type Err = Unknown;

    fn from_str(text: &str) -> Result<Self, Unknown> {
        let word = squash(text);
        let (part, rest) = split(Part::ALL, &word).unwrap_or((Part::Authorization, &word));
        Self::of_whole_payment(&word)
            .or_else(|| Self::coded(part, rest))
            .or_else(|| Self::tagged(part, rest))
            .ok_or_else(|| Unknown::new("field", text, names_to_suggest()))
    }
}

fn names_to_suggest() -> Vec<&'static str> {
    let mut names = Vec::new();
    for structure in Structure::ALL {
        names.extend(structure.fields().iter().map(|field| field.name));
    }
    names.extend([STATUS_CODE, DURATION, OUTCOME_STATUS, ARQC, REVERSAL]);
    names.extend([
        "card.agrees",
        "card.taps",
        "card.time_in_field_ms",
        "card.generate_ac.95",
    ]);
    names
}

impl fmt::Display for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::StatusCode => f.write_str(STATUS_CODE),
            Self::Duration => f.write_str(DURATION),
            Self::OutcomeStatus => f.write_str(OUTCOME_STATUS),
            Self::Arqc => f.write_str(ARQC),
            Self::Reversal => f.write_str(REVERSAL),
            Self::Card(field) => field.fmt(f),
            Self::Coded(part, structure, field) => write!(f, "{part}.{structure}.{}", field.name),
            Self::Value(part, group, tag) => write!(f, "{part}.{group}.tags.{tag}"),
            Self::Presence(part, group, tag, true) => {
                write!(f, "{part}.{group}.tags_present.{tag}")
            }
            Self::Presence(part, group, tag, false) => {
                write!(f, "{part}.{group}.tags_not_present.{tag}")
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loosely_written_path_reads_as_the_full_one() {
        for (written, path) in [
            ("status", "authorization.outcome_parameter_set.status"),
            ("Status Code", "status_code"),
            ("statusWord", "authorization.error_indication.status_word"),
            (
                "user_interface_request_data.status",
                "authorization.user_interface_request_data.status",
            ),
            ("completionCvm", "completion.outcome_parameter_set.cvm"),
            (
                "data record present",
                "authorization.outcome_parameter_set.data_record_present",
            ),
            ("9f02", "authorization.transaction_data.tags.9F02"),
            ("data_recordTags5A", "authorization.data_record.tags.5A"),
            (
                "tags not present 9F6B",
                "authorization.transaction_data.tags_not_present.9F6B",
            ),
            ("restart.start", "restart.outcome_parameter_set.start"),
        ] {
            let parsed: FieldPath = written.parse().unwrap();
            assert_eq!(parsed.to_string(), path);
            assert_eq!(path.parse(), Ok(parsed));
        }
    }

    #[test]
    fn an_unknown_field_gets_the_nearest_name() {
        assert_eq!(
            "staus".parse::<FieldPath>().unwrap_err().to_string(),
            "unknown field `staus`; did you mean `status`?"
        );
        for written in ["", "9F", "error_indication.cvm", "completion.status_code"] {
            assert!(written.parse::<FieldPath>().is_err(), "{written}");
        }
    }
}
