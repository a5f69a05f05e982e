//! Reads and writes BER-TLV as EMV uses it, with filler bytes, repeated tags and lengths that are
//! not minimal.
//!
//! A malformed element ends the list that holds it, and everything outside that list is still read.

use std::ops::Range;

use bytes::Bytes;

use super::Tag;

pub const MAX_DEPTH: usize = 32;

/// A list of elements, as far as it could be read.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct List {
    pub elements: Vec<Tlv>,
    pub unread: Option<Box<Unread>>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Tlv {
    pub tag: Tag,
    /// The value, in which a masked digit is zero.
    pub value: Bytes,
    /// The elements within the value, if the tag is constructed.
    pub children: List,
    /// Where the value starts in the whole input.
    pub offset: usize,
    /// The value as it was stored, if some of its digits are masked.
    masked: Option<Box<str>>,
}

/// The rest of a list, from the first element that could not be read.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Unread {
    pub cause: TlvError,
    pub bytes: Bytes,
    /// Where the bytes start in the whole input.
    pub offset: usize,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum TlvError {
    #[error(
        "at byte {offset}: the tag that starts with {first:02X} does not end, or is longer than \
         {} bytes",
        Tag::MAX_BYTES
    )]
    Tag { offset: usize, first: u8 },
    #[error("at byte {offset}: tag {tag} has no length")]
    NoLength { offset: usize, tag: Tag },
    #[error("at byte {offset}: the length of tag {tag} is indefinite or too large")]
    BadLength { offset: usize, tag: Tag },
    #[error(
        "at byte {offset}: tag {tag} has a length of {length}, but {within} has only {left} left"
    )]
    Overrun {
        offset: usize,
        tag: Tag,
        length: usize,
        left: usize,
        within: &'static str,
    },
    #[error("at byte {offset}: tag {tag} is nested more than {MAX_DEPTH} deep")]
    TooDeep { offset: usize, tag: Tag },
    #[error("at byte {offset}: FF may be filler before tag {next}, or the first byte of tag {tag}")]
    AmbiguousFiller { offset: usize, tag: Tag, next: Tag },
    #[error("at byte {offset}: the rest of the list is masked")]
    Masked { offset: usize },
}

impl TlvError {
    pub fn offset(&self) -> usize {
        let (Self::Tag { offset, .. }
        | Self::NoLength { offset, .. }
        | Self::BadLength { offset, .. }
        | Self::Overrun { offset, .. }
        | Self::TooDeep { offset, .. }
        | Self::AmbiguousFiller { offset, .. }
        | Self::Masked { offset }) = self;
        *offset
    }
}

impl FromIterator<Tlv> for List {
    fn from_iter<I: IntoIterator<Item = Tlv>>(elements: I) -> Self {
        Self {
            elements: elements.into_iter().collect(),
            unread: None,
        }
    }
}

impl List {
    /// Returns every element at any depth, each before its children.
    pub fn walk(&self) -> impl Iterator<Item = &Tlv> {
        let mut levels = vec![self.elements.iter()];
        std::iter::from_fn(move || {
            loop {
                if let Some(element) = levels.last_mut()?.next() {
                    levels.push(element.children.elements.iter());
                    return Some(element);
                }
                levels.pop();
            }
        })
    }

    /// Returns the first element with this tag, searching depth first.
    pub fn find(&self, tag: Tag) -> Option<&Tlv> {
        self.walk().find(|element| element.tag == tag)
    }

    /// Returns this list and every list within it.
    pub fn with_nested(&self) -> impl Iterator<Item = &Self> {
        std::iter::once(self).chain(self.walk().map(|element| &element.children))
    }

    /// Returns everything that could not be read, at any depth.
    pub fn all_unread(&self) -> impl Iterator<Item = &Unread> {
        self.with_nested().filter_map(|list| list.unread.as_deref())
    }

    /// Returns the earliest error in the input, at any depth.
    pub fn error(&self) -> Option<&TlvError> {
        self.all_unread()
            .min_by_key(|unread| unread.offset)
            .map(|unread| &unread.cause)
    }

    /// Whether the input held nothing but filler.
    pub fn is_empty(&self) -> bool {
        self.elements.is_empty() && self.unread.is_none()
    }
}

