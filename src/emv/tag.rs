//! BER-TLV tags.

use std::{fmt, ops::RangeInclusive, str::FromStr};

use super::{Hex, hex::HexError};
use crate::text::{excerpt, text_type};

/// A tag, stored as its bytes. EMV's `9F02` is not minimal BER, and its tag number would equal that
/// of `82`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Tag(pub(super) u64);

text_type!(Tag, "A BER-TLV tag in hex, such as 9F02");

impl Tag {
    pub const MAX_BYTES: usize = 8;
    /// The lengths that the value of [`Self::AID`] may have.
    pub const AID_BYTES: RangeInclusive<usize> = 5..=16;

    pub const AID: Self = Self(0x4F);
    pub const LABEL: Self = Self(0x50);
    pub const TRACK_2: Self = Self(0x57);
    pub const PAN: Self = Self(0x5A);
    pub const DIRECTORY_ENTRY: Self = Self(0x61);
    pub const FCI: Self = Self(0x6F);
    pub const RECORD: Self = Self(0x70);
    pub const SCRIPT_BEFORE: Self = Self(0x71);
    pub const SCRIPT_AFTER: Self = Self(0x72);
    pub const RESPONSE_FORMAT_2: Self = Self(0x77);
    pub const RESPONSE_FORMAT_1: Self = Self(0x80);
    pub const AIP: Self = Self(0x82);
    pub const COMMAND_TEMPLATE: Self = Self(0x83);
    pub const DEDICATED_FILE_NAME: Self = Self(0x84);
    pub const SCRIPT_COMMAND: Self = Self(0x86);
    pub const PRIORITY: Self = Self(0x87);
    pub const DIRECTORY_FILE: Self = Self(0x88);
    pub const RESPONSE_CODE: Self = Self(0x8A);
    pub const CDOL_1: Self = Self(0x8C);
    pub const CDOL_2: Self = Self(0x8D);
    pub const CVM_LIST: Self = Self(0x8E);
    pub const CA_KEY_INDEX: Self = Self(0x8F);
    pub const ISSUER_CERTIFICATE: Self = Self(0x90);
    pub const ISSUER_AUTHENTICATION_DATA: Self = Self(0x91);
    pub const ISSUER_REMAINDER: Self = Self(0x92);
    pub const STATIC_SIGNATURE: Self = Self(0x93);
    pub const AFL: Self = Self(0x94);
    pub const TVR: Self = Self(0x95);
    pub const PIN_DATA: Self = Self(0x99);
    pub const DATE: Self = Self(0x9A);
    pub const TSI: Self = Self(0x9B);
    pub const TRANSACTION_TYPE: Self = Self(0x9C);
    pub const FCI_PROPRIETARY: Self = Self(0xA5);
    pub const EXPIRY_DATE: Self = Self(0x5F24);
    pub const CURRENCY: Self = Self(0x5F2A);
    pub const PAN_SEQUENCE_NUMBER: Self = Self(0x5F34);
    pub const CURRENCY_EXPONENT: Self = Self(0x5F36);
    pub const AMOUNT: Self = Self(0x9F02);
    pub const OTHER_AMOUNT: Self = Self(0x9F03);
    pub const TERMINAL_AID: Self = Self(0x9F06);
    pub const ISSUER_APPLICATION_DATA: Self = Self(0x9F10);
    pub const LAST_ONLINE_ATC: Self = Self(0x9F13);
    pub const PIN_TRY_COUNTER: Self = Self(0x9F17);
    pub const TERMINAL_COUNTRY: Self = Self(0x9F1A);
    pub const TRACK_2_DISCRETIONARY_DATA: Self = Self(0x9F20);
    pub const TIME: Self = Self(0x9F21);
    pub const CRYPTOGRAM: Self = Self(0x9F26);
    pub const CRYPTOGRAM_INFORMATION: Self = Self(0x9F27);
    pub const PIN_CERTIFICATE: Self = Self(0x9F2D);
    pub const PIN_EXPONENT: Self = Self(0x9F2E);
    pub const PIN_REMAINDER: Self = Self(0x9F2F);
    pub const ISSUER_EXPONENT: Self = Self(0x9F32);
    pub const TERMINAL_CAPABILITIES: Self = Self(0x9F33);
    pub const CVM_RESULTS: Self = Self(0x9F34);
    pub const TERMINAL_TYPE: Self = Self(0x9F35);
    pub const ATC: Self = Self(0x9F36);
    pub const UNPREDICTABLE_NUMBER: Self = Self(0x9F37);
    pub const PDOL: Self = Self(0x9F38);
    pub const ADDITIONAL_CAPABILITIES: Self = Self(0x9F40);
    pub const DATA_AUTHENTICATION_CODE: Self = Self(0x9F45);
    pub const ICC_CERTIFICATE: Self = Self(0x9F46);
    pub const ICC_EXPONENT: Self = Self(0x9F47);
    pub const ICC_REMAINDER: Self = Self(0x9F48);
    pub const DDOL: Self = Self(0x9F49);
    pub const STATIC_TAG_LIST: Self = Self(0x9F4A);
    pub const DYNAMIC_SIGNATURE: Self = Self(0x9F4B);
    pub const DYNAMIC_NUMBER: Self = Self(0x9F4C);
    pub const LOG_ENTRY: Self = Self(0x9F4D);
    pub const LOG_FORMAT: Self = Self(0x9F4F);
    pub const EXTENDED_SELECTION: Self = Self(0x9F29);
    pub const KERNEL_ID: Self = Self(0x9F2A);
    pub const TTQ: Self = Self(0x9F66);
    /// In kernel 2, this tag is the list for COMPUTE CRYPTOGRAPHIC CHECKSUM.
    pub const CARD_AUTHENTICATION_DATA: Self = Self(0x9F69);
    /// In kernel 2, this tag is the third party data.
    pub const FORM_FACTOR: Self = Self(0x9F6E);
    pub const CARDHOLDER_INTERACTION: Self = Self(0xDF4B);
    pub const ERROR_INDICATION: Self = Self(0xDF8115);
    pub const USER_INTERFACE_REQUEST: Self = Self(0xDF8116);
    pub const OUTCOME: Self = Self(0xDF8129);
    /// The template that the simulator wraps each of its signals in.
    pub const SIGNAL: Self = Self(0xE1);
    pub const DATA_RECORD: Self = Self(0xFF8105);
    pub const DISCRETIONARY_DATA: Self = Self(0xFF8106);
    pub const KERNEL_8_OUTCOME: Self = Self(0x9F8210);
    pub const KERNEL_8_ERROR_INDICATION: Self = Self(0x9F8204);
    pub const KERNEL_8_USER_INTERFACE_REQUEST: Self = Self(0x9F8205);
    pub const KERNEL_8_DATA_RECORD: Self = Self(0xBF8102);
    pub const KERNEL_8_DISCRETIONARY_DATA: Self = Self(0xBF8103);

