//! One bit of a tag's value, found by its place or by its name.

use super::{Interface, Tag, sections::Extent};
use crate::text::{Unknown, excerpt, squash};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Bit {
    /// Counted from 1.
    pub byte: usize,
    pub mask: u8,
}

impl Bit {
    /// Takes a place such as `B1b8`, in which bit 8 is the highest, or the name that the tag's
    /// layout gives the bit.
    pub fn named(name: &str, tag: Option<Tag>) -> Result<Self, String> {
        let word = squash(name);
        if let Some((byte, bit)) = parse_place(&word) {
            if byte == 0 || !(1..=8).contains(&bit) {
                return Err(format!(
                    "`{}` is no bit: bytes count from 1, and bits from 1 to 8",
                    excerpt(name, 40)
                ));
            }
            return Ok(Self {
                byte,
                mask: 1 << (bit - 1),
            });
        }
        let mut known = Vec::new();
        for &interface in Interface::ALL {
            known.extend(tag.iter().flat_map(|tag| tag.named_bits(Some(interface))));
        }
        known.sort_by_key(|(label, bit)| (bit.byte, !bit.mask, *label));
        known.dedup();
        match known.iter().find(|(label, _)| squash(label) == word) {
            Some((_, bit)) => Ok(*bit),
            None if known.is_empty() => {
                Err("these bits have no names; write a bit's place, as in B1b8".to_owned())
            }
            None => {
                Err(Unknown::new("bit", name, known.iter().map(|(label, _)| *label)).to_string())
            }
        }
    }

    /// Returns `None` if the value is too short to have this bit.
    pub fn is_set_in(self, value: &[u8]) -> Option<bool> {
        Some(value.get(self.byte - 1)? & self.mask != 0)
    }

    /// Returns the bit's place, with its name if it has one.
    pub fn describe(self, tag: Option<Tag>, interface: Option<Interface>) -> String {
        let place = format!("byte {}, bit {}", self.byte, self.mask.ilog2() + 1);
        let known = tag.map(|tag| tag.named_bits(interface)).unwrap_or_default();
        match known.iter().find(|(_, bit)| *bit == self) {
            Some((label, _)) => format!("{place} ({label})"),
            None => place,
        }
    }
}

/// Returns the numbers of the byte and the bit in a word such as `b1b8`.
fn parse_place(word: &str) -> Option<(usize, u32)> {
    let (byte, bit) = word.strip_prefix('b')?.split_once('b')?;
    Some((byte.parse().ok()?, bit.parse().ok()?))
}

impl Tag {
    fn named_bits(self, interface: Option<Interface>) -> Vec<(&'static str, Bit)> {
        let mut bits = Vec::new();
        for section in self.sections(&vec![0; self.sectioned_length()], interface) {
            if let Extent::Bits(mask) = section.span
                && mask.is_power_of_two()
                && section.label != "reserved"
            {
                let byte = section.byte;
                bits.push((section.label, Bit { byte, mask }));
            }
        }
        bits
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bit_goes_by_its_place_or_its_name() {
        let named = |name| Bit::named(name, Some(Tag::TVR));
        for name in ["B2b7", "b2 B7", "Expired_Application"] {
            assert_eq!(
                named(name),
                Ok(Bit {
                    byte: 2,
                    mask: 0x40
                })
            );
        }
        assert_eq!(
            named("expird application").unwrap_err(),
            "unknown bit `expird application`; did you mean `expired application`?"
        );
        for wrong in ["B0b1", "B1b9", "B1b0", "reserved", ""] {
            assert!(named(wrong).is_err(), "{wrong}");
        }
    }
}