impl Tlv {
    /// Makes an element from a value that was sent without its tag. `within` is hex, in which `*`
    /// stands for a masked digit, and `bytes` is the value's position in it.
    pub fn untagged(tag: Tag, within: &str, bytes: Range<usize>) -> Self {
        let written = &within[digits(bytes.clone())];
        Self {
            tag,
            value: zeroing_masked(written).unwrap_or_default().into(),
            children: List::default(),
            offset: bytes.start,
            masked: written.contains('*').then(|| written.into()),
        }
    }

    /// Returns the value in hex, with `*` for each masked digit.
    pub fn hex(&self) -> String {
        self.masked
            .as_deref()
            .map_or_else(|| hex::encode_upper(&self.value), str::to_owned)
    }

    pub fn is_masked(&self) -> bool {
        self.masked.is_some()
    }

    /// Returns the position of the value in the input's hex form.
    pub fn digits(&self) -> Range<usize> {
        digits(self.offset..self.offset + self.value.len())
    }
}

impl Unread {
    /// Returns the position of the bytes in the input's hex form.
    pub fn digits(&self) -> Range<usize> {
        digits(self.offset..self.offset + self.bytes.len())
    }

    /// Whether an element with this tag could be among these bytes.
    pub fn may_hold(&self, tag: Tag) -> bool {
        matches!(self.cause, TlvError::Masked { .. }) || tag.occurs_in(&self.bytes)
    }
}

fn digits(bytes: Range<usize>) -> Range<usize> {
    bytes.start * 2..bytes.end * 2
}

/// Reads as much as possible. Bytes that are malformed end up in [`List::unread`].
pub fn read(bytes: &[u8]) -> List {
    let reader = TlvReader {
        bytes: Bytes::copy_from_slice(bytes),
        stored: None,
    };
    reader.list(0..bytes.len(), 1)
}

/// Reads all of the bytes, or returns the first error.
pub fn parse(bytes: &[u8]) -> Result<List, TlvError> {
    let list = read(bytes);
    match list.error() {
        Some(error) => Err(error.clone()),
        None => Ok(list),
    }
}

/// Reads stored hex, in which `*` stands for a masked digit. Returns `None` for any other text.
pub fn read_masked(digits: &str) -> Option<List> {
    let reader = TlvReader {
        bytes: zeroing_masked(digits)?.into(),
        stored: Some(digits),
    };
    Some(reader.list(0..digits.len() / 2, 1))
}

/// Decodes stored hex, with zero for each masked digit.
pub(super) fn zeroing_masked(digits: &str) -> Option<Vec<u8>> {
    hex::decode(digits.replace('*', "0")).ok()
}

struct TlvReader<'a> {
    bytes: Bytes,
    /// The same bytes as stored hex, which shows which of them are masked.
    stored: Option<&'a str>,
}

struct TlvHeader {
    tag: Tag,
    value: Range<usize>,
}