    /// Makes a tag from its bytes written as one number, such as `0x9F02`.
    pub const fn new(bytes: u64) -> Self {
        Self(bytes)
    }

    /// Returns the tag's bytes as one number, as [`Self::new`] takes them.
    pub const fn number(self) -> u64 {
        self.0
    }

    /// Splits off the tag that `bytes` starts with. Returns `None` if the tag is incomplete or too
    /// long.
    pub(super) fn split(bytes: &[u8]) -> Option<(Self, &[u8])> {
        let (first, rest) = bytes.split_first()?;
        let mut length = 1;
        if first & 0x1F == 0x1F {
            // More bytes follow, up to one whose top bit is clear.
            let mut following = rest.iter().take(Self::MAX_BYTES - 1);
            length += 1 + following.position(|byte| byte & 0x80 == 0)?;
        }
        let (tag, rest) = bytes.split_at(length);
        let number = tag
            .iter()
            .fold(0, |number, &byte| number << 8 | u64::from(byte));
        Some((Self(number), rest))
    }

    pub fn bytes(self) -> impl Iterator<Item = u8> {
        self.0
            .to_be_bytes()
            .into_iter()
            .skip_while(|&byte| byte == 0)
    }

    /// Whether this tag's bytes occur anywhere in `bytes`.
    pub fn occurs_in(self, bytes: &[u8]) -> bool {
        let own: Vec<_> = self.bytes().collect();
        bytes.windows(own.len()).any(|window| window == own)
    }

    /// Whether this tag may really be a filler byte `FF` followed by the tag `other`.
    pub fn may_be_filler_before(self, other: Self) -> bool {
        let with_filler = || std::iter::once(0xFF).chain(other.bytes());
        self.bytes().take(with_filler().count()).eq(with_filler()) && !self.is_known()
    }

    /// Whether the value is itself a list of TLV.
    pub fn is_constructed(self) -> bool {
        self.bytes().next().is_some_and(|first| first & 0x20 != 0)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum TagError {
    #[error("`{0}` is not a tag: {1}")]
    Hex(String, HexError),
    #[error("`{0}` is not one whole BER-TLV tag, such as 9C, 9F02 or DF8129")]
    Shape(String),
}

impl FromStr for Tag {
    type Err = TagError;

    fn from_str(text: &str) -> Result<Self, TagError> {
        let written = || excerpt(text, 40).into_owned();
        let bytes: Hex = text
            .parse()
            .map_err(|error| TagError::Hex(written(), error))?;
        match Self::split(&bytes) {
            Some((tag, [])) if tag.0 != 0 => Ok(tag),
            _ => Err(TagError::Shape(written())),
        }
    }
}

impl fmt::Display for Tag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Hex(self.bytes().collect()).fmt(f)
    }
}

impl fmt::Debug for Tag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tag_keeps_its_bytes() {
        for text in ["06", "82", "9F02", "DF8129", "DFDFDF01"] {
            assert_eq!(
                text.to_lowercase().parse::<Tag>().unwrap().to_string(),
                text
            );
        }
    }

    #[test]
    fn only_one_whole_tag_is_a_tag() {
        for text in [
            "",
            "00",
            "9F",
            "9F81",
            "9C01",
            "9F0206",
            "9G",
            "DF8181818181818101",
        ] {
            assert!(text.parse::<Tag>().is_err(), "{text}");
        }
    }
}
