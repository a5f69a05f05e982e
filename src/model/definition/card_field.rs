//! The name of one value in a card's exchanges, such as `card.generate_ac.95`.

use std::fmt;

use crate::{
    emv::{Tag, apdu::Instruction},
    text::squash,
};

/// Which one counts, if a tag or a command occurs several times.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Occurrence {
    First,
    Last,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum CardField {
    /// Whether the terminal's report agrees with the exchanges.
    Agrees,
    /// How often the terminal sent this command.
    Count(Instruction),
    Command(Occurrence, Instruction, CommandField),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum CommandField {
    Name,
    /// CLA, INS, P1 or P2, for 0 to 3.
    Header(usize),
    Data,
    Status,
    /// The type of cryptogram that GENERATE AC asks for.
    Cryptogram,
    /// Whether GENERATE AC asks for CDA.
    Cda,
    /// A value in the command's data, by the card's data object list.
    Tag(Tag),
}

const NAMED: [(&str, CommandField); 9] = [
    ("command", CommandField::Name),
    ("cla", CommandField::Header(0)),
    ("ins", CommandField::Header(1)),
    ("p1", CommandField::Header(2)),
    ("p2", CommandField::Header(3)),
    ("data", CommandField::Data),
    ("status", CommandField::Status),
    ("cryptogram", CommandField::Cryptogram),
    ("cda", CommandField::Cda),
];

impl CardField {
    /// Parses what follows `card.`, in lower case and without punctuation.
    pub(super) fn parse(word: &str) -> Option<Self> {
        if word == "agrees" {
            return Some(Self::Agrees);
        }
        let (occurrence, word) = word
            .strip_prefix("last")
            .map_or((Occurrence::First, word), |rest| (Occurrence::Last, rest));
        let (instruction, rest) = Instruction::ALL
            .iter()
            .find_map(|known| Some((*known, word.strip_prefix(&squash(known.name()))?)))?;
        let field = match NAMED.iter().find(|(name, _)| *name == rest) {
            _ if rest == "count" && occurrence == Occurrence::First => {
                return Some(Self::Count(instruction));
            }
            Some((_, field)) => *field,
            None => CommandField::Tag(rest.strip_prefix("tags").unwrap_or(rest).parse().ok()?),
        };
        field
            .exists_in(instruction)
            .then_some(Self::Command(occurrence, instruction, field))
    }
}

impl CommandField {
    pub fn exists_in(self, instruction: Instruction) -> bool {
        use Instruction::{
            ExternalAuthenticate, GenerateAc, GetProcessingOptions, InternalAuthenticate,
        };
        match self {
            Self::Cryptogram | Self::Cda => instruction == GenerateAc,
            Self::Tag(_) => matches!(
                instruction,
                GetProcessingOptions | InternalAuthenticate | GenerateAc | ExternalAuthenticate
            ),
            Self::Name | Self::Header(_) | Self::Data | Self::Status => true,
        }
    }
}

impl fmt::Display for CardField {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name =
            |instruction: &Instruction| instruction.name().to_lowercase().replace([' ', '/'], "_");
        match self {
            Self::Agrees => f.write_str("card.agrees"),
            Self::Count(instruction) => write!(f, "card.{}.count", name(instruction)),
            Self::Command(Occurrence::First, instruction, field) => {
                write!(f, "card.{}.{field}", name(instruction))
            }
            Self::Command(Occurrence::Last, instruction, field) => {
                write!(f, "card.last_{}.{field}", name(instruction))
            }
        }
    }
}

impl fmt::Display for CommandField {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tag(tag) => tag.fmt(f),
            named => NAMED
                .iter()
                .filter(|(_, field)| field == named)
                .try_for_each(|(name, _)| f.write_str(name)),
        }
    }
}
