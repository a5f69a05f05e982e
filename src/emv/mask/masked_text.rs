//! The form in which text from a terminal may be stored.

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::masking::Masking;
use crate::{
    emv::{List, tlv},
    text::plural,
};

/// Text that is safe to store. In TLV, `*` stands for each masked digit; text that cannot be masked
/// is kept as its length.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct MaskedText(#[schema(inline)] Form);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(untagged)]
enum Form {
    Text(String),
    Withheld { length: usize },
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

    /// Keeps only the length of these bytes. A hash would give a PIN away to anyone who knows the
    /// rest and tries all.
    pub fn withheld(bytes: impl AsRef<[u8]>) -> Self {
        Self(Form::Withheld {
            length: bytes.as_ref().len(),
        })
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
            Form::Withheld { length } => write!(f, "withheld: {}", plural(*length, "byte")),
        }
    }
}
