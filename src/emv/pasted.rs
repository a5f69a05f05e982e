//! TLV as people paste it from a card reader's output: with separators, and with the card's status word.

use std::str::FromStr;

use super::{
    DecodedList, Hex,
    apdu::StatusWord,
    hex::{HexError, as_typed, without_separators},
    tlv::{self, TlvError},
};

pub struct Pasted {
    pub list: DecodedList,
    pub status_word: Option<StatusWord>,
}

#[derive(Debug, thiserror::Error)]
pub enum PasteError {
    #[error(transparent)]
    Hex(#[from] HexError),
    #[error(transparent)]
    Tlv(#[from] TlvError),
}

impl PasteError {
    /// Splits the pasted text into what comes before the error, the byte or character at fault, and the rest.
    pub fn locate(&self, text: &str) -> [String; 3] {
        let (start, end) = match self {
            Self::Hex(HexError::Character { position, .. } | HexError::Odd { position, .. }) => {
                (position - 1, *position)
            }
            Self::Tlv(error) => {
                let spaced = without_separators(text);
                let digits =
                    spaced.chars().enumerate().filter(|(_, character)| character.is_ascii_hexdigit());
                let mut byte = digits.skip(error.offset() * 2).map(|(index, _)| index);
                byte.next()
                    .zip(byte.next())
                    .map_or((text.len(), text.len()), |(first, second)| (first, second + 1))
            }
        };
        let typed = as_typed(text);
        [(0, start), (start, end - start), (end, usize::MAX)]
            .map(|(skip, take)| typed.chars().skip(skip).take(take).collect())
    }

    /// Decodes as much as can be read in spite of the error.
    pub fn readable_part(&self, text: &str) -> DecodedList {
        let [before, ..] = self.locate(text);
        let readable = if let Self::Hex(_) = self { &before } else { text };
        let digits: String = without_separators(readable).split_whitespace().collect();
        DecodedList::new(&tlv::read(&hex::decode(&digits[..digits.len() / 2 * 2]).unwrap_or_default()))
    }
}

impl FromStr for Pasted {
    type Err = PasteError;

    fn from_str(text: &str) -> Result<Self, PasteError> {
        let bytes = Hex::pasted(text)?;
        let whole = tlv::parse(&bytes);
        // Some status words are also valid empty elements. 9000 is then read as a status word, but a known tag such
        // as 6F00 is read as an element.
        let ends_in_known_tag =
            whole.as_ref().is_ok_and(|list| list.elements.last().is_some_and(|last| last.tag.is_known()));
        let split = match *bytes {
            [ref body @ .., 0x90, 0x00] => Some((body, StatusWord([0x90, 0x00]))),
            [ref body @ .., first @ 0x61..=0x6F, second] if !ends_in_known_tag => {
                Some((body, StatusWord([first, second])))
            }
            _ => None,
        };
        Ok(match split.and_then(|(body, word)| Some((tlv::parse(body).ok()?, word))) {
            Some((list, word)) => Self { list: DecodedList::new(&list), status_word: Some(word) },
            None => Self { list: DecodedList::new(&whole?), status_word: None },
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::join;

    fn read(text: &str) -> String {
        let Pasted { list, status_word } = text.parse().unwrap();
        let tags = list.elements.iter().map(|element| element.tag.to_string());
        join(tags.chain(status_word.map(|word| format!("SW {}", word.hex()))), " ")
    }

    #[test]
    fn separators_are_skipped_and_a_status_word_is_told_from_data() {
        assert_eq!(read("6f:09:84:07:a0:00:00:00:03:10:10:90:00"), "6F SW 9000");
        assert_eq!(read("0x9C, 0x01, 0x00, 0x6A, 0x82"), "9C SW 6A82");
        assert_eq!(read("6D-00"), "SW 6D00");
        assert_eq!(read("9F36029000"), "9F36");
        assert_eq!(read("DF01026A82"), "DF01");
        assert_eq!(read("9C0100 6F00"), "9C 6F");
    }
}
