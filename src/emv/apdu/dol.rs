//! Data object lists, with which a card asks the terminal for values.

use std::ops::Range;

use crate::emv::Tag;

/// The tags that a card asks for, each with its length. The terminal sends the values alone, one
/// after the other.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Dol(Vec<(Tag, usize)>);

impl Dol {
    /// Returns `None` if the list ends within a tag or before a length.
    pub fn parse(mut bytes: &[u8]) -> Option<Self> {
        let mut entries = Vec::new();
        while !bytes.is_empty() {
            let (tag, [length, rest @ ..]) = Tag::split(bytes)? else {
                return None;
            };
            entries.push((tag, usize::from(*length)));
            bytes = rest;
        }
        Some(Self(entries))
    }

    pub fn has(&self, tag: Tag) -> bool {
        self.0.iter().any(|(listed, _)| *listed == tag)
    }

    /// Returns how many bytes the values have together.
    pub fn length(&self) -> usize {
        self.0.iter().map(|(_, length)| length).sum()
    }

    /// Returns the position of each value, if the first is at `start`.
    pub fn positions(&self, start: usize) -> impl Iterator<Item = (Tag, Range<usize>)> {
        self.0.iter().scan(start, |next, &(tag, length)| {
            let start = std::mem::replace(next, *next + length);
            Some((tag, start..*next))
        })
    }
}

impl FromIterator<(Tag, usize)> for Dol {
    fn from_iter<I: IntoIterator<Item = (Tag, usize)>>(entries: I) -> Self {
        Self(entries.into_iter().collect())
    }
}

/// The kinds of value that EMV Book 3, section 5.4, cuts and pads in different ways.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DolFormat {
    Numeric,
    CompressedNumeric,
    Other,
}

impl DolFormat {
    pub fn of(tag: Tag) -> Self {
        match tag {
            Tag::PAN | Tag::TRACK_2_DISCRETIONARY_DATA => Self::CompressedNumeric,
            _ if tag.is_decimal() => Self::Numeric,
            _ => Self::Other,
        }
    }

    /// Returns a value as a terminal must send it, if a list asks for this length.
    pub fn resize(self, value: &[u8], length: usize) -> Vec<u8> {
        let mut resized = value.to_vec();
        match self {
            Self::Numeric => {
                resized.reverse();
                resized.resize(length, 0);
                resized.reverse();
            }
            Self::CompressedNumeric => resized.resize(length, 0xFF),
            Self::Other => resized.resize(length, 0),
        }
        resized
    }
}
