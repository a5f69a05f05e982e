//! How the issuer answers a payment, and what a test expects it to find.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use utoipa::ToSchema;

use crate::model::definition::text_or_map::text_or_map;
use crate::{
    emv::{Hex, apdu::Instruction},
    model::AnyOf,
    text::{Unknown, named_enum, same_name, text_type},
};

/// It has at most one of `decision` and `response_code`. With neither, the issuer approves.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct IssuerSettings {
    pub decision: Option<IssuerDecision>,
    pub response_code: Option<ResponseCode>,
    pub arpc: Option<Arpc>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub scripts: Vec<IssuerScript>,
    /// Whether the test may pass although the terminal did not ask the issuer, or did not wait for
    /// its answer.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub optional: bool,
}

named_enum! {
    pub enum IssuerDecision as "decision" {
        Approve = "approve",
        Decline = "decline",
        Unreachable = "unreachable",
    }
}

named_enum! {
    pub enum Arpc as "kind of ARPC" {
        Valid = "valid",
        Wrong = "wrong",
        None = "none",
    }
}

/// The value of tag 8A.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ResponseCode(pub [u8; 2]);

text_type!(ResponseCode, "Two letters or digits, such as 51");

impl ResponseCode {
    pub const APPROVED: Self = Self(*b"00");
    pub const DECLINED: Self = Self(*b"05");

    /// These are the approvals of ISO 8583.
    pub fn approves(self) -> bool {
        matches!(&self.0, b"00" | b"08" | b"10" | b"11")
    }
}

impl FromStr for ResponseCode {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match <[u8; 2]>::try_from(text.trim().to_ascii_uppercase().as_bytes()) {
            Ok(code) if code.iter().all(u8::is_ascii_alphanumeric) => Ok(Self(code)),
            _ => Err("a response code is two letters or digits, such as 05 or 51"),
        }
    }
}

impl fmt::Display for ResponseCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.escape_ascii().fmt(f)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(untagged)]
pub enum IssuerScript {
    Commands(ScriptCommands),
    /// A whole element with tag 71 or 72. It is sent as it is, even if it is broken.
    Template(Hex),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ScriptCommands {
    /// Whether the script is for before the final GENERATE AC (tag 71), and not for after it (tag
    /// 72).
    #[serde(default)]
    pub before: bool,
    #[schema(value_type = Vec<ScriptCommand>)]
    pub command: AnyOf<ScriptCommand>,
}

text_or_map!(
    IssuerScript,
    "a command, a template in hex, or {before, command}",
    ScriptCommands => |script| Ok(Self::Commands(script))
);

impl FromStr for IssuerScript {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.parse::<Hex>() {
            Ok(bytes) if matches!(bytes.first(), Some(0x71 | 0x72)) => Ok(Self::Template(bytes)),
            _ => Ok(Self::Commands(ScriptCommands {
                before: false,
                command: text.parse::<ScriptCommand>()?.into(),
            })),
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum ScriptCommand {
    /// The issuer adds the MAC.
    Named(Instruction),
    /// It is sent as it is.
    Bytes(Hex),
}

text_type!(
    ScriptCommand,
    "A script command's name, or a whole command in hex"
);

impl FromStr for ScriptCommand {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        use Instruction::{ApplicationBlock, ApplicationUnblock, CardBlock, PinChangeUnblock};
        let known = [
            ApplicationBlock,
            ApplicationUnblock,
            CardBlock,
            PinChangeUnblock,
        ];
        if let Some(named) = known.iter().find(|known| same_name(known.name(), text)) {
            return Ok(Self::Named(*named));
        }
        match text.parse::<Hex>() {
            Ok(bytes) => {
                bytes.check_length(4..=261)?;
                Ok(Self::Bytes(bytes))
            }
            Err(error) if text.starts_with(|first: char| first.is_ascii_digit()) => {
                Err(error.to_string())
            }
            Err(_) => {
                Err(Unknown::new("script command", text, known.map(Instruction::name)).to_string())
            }
        }
    }
}

impl fmt::Display for ScriptCommand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Named(instruction) => instruction.fmt(f),
            Self::Bytes(bytes) => bytes.fmt(f),
        }
    }
}

#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct IssuerExpectations {
    #[schema(value_type = Option<Vec<ArqcStatus>>)]
    pub arqc: Option<AnyOf<ArqcStatus>>,
    /// Whether the terminal sends its host a reversal. Only `swittest poi --host` sees that.
    pub reversal: Option<bool>,
}

named_enum! {
    pub enum ArqcStatus as "state of the ARQC" {
        Valid = "valid",
        /// The cryptogram is wrong, or a tag that it covers is missing.
        Invalid = "invalid",
        /// The terminal did not ask the issuer.
        None = "none",
    }
}
