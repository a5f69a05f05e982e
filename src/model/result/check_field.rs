//! What a check is about.

use std::{fmt, str::FromStr};

use crate::{
    emv::{Tag, outcome::Structure},
    model::{CommandField, EmvCheck, FieldPath, Group, Part, Spoil},
    text::text_type,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum CheckField {
    /// A field that a test, a script or a wiki cell names.
    Path(FieldPath),
    /// A field of the entry of `intermediate_signals` that has this index.
    Signal(usize, FieldPath),
    /// A field of the entry of `sequence` that has this index.
    Sequence(usize, CommandField),
    /// How many commands fit the entry of `sequence` that has this index.
    SequenceCount(usize),
    /// The entry of `never` that has this index.
    Never(usize),
    /// A reported tag that `agrees` has compared with the exchanges.
    Reported(Part, Tag),
    /// A check by the EMV books.
    Emv(EmvCheck),
    /// Whether the terminal used the test's card.
    CardUsed,
    /// Whether the card's rule with this number applied.
    CardRule(u32),
    /// Whether the terminal got the item that the card spoils.
    CardSpoil(Spoil),
    /// Whether the terminal tapped a card again that has a `second_tap`.
    SecondTap,
    /// Whether the terminal asked the test's cardholder.
    CardholderAsked,
    /// Whether the terminal asked the test's issuer.
    IssuerAsked,
    /// A script's parameter.
    ScriptValue,
    /// A script's failure that no assertion stands for.
    Script,
}

text_type!(
    CheckField,
    "What was checked, such as authorization.outcome_parameter_set.cvm or card.sequence.0.p1"
);

impl CheckField {
    pub fn part(self) -> Option<Part> {
        match self {
            Self::Path(path) | Self::Signal(_, path) => path.part(),
            Self::Reported(part, _) => Some(part),
            _ => None,
        }
    }
}

impl fmt::Display for CheckField {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Path(path) => path.fmt(f),
            Self::Signal(index, path) => {
                let path = path.to_string();
                let (part, rest) = path.split_once('.').unwrap_or((&path, ""));
                write!(f, "{part}.intermediate_signals.{index}.{rest}")
            }
            Self::Sequence(index, field) => write!(f, "card.sequence.{index}.{field}"),
            Self::SequenceCount(index) => write!(f, "card.sequence.{index}.count"),
            Self::SecondTap => f.write_str("card.second_tap"),
            Self::Never(index) => write!(f, "card.never.{index}"),
            Self::Reported(part, tag) => write!(f, "{part}.{tag}"),
            Self::Emv(check) => check.fmt(f),
            Self::CardUsed => f.write_str("card"),
            Self::CardRule(number) => write!(f, "card.rules.{number}"),
            Self::CardSpoil(item) => write!(f, "card.spoil.{item}"),
            Self::CardholderAsked => f.write_str("cardholder"),
            Self::IssuerAsked => f.write_str("issuer"),
            Self::ScriptValue => f.write_str("value"),
            Self::Script => f.write_str("script"),
        }
    }
}

/// Reads a name as [`fmt::Display`] writes it. Users write a [`FieldPath`], which may be shorter.
impl FromStr for CheckField {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        parse(text).ok_or_else(|| format!("`{text}` is not the field of a check"))
    }
}

/// A path with a dot is taken to start with a part, unless its first segment is named here.
fn parse(text: &str) -> Option<CheckField> {
    let segments = Vec::from_iter(text.split('.'));
    Some(match segments[..] {
        ["emv", ..] => CheckField::Emv(text.parse().ok()?),
        ["card"] => CheckField::CardUsed,
        ["cardholder"] => CheckField::CardholderAsked,
        ["issuer"] => CheckField::IssuerAsked,
        ["value"] => CheckField::ScriptValue,
        ["script"] => CheckField::Script,
        ["card", "rules", number] => CheckField::CardRule(number.parse().ok()?),
        ["card", "spoil", ref spoil @ ..] => CheckField::CardSpoil(spoil.join(".").parse().ok()?),
        ["card", "never", index] => CheckField::Never(index.parse().ok()?),
        ["card", "second_tap"] => CheckField::SecondTap,
        ["card", "sequence", index, "count"] => CheckField::SequenceCount(index.parse().ok()?),
        ["card", "sequence", index, field] => {
            CheckField::Sequence(index.parse().ok()?, CommandField::parse(field)?)
        }
        [_] | ["card" | "issuer", ..] => CheckField::Path(text.parse().ok()?),
        [part, "intermediate_signals", index, ref rest @ ..] => {
            CheckField::Signal(index.parse().ok()?, in_part(part.parse().ok()?, rest)?)
        }
        [part, tag] => CheckField::Reported(part.parse().ok()?, tag.parse().ok()?),
        [part, ref rest @ ..] => CheckField::Path(in_part(part.parse().ok()?, rest)?),
        [] => return None,
    })
}

