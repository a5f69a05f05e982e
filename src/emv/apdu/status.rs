//! The status words of a card's responses.

use std::fmt;

/// The two bytes that end a card's response.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct StatusWord(pub [u8; 2]);

impl StatusWord {
    pub const SUCCESS: Self = Self([0x90, 0x00]);
    pub const APPLICATION_BLOCKED: Self = Self([0x62, 0x83]);
    pub const AUTHENTICATION_FAILED: Self = Self([0x63, 0x00]);
    pub const WRONG_LENGTH: Self = Self([0x67, 0x00]);
    pub const PIN_BLOCKED: Self = Self([0x69, 0x83]);
    pub const DATA_INVALIDATED: Self = Self([0x69, 0x84]);
    pub const CONDITIONS_NOT_SATISFIED: Self = Self([0x69, 0x85]);
    pub const MAC_MISSING: Self = Self([0x69, 0x87]);
    pub const MAC_WRONG: Self = Self([0x69, 0x88]);
    pub const WRONG_DATA: Self = Self([0x6A, 0x80]);
    pub const NOT_SUPPORTED: Self = Self([0x6A, 0x81]);
    pub const FILE_NOT_FOUND: Self = Self([0x6A, 0x82]);
    pub const RECORD_NOT_FOUND: Self = Self([0x6A, 0x83]);
    pub const WRONG_PARAMETERS: Self = Self([0x6A, 0x86]);
    pub const DATA_NOT_FOUND: Self = Self([0x6A, 0x88]);
    pub const UNKNOWN_INSTRUCTION: Self = Self([0x6D, 0x00]);
    pub const UNKNOWN_CLASS: Self = Self([0x6E, 0x00]);

    /// Returns the meaning that ISO 7816-4 and EMV give this status word.
    pub fn meaning(self) -> Option<&'static str> {
        Some(match self.0 {
            [0x90, 0x00] => "success",
            [0x61, _] => "more bytes are waiting",
            [0x62, 0x83] => "the application is blocked",
            [0x63, 0x00] => "authentication failed",
            [0x63, 0xC0..=0xCF] => "wrong PIN; the last digit is the number of tries left",
            [0x67, 0x00] => "wrong length",
            [0x69, 0x83] => "the PIN is blocked",
            [0x69, 0x84] => "the referenced data is blocked",
            [0x69, 0x85] => "conditions of use not satisfied",
            [0x69, 0x87] => "the MAC is missing",
            [0x69, 0x88] => "the MAC is wrong",
            [0x6A, 0x80] => "wrong data",
            [0x6A, 0x81] => "function not supported",
            [0x6A, 0x82] => "file not found",
            [0x6A, 0x83] => "record not found",
            [0x6A, 0x86] => "wrong P1 or P2",
            [0x6A, 0x88] => "data not found",
            [0x6C, _] => "wrong Le; the second byte is the right one",
            [0x6D, 0x00] => "instruction not supported",
            [0x6E, 0x00] => "class not supported",
            _ => return None,
        })
    }

    /// Whether ISO 7816 allows these bytes as a status word.
    pub fn is_valid(self) -> bool {
        matches!(self.0, [0x61..=0x6F | 0x90..=0x9F, _])
    }

    pub fn hex(self) -> String {
        hex::encode_upper(self.0)
    }
}

impl fmt::Display for StatusWord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.hex())?;
        if let Some(meaning) = self.meaning() {
            write!(f, " = {meaning}")?;
        }
        Ok(())
    }
}