impl TlvReader<'_> {
    fn list(&self, mut rest: Range<usize>, depth: usize) -> List {
        let mut list = List::default();
        loop {
            match self.next_header(&mut rest, depth) {
                Ok(Some(header)) => list.elements.push(self.element(header, depth)),
                Ok(None) => return list,
                Err(cause) => {
                    let unread = Unread {
                        cause,
                        offset: rest.start,
                        bytes: self.bytes.slice(rest),
                    };
                    list.unread = Some(Box::new(unread));
                    return list;
                }
            }
        }
    }

    fn element(&self, TlvHeader { tag, value }: TlvHeader, depth: usize) -> Tlv {
        Tlv {
            tag,
            children: if tag.is_constructed() {
                self.list(value.clone(), depth + 1)
            } else {
                List::default()
            },
            offset: value.start,
            masked: self.masked(value.clone()).map(Box::from),
            value: self.bytes.slice(value),
        }
    }

    /// Skips filler, and moves `rest` past the next element. After an error, `rest` starts at the
    /// malformed element.
    fn next_header(
        &self,
        rest: &mut Range<usize>,
        depth: usize,
    ) -> Result<Option<TlvHeader>, TlvError> {
        let start = rest.start;
        while rest.start < rest.end {
            let offset = rest.start;
            if self.masked(offset..offset + 1).is_some() {
                return Err(TlvError::Masked { offset });
            }
            match self.bytes[offset] {
                0x00 => rest.start += 1,
                0xFF if self.is_filler(rest.clone(), &self.bytes[start..offset])? => {
                    rest.start += 1;
                }
                _ => {
                    let header = self.header(rest.clone(), depth)?;
                    rest.start = header.value.end;
                    return Ok(Some(header));
                }
            }
        }
        Ok(None)
    }

    /// Whether the `FF` that `rest` starts with is filler, which cards put between elements, or the
    /// start of a tag such as `FF8105`. It is an error if both readings are plausible. `skipped` is
    /// the filler just before `rest`.
    fn is_filler(&self, rest: Range<usize>, skipped: &[u8]) -> Result<bool, TlvError> {
        let bytes = &self.bytes[rest.clone()];
        if matches!(bytes.get(1), None | Some(0x00 | 0xFF)) {
            return Ok(true);
        }
        if Tag::split(bytes).is_some_and(|(tag, _)| tag.is_known()) {
            return Ok(false);
        }
        // A single FF before a tag that is not in the dictionary starts a proprietary tag, as BER
        // says.
        let Ok(next) = self.header(rest.start + 1..rest.end, 1) else {
            return Ok(false);
        };
        if !next.tag.is_known() && !skipped.ends_with(&[0xFF]) {
            return Ok(false);
        }
        let has_its_usual_length = next.tag.fixed_length() == Some(next.value.len());
        if !has_its_usual_length
            && let Ok(template) = self.header(rest.clone(), 1)
            && self.starts_a_list(&template)
        {
            return Err(TlvError::AmbiguousFiller {
                offset: rest.start,
                tag: template.tag,
                next: next.tag,
            });
        }
        Ok(true)
    }

    fn starts_a_list(&self, TlvHeader { value, .. }: &TlvHeader) -> bool {
        self.bytes[value.clone()]
            .first()
            .is_some_and(|first| *first != 0)
            && self.header(value.clone(), 1).is_ok()
    }

    fn header(&self, rest: Range<usize>, depth: usize) -> Result<TlvHeader, TlvError> {
        let offset = rest.start;
        let bytes = &self.bytes[rest.clone()];
        let first = bytes.first().copied().unwrap_or_default();
        let (tag, after_tag) = Tag::split(bytes).ok_or(TlvError::Tag { offset, first })?;
        if depth > MAX_DEPTH {
            return Err(TlvError::TooDeep { offset, tag });
        }
        let (length, body) = split_length(after_tag, offset, tag)?;
        let left = body.len();
        let start = rest.end - left;
        if self.masked(offset..start).is_some() {
            return Err(TlvError::Masked { offset });
        }
        if length > left {
            let within = if depth == 1 {
                "the input"
            } else {
                "its parent"
            };
            return Err(TlvError::Overrun {
                offset,
                tag,
                length,
                left,
                within,
            });
        }
        Ok(TlvHeader {
            tag,
            value: start..start + length,
        })
    }

    /// Returns the stored digits of these bytes, if any of them is masked.
    fn masked(&self, bytes: Range<usize>) -> Option<&str> {
        self.stored
            .map(|stored| &stored[digits(bytes)])
            .filter(|digits| digits.contains('*'))
    }
}

fn split_length(bytes: &[u8], offset: usize, tag: Tag) -> Result<(usize, &[u8]), TlvError> {
    let (&first, rest) = bytes
        .split_first()
        .ok_or(TlvError::NoLength { offset, tag })?;
    if first < 0x80 {
        return Ok((first.into(), rest));
    }
    let (digits, rest) = rest
        .split_at_checked((first & 0x7F).into())
        .ok_or(TlvError::NoLength { offset, tag })?;
    let length = digits.iter().try_fold(0_usize, |length, &byte| {
        Some(length.checked_mul(256)? + usize::from(byte))
    });
    match length {
        Some(length) if !digits.is_empty() => Ok((length, rest)),
        _ => Err(TlvError::BadLength { offset, tag }),
    }
}

/// Writes a list of elements, in order, with minimal lengths.
pub fn encode(elements: impl IntoIterator<Item = (Tag, impl AsRef<[u8]>)>) -> Vec<u8> {
    let mut bytes = Vec::new();
    for (tag, value) in elements {
        let value = value.as_ref();
        bytes.extend(tag.bytes());
        match u8::try_from(value.len()) {
            Ok(short @ ..0x80) => bytes.push(short),
            _ => {
                let digits = &value.len().to_be_bytes()[value.len().leading_zeros() as usize / 8..];
                bytes.push(0x80 | digits.len() as u8);
                bytes.extend(digits);
            }
        }
        bytes.extend(value);
    }
    bytes
}

#[cfg(test)]
mod tests;
