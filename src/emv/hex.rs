//! Bytes written as hex digits.

use std::{
    fmt,
    ops::{Deref, RangeInclusive},
    str::FromStr,
};

use crate::text::{plural, text_type};

/// Bytes that are parsed from hex in either case with any white space, and displayed in upper case.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Hex(pub Vec<u8>);

text_type!(Hex, "Hex digits in either case; white space is ignored");

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum HexError {
    #[error("{character:?} at position {position} is not a hex digit")]
    Character { character: char, position: usize },
    #[error("odd number of hex digits ({digits}): the one at position {position} has no partner")]
    Odd { digits: usize, position: usize },
}

impl Hex {
    pub fn check_length(&self, allowed: RangeInclusive<usize>) -> Result<(), String> {
        if allowed.contains(&self.len()) {
            return Ok(());
        }
        let (least, most) = allowed.into_inner();
        let expected = if least == most {
            plural(most, "byte")
        } else {
            format!("{least} to {most} bytes")
        };
        Err(format!("expected {expected}, found {}", self.len()))
    }
}

impl FromStr for Hex {
    type Err = HexError;

    fn from_str(text: &str) -> Result<Self, HexError> {
        let mut bytes = Vec::with_capacity(text.len() / 2);
        let mut half = None;
        for (character, position) in text.chars().zip(1..).filter(|(c, _)| !c.is_whitespace()) {
            let digit = character.to_digit(16).ok_or(HexError::Character {
                character,
                position,
            })? as u8;
            match half.take() {
                Some((high, _)) => bytes.push(high << 4 | digit),
                None => half = Some((digit, position)),
            }
        }
        match half {
            Some((_, position)) => Err(HexError::Odd {
                digits: bytes.len() * 2 + 1,
                position,
            }),
            None => Ok(Self(bytes)),
        }
    }
}

impl fmt::Display for Hex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&hex::encode_upper(&self.0))
    }
}

impl Deref for Hex {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_digits_count() {
        assert_eq!(
            "9f 02\r\n\t0\u{a0}A".parse(),
            Ok(Hex(vec![0x9F, 0x02, 0x0A]))
        );
    }

    #[test]
    fn errors_give_the_position() {
        assert_eq!(
            "9F G2".parse::<Hex>(),
            Err(HexError::Character {
                character: 'G',
                position: 4
            })
        );
        assert_eq!(
            "9F 0 ".parse::<Hex>(),
            Err(HexError::Odd {
                digits: 3,
                position: 4
            })
        );
    }
}
