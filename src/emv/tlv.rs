//! Reading and writing BER-TLV as EMV uses it: with padding, repeats and lengths that are not minimal.

use std::ops::Range;

use super::Tag;

pub const MAX_DEPTH: usize = 32;

/// One element, borrowed from the bytes that it was read from.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Tlv<'a> {
    pub tag: Tag,
    pub value: &'a [u8],
    /// What the value holds, if the tag is constructed.
    pub children: Vec<Tlv<'a>>,
    /// Where the value starts in the whole input.
    offset: usize,
}

impl Tlv<'_> {
    /// Where the value is in the input's hex form, at two digits a byte.
    pub fn digits(&self) -> Range<usize> {
        self.offset * 2..(self.offset + self.value.len()) * 2
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum TlvError {
    #[error(
        "at byte {offset}: the tag that starts with {first:02X} does not end, or is longer than {} bytes",
        Tag::MAX_BYTES
    )]
    Tag { offset: usize, first: u8 },
    #[error("at byte {offset}: tag {tag} has no length")]
    NoLength { offset: usize, tag: Tag },
    #[error("at byte {offset}: the length of tag {tag} is indefinite or too large")]
    BadLength { offset: usize, tag: Tag },
    #[error("at byte {offset}: tag {tag} has a length of {length}, but {within} has only {left} left")]
    Overrun { offset: usize, tag: Tag, length: usize, left: usize, within: &'static str },
    #[error("at byte {offset}: tag {tag} is nested more than {MAX_DEPTH} deep")]
    TooDeep { offset: usize, tag: Tag },
}

pub fn parse(bytes: &[u8]) -> Result<Vec<Tlv<'_>>, TlvError> {
    parse_list(bytes, 0, 1)
}

fn parse_list(bytes: &[u8], start: usize, depth: usize) -> Result<Vec<Tlv<'_>>, TlvError> {
    let offset_of = |rest: &[u8]| start + bytes.len() - rest.len();
    let mut list = Vec::new();
    let mut rest = bytes;
    while let Some((&first, after_first)) = rest.split_first() {
        if first == 0 {
            rest = after_first;
            continue;
        }
        let offset = offset_of(rest);
        let (tag, after_tag) = Tag::split(rest).ok_or(TlvError::Tag { offset, first })?;
        if depth > MAX_DEPTH {
            return Err(TlvError::TooDeep { offset, tag });
        }
        let (length, body) = split_length(after_tag, offset, tag)?;
        let (value, after_value) = body.split_at_checked(length).ok_or(TlvError::Overrun {
            offset,
            tag,
            length,
            left: body.len(),
            within: if depth == 1 { "the input" } else { "its parent" },
        })?;
        let offset = offset_of(body);
        let children = if tag.is_constructed() { parse_list(value, offset, depth + 1)? } else { Vec::new() };
        list.push(Tlv { tag, value, children, offset });
        rest = after_value;
    }
    Ok(list)
}

fn split_length(bytes: &[u8], offset: usize, tag: Tag) -> Result<(usize, &[u8]), TlvError> {
    let (&first, rest) = bytes.split_first().ok_or(TlvError::NoLength { offset, tag })?;
    if first < 0x80 {
        return Ok((first.into(), rest));
    }
    let (digits, rest) =
        rest.split_at_checked((first & 0x7F).into()).ok_or(TlvError::NoLength { offset, tag })?;
    let length =
        digits.iter().try_fold(0_usize, |length, &byte| Some(length.checked_mul(256)? + usize::from(byte)));
    match length {
        Some(length) if !digits.is_empty() => Ok((length, rest)),
        _ => Err(TlvError::BadLength { offset, tag }),
    }
}

/// Every element at any depth, each before its children.
pub fn walk<'l, 'a>(list: &'l [Tlv<'a>]) -> impl Iterator<Item = &'l Tlv<'a>> {
    let mut levels = vec![list.iter()];
    std::iter::from_fn(move || {
        loop {
            if let Some(element) = levels.last_mut()?.next() {
                levels.push(element.children.iter());
                return Some(element);
            }
            levels.pop();
        }
    })
}

