//! What a terminal reports about a payment, and the form in which it may be kept.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use utoipa::ToSchema;

use super::{Hex, Masking, Tag, tlv};
use crate::text::{named_enum, plural};

/// How a VERIFY command starts, for a plain and for an enciphered offline PIN.
const VERIFY_COMMANDS: [&str; 2] = ["00200080", "00200088"];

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

/// A terminal's report, as it wrote it. This has neither `Serialize` nor `Debug`: the only way from
/// here to the store or a log is through [`Kept`].
#[derive(Clone, Default)]
pub struct RawReport {
    pub trd: Option<String>,
    pub authorization: Option<String>,
    pub completion: Option<String>,
    pub pin_block: Option<String>,
    pub logs: BTreeMap<Log, String>,
}

impl RawReport {
    /// Masks one of this report's lists of TLV.
    pub fn keep_tlv(&self, text: &str, masking: Masking) -> Kept {
        match text.parse::<Hex>().ok().and_then(|bytes| masking.list(&bytes.to_string())) {
            Some(masked) => Kept(Form::Text(self.without_pin_block(masked))),
            // Where the TLV is broken, any 99 may be the tag of a PIN.
            None if text.contains("99") => Kept::withheld(text),
            None => self.keep_text(text, masking),
        }
    }

    /// Keeps one of this report's texts that has no structure to mask by.
    pub fn keep_text(&self, text: &str, masking: Masking) -> Kept {
        if masking == Masking::PinsOnly && self.may_show_pin(text) {
            Kept::withheld(text)
        } else {
            Kept::opaque(text, masking)
        }
    }

    /// Masks one tag's value from this report, or a pattern for it.
    pub fn mask_value(&self, tag: Tag, digits: &str, masking: Masking) -> String {
        self.without_pin_block(masking.value(tag, digits))
    }

    /// A terminal may repeat its PIN block under a tag of its own.
    fn without_pin_block(&self, digits: String) -> String {
        match self.pin_block.as_deref().map(hex_digits) {
            Some(block) if block.len() >= 16 => digits.replace(&block, &"*".repeat(block.len())),
            _ => digits,
        }
    }

    fn may_show_pin(&self, text: &str) -> bool {
        let lists = [&self.authorization, &self.completion].into_iter().flatten().chain(self.logs.values());
        let tagged = lists.filter_map(|list| {
            let bytes: Hex = list.parse().ok()?;
            Some(hex::encode_upper(tlv::find(&tlv::parse(&bytes).ok()?, Tag::PIN_DATA)?.value))
        });
        let mut signs =
            tagged.chain(self.pin_block.as_deref().map(hex_digits)).chain(VERIFY_COMMANDS.map(str::to_owned));
        let digits = hex_digits(text);
        let letters: String = text.chars().filter(char::is_ascii_alphabetic).collect();
        signs.any(|sign| !sign.is_empty() && digits.contains(&sign))
            || letters.to_ascii_lowercase().contains("pinblock")
    }
}

fn hex_digits(text: &str) -> String {
    text.chars().filter(char::is_ascii_hexdigit).map(|c| c.to_ascii_uppercase()).collect()
}

/// Text that is safe to store. In TLV, `*` stands for each masked digit; text that cannot be masked
/// is kept as its length and hash.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Kept(#[schema(inline)] Form);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(untagged)]
enum Form {
    Text(String),
    Withheld { length: usize, sha256: String },
}

impl Kept {
    /// Keeps text that may hold card data in a form that we do not know.
    pub fn opaque(text: &str, masking: Masking) -> Self {
        match masking {
            Masking::Full => Self::withheld(text),
            Masking::PinsOnly => Self(Form::Text(text.to_owned())),
        }
    }

    pub fn withheld(bytes: impl AsRef<[u8]>) -> Self {
        Self(Form::Withheld { length: bytes.as_ref().len(), sha256: hex::encode(Sha256::digest(bytes)) })
    }

    pub fn text(&self) -> Option<&str> {
        match &self.0 {
            Form::Text(text) => Some(text),
            Form::Withheld { .. } => None,
        }
    }
}

impl fmt::Display for Kept {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Form::Text(text) => f.write_str(text),
            Form::Withheld { length, sha256 } => {
                write!(f, "withheld: {}, SHA-256 {sha256}", plural(*length, "byte"))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_pin() -> RawReport {
        RawReport {
            pin_block: Some("1a2b3c4d5e6f7081".to_owned()),
            authorization: Some("9908AABBCCDDEEFF0011".to_owned()),
            ..RawReport::default()
        }
    }

    #[test]
    fn broken_tlv_is_kept_as_its_length_and_hash() {
        assert_eq!(
            RawReport::default().keep_tlv("abc", Masking::Full).to_string(),
            "withheld: 3 bytes, SHA-256 ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
        );
    }

    #[test]
    fn a_pin_block_under_another_tag_is_masked() {
        let kept = with_pin().keep_tlv("df01 08 1a2b3c4d5e6f7081", Masking::PinsOnly);
        assert_eq!(kept.text(), Some("DF0108****************"));
    }

    #[test]
    fn keeping_card_data_keeps_no_text_that_may_show_a_pin() {
        let report = with_pin();
        for text in ["pin=1A 2B 3C 4D 5E 6F 70 81", "sent aabbccddeeff0011", "> 00 20 00 80 08 24 12 34"] {
            assert_eq!(report.keep_text(text, Masking::PinsOnly).text(), None, "{text}");
        }
        assert_eq!(report.keep_tlv("99081234", Masking::PinsOnly).text(), None);
        assert_eq!(report.keep_text("> 00 A4 04 00", Masking::PinsOnly).text(), Some("> 00 A4 04 00"));
    }
}
