//! Splits a tag's value into named bits and bytes.

use std::{collections::BTreeMap, fmt};

use super::{
    Interface, Tag,
    layouts::{self, BitGroup, ByteLayout, CVM_RESULTS},
    outcome::{Coding, Structure, StructureField},
};

/// Some bits of one byte, or some whole bytes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Section {
    /// The number of the first byte, counted from 1.
    pub byte: usize,
    pub span: Extent,
    pub label: &'static str,
    pub reading: Reading,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    /// The bits of one byte under this mask.
    Bits(u8),
    Bytes(usize),
}

#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
#[serde(untagged)]
pub enum Reading {
    Flag(bool),
    Value(String),
}

impl Section {
    /// Returns a position such as `byte 1, bit 8`. As in EMV, bit 1 is the lowest.
    pub fn place(&self) -> String {
        match self.span {
            Extent::Bits(0xFF) | Extent::Bytes(1) => format!("byte {}", self.byte),
            Extent::Bytes(count) => format!("bytes {}-{}", self.byte, self.byte + count - 1),
            Extent::Bits(mask) if mask.count_ones() == 1 => {
                format!("byte {}, bit {}", self.byte, mask.ilog2() + 1)
            }
            Extent::Bits(mask) => {
                format!(
                    "byte {}, bits {}-{}",
                    self.byte,
                    mask.ilog2() + 1,
                    mask.trailing_zeros() + 1
                )
            }
        }
    }

    fn last_byte(&self) -> usize {
        match self.span {
            Extent::Bits(_) => self.byte,
            Extent::Bytes(count) => self.byte + count - 1,
        }
    }

    /// Sorts by byte, and within a byte from the highest bit.
    fn order(&self) -> (usize, u8) {
        match self.span {
            Extent::Bits(mask) => (self.byte, !mask),
            Extent::Bytes(_) => (self.byte, 0),
        }
    }

    /// Whether the section is anything other than a clear flag.
    pub fn is_worth_showing(&self) -> bool {
        self.reading != Reading::Flag(false)
    }
}

impl fmt::Display for Reading {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Flag(true) => "set",
            Self::Flag(false) => "clear",
            Self::Value(value) => value,
        })
    }
}

impl fmt::Display for Section {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.reading {
            Reading::Flag(true) => write!(f, "{}: {}", self.place(), self.label),
            reading => write!(f, "{}: {reading}", self.label),
        }
    }
}

impl Tag {
    /// Returns the length of a value that has all the tag's sections, or zero if the tag has none.
    pub fn sectioned_length(self) -> usize {
        // A CVM list has no fixed length, so it counts as its two amounts and one rule.
        let zeros: &[u8] = if self == Tag::CVM_LIST {
            &[0; 10]
        } else {
            &[0; 32]
        };
        self.sections(zeros, None)
            .iter()
            .map(Section::last_byte)
            .max()
            .unwrap_or(0)
    }

    /// Returns the sections that the value is long enough for. Bits without a name become
    /// "reserved" flags.
    pub fn sections(self, value: &[u8], interface: Option<Interface>) -> Vec<Section> {
        let mut sections = Vec::new();
        if let Some(structure) = Structure::of(self) {
            for field in structure.fields() {
                sections.extend(field_section(field, value));
            }
        } else if self == Tag::CVM_LIST {
            sections = cvm_list_sections(value);
        } else {
            for (index, (layout, byte)) in
                layouts::of(self, interface).iter().zip(value).enumerate()
            {
                sections.extend(byte_sections(layout, index + 1, *byte));
            }
        }
        sections.extend(reserved_flags(&sections, value));
        sections.sort_by_key(Section::order);
        sections
    }

    /// Pairs the sections in which two values of the same length differ.
    pub fn differing_sections(
        self,
        one: &[u8],
        other: &[u8],
        interface: Option<Interface>,
    ) -> impl Iterator<Item = (Section, Section)> {
        self.sections(one, interface)
            .into_iter()
            .zip(self.sections(other, interface))
            .filter(|(one, other)| one != other)
    }

    /// Describes each of those sections.
    pub fn differences(
        self,
        expected: &[u8],
        actual: &[u8],
        interface: Option<Interface>,
    ) -> Vec<String> {
        self.differing_sections(expected, actual, interface)
            .map(|(expected, actual)| {
                format!(
                    "{} ({}): expected {}, is {}",
                    actual.place(),
                    actual.label,
                    expected.reading,
                    actual.reading
                )
            })
            .collect()
    }
}

fn field_section(field: &StructureField, value: &[u8]) -> Option<Section> {
    let span = match field.coding {
        Coding::Coded(mask, _) | Coding::Flag(mask, _) => Extent::Bits(mask),
        Coding::Bytes(count) => Extent::Bytes(count),
    };
    Some(Section {
        byte: field.byte,
        span,
        label: field.name,
        reading: Reading::Value(field.read(value)?),
    })
}