fn in_part(part: Part, segments: &[&str]) -> Option<FieldPath> {
    match *segments {
        [structure, field] => {
            let structure: Structure = structure.parse().ok()?;
            Some(FieldPath::Coded(
                part,
                structure,
                structure.field(field).ok()?,
            ))
        }
        [group, key, tag] => {
            let group: Group = group.parse().ok()?;
            let tag = tag.parse().ok()?;
            match key {
                "tags" => Some(FieldPath::Value(part, group, tag)),
                "tags_present" => Some(FieldPath::Presence(part, group, tag, true)),
                "tags_not_present" => Some(FieldPath::Presence(part, group, tag, false)),
                _ => None,
            }
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        emv::apdu::Instruction,
        model::{CardField, Occurrence},
    };

    fn every_kind_of_field() -> Vec<CheckField> {
        let mut paths = vec![
            FieldPath::StatusCode,
            FieldPath::Duration,
            FieldPath::OutcomeStatus,
            FieldPath::Arqc,
            FieldPath::Reversal,
            FieldPath::Card(CardField::Agrees),
            FieldPath::Card(CardField::Taps),
            FieldPath::Card(CardField::TimeInField),
        ];
        let mut fields = vec![
            CheckField::Never(2),
            CheckField::SequenceCount(1),
            CheckField::SecondTap,
            CheckField::CardUsed,
            CheckField::CardRule(3),
            CheckField::CardSpoil("icc_certificate".parse().unwrap()),
            CheckField::CardSpoil("icc_certificate.pan".parse().unwrap()),
            CheckField::CardholderAsked,
            CheckField::IssuerAsked,
            CheckField::ScriptValue,
            CheckField::Script,
        ];
        for name in [
            "emv",
            "commands",
            "dol.9F02",
            "tvr.new_card",
            "tsi.reserved",
        ] {
            fields.push(CheckField::Emv(name.parse().unwrap()));
        }
        for &part in Part::ALL {
            fields.push(CheckField::Reported(part, Tag::TVR));
            for &structure in Structure::ALL {
                let coded = structure.fields().iter();
                paths.extend(coded.map(|field| FieldPath::Coded(part, structure, field)));
            }
            for &group in Group::ALL {
                paths.push(FieldPath::Value(part, group, Tag::PAN));
                paths.push(FieldPath::Presence(part, group, Tag::PAN, true));
                paths.push(FieldPath::Presence(part, group, Tag::PAN, false));
            }
        }
        for name in ["command", "cla", "p2", "data", "status", "cda", "9F02"] {
            let field = CommandField::parse(name).unwrap();
            fields.push(CheckField::Sequence(1, field));
            for &command in Instruction::ALL.iter().filter(|one| field.exists_in(**one)) {
                paths.push(FieldPath::Card(CardField::Count(command)));
                for occurrence in [Occurrence::First, Occurrence::Last] {
                    paths.push(FieldPath::Card(CardField::Command(
                        occurrence, command, field,
                    )));
                }
            }
        }
        for path in paths {
            fields.push(CheckField::Path(path));
            if path.part().is_some() {
                fields.push(CheckField::Signal(4, path));
            }
        }
        fields
    }

    #[test]
    fn a_stored_name_reads_as_the_field_that_wrote_it() {
        for field in every_kind_of_field() {
            assert_eq!(field.to_string().parse(), Ok(field));
        }
    }

    #[test]
    fn a_damaged_name_is_refused() {
        for name in [
            "",
            "card.never",
            "card.sequence.x.p1",
            "completion.data_record.tag.5A",
        ] {
            assert!(name.parse::<CheckField>().is_err(), "{name}");
        }
    }
}
