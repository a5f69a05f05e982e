//! Splits a tag's value into named bits and bytes.

use std::{collections::BTreeMap, fmt};

use super::{
    Tag,
    layouts::{self, BitGroup, ByteLayout, CVM_LIST, CVM_RESULTS},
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
        let end = |section: &Section| {
            section.byte
                + if let Extent::Bytes(count) = section.span {
                    count - 1
                } else {
                    0
                }
        };
        // A CVM list has no fixed length, so it counts as its two amounts and one rule.
        let zeros: &[u8] = if self == CVM_LIST { &[0; 10] } else { &[0; 32] };
        self.sections(zeros).iter().map(end).max().unwrap_or(0)
    }

    /// Returns the sections that the value is long enough for. Bits without a name become
    /// "reserved" flags.
    pub fn sections(self, value: &[u8]) -> Vec<Section> {
        let mut sections = Vec::new();
        if let Some(structure) = Structure::of(self) {
            sections.extend(
                structure
                    .fields()
                    .iter()
                    .filter_map(|field| field_section(field, value)),
            );
        } else if self == CVM_LIST {
            for ((byte, label), amount) in [(1, "amount X"), (5, "amount Y")]
                .into_iter()
                .zip(value.as_chunks().0)
            {
                sections.push(Section {
                    byte,
                    span: Extent::Bytes(4),
                    label,
                    reading: Reading::Value(u32::from_be_bytes(*amount).to_string()),
                });
            }
            describe(
                CVM_RESULTS[..2]
                    .iter()
                    .cycle()
                    .zip(value.iter().skip(8))
                    .zip(9..),
                &mut sections,
            );
        } else {
            describe(layouts::of(self).iter().zip(value).zip(1..), &mut sections);
        }
        let mut covered = BTreeMap::new();
        for section in &sections {
            if let Extent::Bits(mask) = section.span {
                *covered.entry(section.byte).or_insert(0) |= mask;
            }
        }
        for (byte, mask) in covered {
            sections.extend(
                each_bit()
                    .filter(|bit| mask & bit == 0)
                    .map(|bit| flag(byte, bit, "", value[byte - 1])),
            );
        }
        sections.sort_by_key(|section| {
            (
                section.byte,
                if let Extent::Bits(mask) = section.span {
                    !mask
                } else {
                    0
                },
            )
        });
        sections
    }

    /// Pairs the sections in which two values of the same length differ.
    pub fn differing_sections(
        self,
        one: &[u8],
        other: &[u8],
    ) -> impl Iterator<Item = (Section, Section)> {
        self.sections(one)
            .into_iter()
            .zip(self.sections(other))
            .filter(|(one, other)| one != other)
    }

    /// Describes each of those sections.
    pub fn differences(self, expected: &[u8], actual: &[u8]) -> Vec<String> {
        self.differing_sections(expected, actual)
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

fn describe<'a>(
    bytes: impl Iterator<Item = ((&'a ByteLayout, &'a u8), usize)>,
    sections: &mut Vec<Section>,
) {
    for ((layout, &value), byte) in bytes {
        match layout {
            ByteLayout::Flags(labels) => sections.extend(
                each_bit()
                    .enumerate()
                    .map(|(index, bit)| flag(byte, bit, labels.get(index).unwrap_or(&""), value)),
            ),
            ByteLayout::Groups(groups) => {
                sections.extend(groups.iter().map(|&BitGroup { mask, label, names }| {
                    if names.is_empty() {
                        return flag(byte, mask, label, value);
                    }
                    let reading = Reading::Value(layouts::name_or_hex(names, value & mask));
                    Section {
                        byte,
                        span: Extent::Bits(mask),
                        label,
                        reading,
                    }
                }))
            }
        }
    }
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
        let sections = tag
            .parse::<Tag>()
            .unwrap()
            .sections(&value.parse::<Hex>().unwrap());
        join(
            sections.iter().filter(|section| section.is_worth_showing()),
            "; ",
        )
    }

    #[test]
    fn bits_are_named_from_the_highest_and_reserved_ones_show_too() {
        assert_eq!(shown("9F66", "2000"), "byte 1, bit 6: EMV mode supported");
        assert_eq!(shown("9B", "0001"), "byte 2, bit 1: reserved");
        assert_eq!(shown("9F0E", "0040"), "byte 2, bit 7: expired application");
        assert_eq!(
            shown("9F34", "1F0302"),
            "method: no CVM required; condition: if the terminal supports it; result: successful"
        );
        assert_eq!(
            shown("8E", "00000064 00000000 4203 1E00"),
            "amount X: 100; amount Y: 0; byte 9, bit 7: go on to the next rule if this fails; method: enciphered PIN, online; \
             condition: if the terminal supports it; method: signature; condition: always"
        );
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_one_bit_that_differs_is_named_once(
            tag in prop::sample::select(&["95", "9B", "82", "9F07", "9F33", "9F40", "9F66", "9F6C", "9F27", "9F34", "8E", "DF8129", "DF8115", "DF8116"][..]),
            bytes: [u8; 22],
            bit: prop::sample::Index,
        ) {
            let tag: Tag = tag.parse().unwrap();
            let expected = &bytes[..tag.sectioned_length()];
            let (mut actual, bit) = (expected.to_vec(), bit.index(expected.len() * 8));
            actual[bit / 8] ^= 1 << (bit % 8);
            prop_assert_eq!(tag.differences(expected, &actual).len(), 1);
        }
    }
}