/// A CVM list has two amounts, and then rules that are coded as the start of the CVM results is.
fn cvm_list_sections(value: &[u8]) -> Vec<Section> {
    let mut sections = Vec::new();
    let (amounts, _) = value.as_chunks();
    for ((byte, label), amount) in [(1, "amount X"), (5, "amount Y")].into_iter().zip(amounts) {
        sections.push(Section {
            byte,
            span: Extent::Bytes(4),
            label,
            reading: Reading::Value(u32::from_be_bytes(*amount).to_string()),
        });
    }
    for (index, byte) in value.iter().enumerate().skip(8) {
        sections.extend(byte_sections(&CVM_RESULTS[index % 2], index + 1, *byte));
    }
    sections
}

/// `byte` is the byte's number, counted from 1.
fn byte_sections(layout: &ByteLayout, byte: usize, value: u8) -> Vec<Section> {
    let mut sections = Vec::new();
    match layout {
        ByteLayout::Flags(labels) => {
            for (index, bit) in each_bit().enumerate() {
                sections.push(flag(byte, bit, labels.get(index).unwrap_or(&""), value));
            }
        }
        ByteLayout::Groups(groups) => {
            for group in *groups {
                sections.push(group_section(group, byte, value));
            }
        }
    }
    sections
}

fn group_section(group: &BitGroup, byte: usize, value: u8) -> Section {
    if group.names.is_empty() {
        return flag(byte, group.mask, group.label, value);
    }
    Section {
        byte,
        span: Extent::Bits(group.mask),
        label: group.label,
        reading: Reading::Value(layouts::name_or_hex(group.names, value & group.mask)),
    }
}

/// Returns a flag for each bit that the sections leave out of a byte that they have other bits of.
fn reserved_flags(sections: &[Section], value: &[u8]) -> Vec<Section> {
    let mut covered = BTreeMap::new();
    for section in sections {
        if let Extent::Bits(mask) = section.span {
            *covered.entry(section.byte).or_insert(0) |= mask;
        }
    }
    let mut flags = Vec::new();
    for (byte, mask) in covered {
        for bit in each_bit().filter(|bit| mask & bit == 0) {
            flags.push(flag(byte, bit, "", value[byte - 1]));
        }
    }
    flags
}

fn each_bit() -> impl Iterator<Item = u8> {
    (0..8).map(|index| 0x80 >> index)
}

fn flag(byte: usize, bit: u8, label: &'static str, value: u8) -> Section {
    Section {
        byte,
        span: Extent::Bits(bit),
        label: if label.is_empty() { "reserved" } else { label },
        reading: Reading::Flag(value & bit != 0),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::{emv::Hex, text::join};

    fn shown(tag: &str, value: &str) -> String {
        shown_on(None, tag, value)
    }

    fn shown_on(interface: Option<Interface>, tag: &str, value: &str) -> String {
        let sections = tag
            .parse::<Tag>()
            .unwrap()
            .sections(&value.parse::<Hex>().unwrap(), interface);
        join(
            sections.iter().filter(|section| section.is_worth_showing()),
            "; ",
        )
    }

    #[test]
    fn a_reserved_bit_shows_when_it_is_set() {
        assert_eq!(shown("9B", "0001"), "byte 2, bit 1: reserved");
    }

    #[test]
    fn a_bit_is_named_for_its_interface() {
        let tvr = |interface| shown_on(interface, "95", "0000000002");
        assert_eq!(
            tvr(Some(Interface::Contact)),
            "byte 5, bit 2: ECC key recovery failed"
        );
        assert_eq!(
            tvr(Some(Interface::Contactless)),
            "relay resistance protocol: performed"
        );
        assert_eq!(
            tvr(None),
            "byte 5, bit 2: ECC key recovery failed (contact), or relay resistance performed \
             (contactless)"
        );
    }

    #[test]
    fn a_contact_aip_has_no_contactless_bits() {
        assert_eq!(
            shown_on(Some(Interface::Contact), "82", "8280"),
            "byte 1, bit 8: XDA supported; byte 1, bit 2: reserved; byte 2, bit 8: reserved"
        );
    }

    #[test]
    fn bits_are_named_from_the_highest() {
        assert_eq!(shown("9F66", "2000"), "byte 1, bit 6: EMV mode supported");
        assert_eq!(shown("9F0E", "0040"), "byte 2, bit 7: expired application");
        assert_eq!(
            shown("9F34", "1F0302"),
            "method: no CVM required; condition: if the terminal supports it; result: successful"
        );
        assert_eq!(
            shown("8E", "00000064 00000000 4203 1E00"),
            "amount X: 100; amount Y: 0; byte 9, bit 7: go on to the next rule if this fails; \
             method: enciphered PIN, online; condition: if the terminal supports it; \
             method: signature; condition: always"
        );
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_one_bit_that_differs_is_named_once(
            tag in prop::sample::select(&[
                "95", "9B", "82", "9F07", "9F33", "9F40", "9F66", "9F6C", "9F27", "9F34", "8E",
                "DF8129", "DF8115", "DF8116",
            ][..]),
            bytes: [u8; 22],
            bit: prop::sample::Index,
            interface in prop::option::of(prop::sample::select(Interface::ALL)),
        ) {
            let tag: Tag = tag.parse().unwrap();
            let expected = &bytes[..tag.sectioned_length()];
            let mut actual = expected.to_vec();
            let bit = bit.index(expected.len() * 8);
            actual[bit / 8] ^= 1 << (bit % 8);
            prop_assert_eq!(tag.differences(expected, &actual, interface).len(), 1);
        }
    }
}
