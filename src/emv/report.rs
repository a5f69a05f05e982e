//! What a terminal reports about a payment, before masking.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use utoipa::ToSchema;

use super::{
    Hex, List, Masking,
    outcome::{OutcomeStatus, Structure},
    tlv,
};
use crate::text::{named_enum, plural};

named_enum! {
    pub enum Log as "log" {
        MetaData = "meta_data",
        Telemetry = "telemetry",
        Config = "config",
        Trd = "trd",
        AllTags = "all_tags",
        Apdus = "apdus",
        Trace = "trace",
        Signals = "signals",
    }
}

impl Log {
    pub fn is_tlv(self) -> bool {
        matches!(self, Self::Trd | Self::AllTags | Self::Signals)
    }
}

/// A terminal's report, as the terminal wrote it. It has neither `Serialize` nor `Debug`, so it cannot reach the
/// store or a log until it has been turned into [`MaskedText`].
#[derive(Clone, Default)]
pub struct RawReport {
    pub outcome_status: Option<OutcomeStatus>,
    pub trd: Option<String>,
    pub authorization: Option<String>,
    pub completion: Option<String>,
    pub pin_block: Option<String>,
    pub logs: BTreeMap<Log, String>,
}

/// Returns the value of each outcome parameter set in an authorization or a completion, in order.
pub fn outcomes_in(part: Option<&str>) -> Vec<Hex> {
    let list = tlv::read(&part.unwrap_or_default().parse::<Hex>().unwrap_or_default());
    let outcomes = list.walk().filter(|element| Structure::of(element.tag) == Some(Structure::Outcome));
    outcomes.map(|outcome| Hex(outcome.value.to_vec())).collect()
}

impl RawReport {
    /// Returns the value of each outcome parameter set, in the order in which the kernel reported them.
    pub fn outcomes(&self) -> Vec<Hex> {
        [&self.authorization, &self.completion].iter().flat_map(|part| outcomes_in(part.as_deref())).collect()
    }
}

/// Text that is safe to store. In TLV, `*` stands for each masked digit; text that cannot be masked
/// is kept as its length and hash.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[schema(as = MaskedText)]
pub struct MaskedText(#[schema(inline)] Form);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(untagged)]
enum Form {
    Text(String),
    Withheld { length: usize, sha256: String },
}

impl MaskedText {
    pub(super) fn masked(text: String) -> Self {
        Self(Form::Text(text))
    }

    /// Wraps text of an unknown format. It may hold card data, so full masking withholds it.
    pub fn opaque(text: &str, masking: Masking) -> Self {
        match masking {
            Masking::Full => Self::withheld(text),
            Masking::PinsOnly => Self(Form::Text(text.to_owned())),
        }
    }

    /// Keeps only the length and the hash of these bytes.
    pub fn withheld(bytes: impl AsRef<[u8]>) -> Self {
        Self(Form::Withheld { length: bytes.as_ref().len(), sha256: hex::encode(Sha256::digest(bytes)) })
    }

    pub fn text(&self) -> Option<&str> {
        match &self.0 {
            Form::Text(text) => Some(text),
            Form::Withheld { .. } => None,
        }
    }

    /// Reads the text as TLV. Returns `None` if the text was withheld or is not hex.
    pub fn tlv(&self) -> Option<List> {
        tlv::read_masked(self.text()?)
    }
}

impl fmt::Display for MaskedText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Form::Text(text) => f.write_str(text),
            Form::Withheld { length, sha256 } => {
                write!(f, "withheld: {}, SHA-256 {sha256}", plural(*length, "byte"))
            }
        }
    }
}