/// The first element with this tag, depth first.
pub fn find<'l, 'a>(list: &'l [Tlv<'a>], tag: Tag) -> Option<&'l Tlv<'a>> {
    walk(list).find(|element| element.tag == tag)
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
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::{emv::Hex, seeded, text::join};

    fn shape(list: &[Tlv<'_>]) -> String {
        let element = |tlv: &Tlv<'_>| match tlv.tag.is_constructed() {
            true => format!("{}[{}]", tlv.tag, shape(&tlv.children)),
            false => format!("{}={}", tlv.tag, hex::encode_upper(tlv.value)),
        };
        join(list.iter().map(element), " ")
    }

    fn read(text: &str) -> String {
        parse(&text.parse::<Hex>().unwrap()).map_or_else(|error| error.to_string(), |list| shape(&list))
    }

    #[test]
    fn reads_the_forms_that_real_data_takes() {
        assert_eq!(read("9F020600000000123482023900"), "9F02=000000001234 82=3900");
        assert_eq!(read("FF8105039C0100"), "FF8105[9C=00]");
        assert_eq!(read("009C010000009F36020007000000"), "9C=00 9F36=0007");
        assert_eq!(read("9C810109"), "9C=09");
        assert_eq!(read("61038701016103870102"), "61[87=01] 61[87=02]");
        assert_eq!(read("9F01009C0100"), "9F01= 9C=00");
        assert_eq!(read("DFDFDF0101AA"), "DFDFDF01=AA");
        let long = "AB".repeat(258);
        assert_eq!(read(&format!("90820102{long}")), format!("90={long}"));
    }

    #[test]
    fn errors_name_the_offset_and_the_tag() {
        assert_eq!(
            read("70049F36020007"),
            "at byte 2: tag 9F36 has a length of 2, but its parent has only 1 left"
        );
        assert_eq!(read("91"), "at byte 0: tag 91 has no length");
        assert_eq!(read("9C010091820A"), "at byte 3: tag 91 has no length");
        assert_eq!(read("7080"), "at byte 0: the length of tag 70 is indefinite or too large");
        assert_eq!(
            read("9C89010000000000000000"),
            "at byte 0: the length of tag 9C is indefinite or too large"
        );
        assert_eq!(
            read("00DF81"),
            "at byte 1: the tag that starts with DF does not end, or is longer than 8 bytes"
        );
    }

    #[test]
    fn nesting_is_limited() {
        let nested = |depth| (0..depth).fold(Vec::new(), |inner, _| encode([(Tag(0x70), inner)]));
        assert!(parse(&nested(32)).is_ok());
        assert_eq!(parse(&nested(33)), Err(TlvError::TooDeep { offset: 64, tag: Tag(0x70) }));
    }

    #[test]
    fn the_first_of_repeated_tags_is_found_depth_first() {
        let bytes = hex::decode("70039C01019C0102").unwrap();
        assert_eq!(find(&parse(&bytes).unwrap(), Tag(0x9C)).unwrap().value, [1]);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn what_is_written_is_read_back(
            elements in prop::collection::vec(
                (prop::sample::select(vec![0x5A, 0x9F02, 0xDF8129, 0xDFDFDF01]).prop_map(Tag), prop::collection::vec(any::<u8>(), 0..300)),
                0..6,
            )
        ) {
            let bytes = encode(elements.clone());
            let read: Vec<_> = parse(&bytes).unwrap().iter().map(|tlv| (tlv.tag, tlv.value.to_vec())).collect();
            prop_assert_eq!(read, elements);
        }

        #[test]
        fn any_bytes_give_an_error_or_values_at_their_offsets(
            bytes in prop::collection::vec(prop_oneof![0..6_u8, Just(0x70), Just(0x81), any::<u8>()], 0..24)
        ) {
            let digits = hex::encode(&bytes);
            for element in walk(&parse(&bytes).unwrap_or_default()) {
                prop_assert_eq!(&digits[element.digits()], hex::encode(element.value));
            }
        }
    }
}
