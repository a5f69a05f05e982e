//! Assertions. Tests, scripts and wiki cells are all converted to these before they are judged.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    emv::Tag,
    model::{CardField, CommandField, FieldPath, Matcher, ValueKind},
    text::{excerpt, plural},
};

pub const PRESENT: &str = "present";
pub const ABSENT: &str = "absent";

/// One expectation of one field.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Assertion {
    pub field: FieldPath,
    pub expected: Expected,
    /// The value must be there, and be any other.
    pub negated: bool,
}

/// A list means any of its members.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Expected {
    Names(Vec<String>),
    Patterns(Vec<Matcher>),
    Present(bool),
    Numbers(Vec<u64>),
    AtLeast(u64),
    AtMost(u64),
}

impl FieldPath {
    /// Fails if the field cannot satisfy the matcher. A card may ask for a tag in any length.
    pub fn check(self, matcher: &Matcher) -> Result<(), String> {
        matcher.check(self.tag(), &|length| {
            let wanted = match self {
                Self::Value(.., tag) if length > 0 => return tag.check_length(length),
                Self::Card(CardField::Command(.., CommandField::Header(_))) => 1,
                Self::Card(CardField::Command(.., CommandField::Status)) => 2,
                _ => return Ok(()),
            };
            if length != wanted {
                return Err(format!(
                    "expected {}, found {length}",
                    plural(wanted, "byte")
                ));
            }
            Ok(())
        })
    }

    /// Returns the tag whose value this field is.
    pub fn tag(self) -> Option<Tag> {
        if let ValueKind::Tag(tag) = self.kind() {
            Some(tag)
        } else {
            None
        }
    }

    pub fn is(self, expected: Expected) -> Assertion {
        Assertion {
            field: self,
            expected,
            negated: false,
        }
    }
}

pub fn boolean(written: &str) -> Result<bool, String> {
    match written.trim().to_ascii_lowercase().as_str() {
        "true" | "yes" => Ok(true),
        "false" | "no" => Ok(false),
        _ => Err(format!(
            "`{}` is neither true nor false",
            excerpt(written, 40)
        )),
    }
}
