//! The expectation `emv`, and the names of the checks that it stands for.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;

use crate::{
    emv::{Interface, Tag, TsiBit, TvrBit},
    model::{TEXT_OR_MAP, TextOrMap, boolean},
    text::{Unknown, same_name, text_type},
};

/// Whether the whole payment is checked against the EMV books.
#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
#[serde(untagged)]
pub enum EmvExpectation {
    Whole(bool),
    Except(EmvExceptions),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct EmvExceptions {
    pub except: Vec<EmvCheck>,
}

impl EmvExpectation {
    /// Returns the checks that are not to be made, or `None` if no check is.
    pub fn exceptions(&self) -> Option<&[EmvCheck]> {
        match self {
            Self::Whole(false) => None,
            Self::Whole(true) => Some(&[]),
            Self::Except(exceptions) => Some(&exceptions.except),
        }
    }
}

impl FromStr for EmvExpectation {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        boolean(text).map(Self::Whole)
    }
}

impl<'de> Deserialize<'de> for EmvExpectation {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let visitor = TextOrMap {
            expected: "true, false, or {except}",
            convert: |exceptions| Ok(Self::Except(exceptions)),
        };
        deserializer.deserialize_newtype_struct(TEXT_OR_MAP, visitor)
    }
}

/// One check by the books, or a group of them. A variant with `None` is the whole group.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum EmvCheck {
    All,
    Selection,
    Commands,
    Dol(Option<Tag>),
    Tvr(Option<TvrBit>),
    Tsi(Option<TsiBit>),
    Cvm,
    Decision,
    Issuer,
    Outcome,
    UnpredictableNumber,
    Report,
}

text_type!(
    EmvCheck,
    "A check by the EMV books, such as tvr.new_card, or a group of them, such as tsi"
);

impl EmvCheck {
    const GROUPS: [Self; 11] = [
        Self::Selection,
        Self::Commands,
        Self::Dol(None),
        Self::Tvr(None),
        Self::Tsi(None),
        Self::Cvm,
        Self::Decision,
        Self::Issuer,
        Self::Outcome,
        Self::UnpredictableNumber,
        Self::Report,
    ];

    /// Returns the checks of a payment on this interface, with each bit by itself.
    pub fn all_for(interface: Interface) -> Vec<Self> {
        let members = |group| match (group, interface) {
            (Self::Tvr(_), Interface::Contact) => {
                Vec::from_iter(TvrBit::ALL.iter().map(|bit| Self::Tvr(Some(*bit))))
            }
            (Self::Tsi(_), Interface::Contact) => {
                Vec::from_iter(TsiBit::ALL.iter().map(|bit| Self::Tsi(Some(*bit))))
            }
            (
                Self::Tvr(_) | Self::Tsi(_) | Self::Cvm | Self::Decision | Self::Issuer,
                Interface::Contactless,
            ) => Vec::new(),
            _ => vec![group],
        };
        Self::GROUPS.into_iter().flat_map(members).collect()
    }

    pub fn includes(self, other: Self) -> bool {
        match self {
            Self::All => true,
            Self::Dol(None) | Self::Tvr(None) | Self::Tsi(None) => self.group() == other.group(),
            _ => self == other,
        }
    }

    fn group(self) -> &'static str {
        match self {
            Self::All => "emv",
            Self::Selection => "selection",
            Self::Commands => "commands",
            Self::Dol(_) => "dol",
            Self::Tvr(_) => "tvr",
            Self::Tsi(_) => "tsi",
            Self::Cvm => "cvm",
            Self::Decision => "decision",
            Self::Issuer => "issuer",
            Self::Outcome => "outcome",
            Self::UnpredictableNumber => "unpredictable_number",
            Self::Report => "report",
        }
    }

    fn group_named(name: &str) -> Result<Self, Unknown> {
        let mut groups = Self::GROUPS.into_iter();
        let found = groups.find(|group| same_name(group.group(), name));
        found.ok_or_else(|| Unknown::new("EMV check", name, Self::GROUPS.map(Self::group)))
    }

    fn member_named(self, name: &str) -> Result<Self, Box<dyn std::error::Error>> {
        match self {
            Self::Dol(_) => Ok(Self::Dol(Some(name.parse()?))),
            Self::Tvr(_) => Ok(Self::Tvr(Some(name.parse()?))),
            Self::Tsi(_) => Ok(Self::Tsi(Some(name.parse()?))),
            _ => Err(format!("`{}` is one check, and has no parts", self.group()).into()),
        }
    }
}

/// The `emv.` in front may be left out.
impl FromStr for EmvCheck {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let name = match text.split_once('.') {
            Some((first, rest)) if same_name(first, "emv") => rest,
            None if same_name(text, "emv") => return Ok(Self::All),
            _ => text,
        };
        let Some((group, member)) = name.split_once('.') else {
            return Self::group_named(name).map_err(|error| error.to_string());
        };
        let group = Self::group_named(group).map_err(|error| error.to_string())?;
        group
            .member_named(member)
            .map_err(|error| error.to_string())
    }
}

impl fmt::Display for EmvCheck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::All => f.write_str("emv"),
            Self::Dol(Some(tag)) => write!(f, "emv.dol.{tag}"),
            Self::Tvr(Some(bit)) => write!(f, "emv.tvr.{bit}"),
            Self::Tsi(Some(bit)) => write!(f, "emv.tsi.{bit}"),
            _ => write!(f, "emv.{}", self.group()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn named(name: &str) -> EmvCheck {
        name.parse().unwrap()
    }

    #[test]
    fn a_name_may_be_spelt_in_any_way() {
        for name in ["tvr.new_card", "emv.tvr.new_card", "EMV.TVR.New Card"] {
            assert_eq!(named(name), EmvCheck::Tvr(Some(TvrBit::NewCard)));
        }
    }

    #[test]
    fn a_group_includes_only_its_own_checks() {
        assert!(named("tsi").includes(named("tsi.script_processing")));
        assert!(!named("tsi").includes(named("tvr.new_card")));
        assert!(!named("dol.9F02").includes(named("dol.9F03")));
        assert!(!named("dol.9F02").includes(named("dol")));
    }

    #[test]
    fn a_misspelt_name_gets_a_suggestion() {
        assert_eq!(
            "tvr.new_crad".parse::<EmvCheck>().unwrap_err(),
            "unknown bit of the TVR `new_crad`; did you mean `new_card`?"
        );
    }
}
