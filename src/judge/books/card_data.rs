//! The data that the card has given, and the rules of Book 3, section 7.5, for its form.

use std::{collections::BTreeMap, ops::RangeInclusive};

use super::transaction::Stop;
use crate::emv::{
    List, Tag, Tlv,
    apdu::Dol,
    tlv::{self, TlvError},
};

/// The primitive data objects of the selected application. One of length zero counts as absent.
#[derive(Default)]
pub struct CardData {
    /// The DF name.
    pub name: Vec<u8>,
    values: BTreeMap<Tag, Vec<u8>>,
    /// The signed records, as offline data authentication takes them.
    pub signed_records: Vec<u8>,
    /// Whether a signed record was not in a template with tag 70.
    pub has_unsignable_record: bool,
}

impl CardData {
    pub fn named(name: &[u8]) -> Self {
        Self {
            name: name.to_vec(),
            ..Self::default()
        }
    }

    /// Keeps the first value of a tag.
    pub fn add(&mut self, element: &Tlv) {
        if !element.tag.is_constructed() && !element.value.is_empty() {
            let value = || element.value.to_vec();
            self.values.entry(element.tag).or_insert_with(value);
        }
    }

    pub fn get(&self, tag: Tag) -> Option<&[u8]> {
        self.values.get(&tag).map(Vec::as_slice)
    }

    pub fn has(&self, tag: Tag) -> bool {
        self.values.contains_key(&tag)
    }

    pub fn has_wrong_length(&self, tag: Tag) -> bool {
        let both = self.get(tag).zip(lengths_in_record(tag));
        both.is_some_and(|(value, lengths)| !lengths.contains(&value.len()))
    }

    /// A terminal need not notice a wrong length, and the books do not say what it then does.
    pub fn fixed<const N: usize>(&self, tag: Tag) -> Result<Option<[u8; N]>, Stop> {
        let value = self.get(tag).map(<[u8; N]>::try_from).transpose();
        value.map_err(|_| Stop::Open(format!("the card's {tag} has a wrong length")))
    }

    pub fn dol(&self, tag: Tag) -> Result<Option<Dol>, Stop> {
        let Some(bytes) = self.get(tag) else {
            return Ok(None);
        };
        match well_formed_dol(bytes) {
            Some(dol) => Ok(Some(dol)),
            None => Err(Stop::Open(format!("the card's list in {tag} is malformed"))),
        }
    }

    /// Whether the first byte of the AIP has any of these bits.
    pub fn supports(&self, bits: u8) -> bool {
        matches!(self.get(Tag::AIP), Some([first, ..]) if first & bits != 0)
    }
}

/// A list has tags of one or two bytes, and asks for no more than a command can hold.
pub fn well_formed_dol(bytes: &[u8]) -> Option<Dol> {
    let dol = Dol::parse(bytes)?;
    let is_tag = |tag: Tag| matches!(tag.bytes().count(), 1 | 2);
    let has_only_tags = dol.positions(0).all(|(tag, _)| is_tag(tag));
    (has_only_tags && dol.length() <= 252).then_some(dol)
}

/// Returns the lengths that Annex A allows, if the books put this data object in a record.
pub fn lengths_in_record(tag: Tag) -> Option<RangeInclusive<usize>> {
    Some(match tag.number() {
        0x5F34 | 0x8F | 0x9F14 | 0x9F23 | 0x9F44 => 1..=1,
        0x5F28 | 0x5F30 | 0x9F07 | 0x9F08 | 0x9F25 | 0x9F42 => 2..=2,
        0x5F24 | 0x5F25 => 3..=3,
        0x9F0D..=0x9F0F => 5..=5,
        0x9F19 => 6..=6,
        0x9F24 => 29..=29,
        0x9F2E | 0x9F32 | 0x9F47 => 1..=3,
        0x9F43 => 1..=4,
        0x9F3B => 2..=8,
        0x5A => 1..=10,
        0x57 => 1..=19,
        0x9F05 => 1..=32,
        0x8E => 8..=252,
        // Section 7.5 has the terminal ignore a wrong form of 5F20, 9F0B and 9F1F.
        0x5F20 | 0x8C | 0x8D | 0x90 | 0x92 | 0x93 | 0x97 | 0x9F0B | 0x9F1F | 0x9F20 | 0x9F2D
        | 0x9F2F | 0x9F46 | 0x9F48 | 0x9F49 | 0x9F4A => 1..=usize::MAX,
        _ => return None,
    })
}

/// Why a response is not one data object.
pub enum BadResponse {
    /// No terminal can take it for one.
    Broken,
    /// It has filler that terminals read in different ways.
    Disputed,
}

/// Returns the one data object that a response must be.
pub fn only_object(response: &[u8]) -> Result<Tlv, BadResponse> {
    let mut list = tlv::read(response);
    match list.error() {
        Some(TlvError::AmbiguousFiller { .. }) => return Err(BadResponse::Disputed),
        Some(_) => return Err(BadResponse::Broken),
        None if list.elements.len() != 1 => return Err(BadResponse::Broken),
        None => {}
    }
    let only = list.elements.remove(0);
    let has_filler_around = response.starts_with(&[0])
        || response.starts_with(&[0xFF])
        || end_of(&only) < response.len();
    if has_filler_around || has_filler_ff(response, &only) {
        return Err(BadResponse::Disputed);
    }
    Ok(only)
}

/// Returns each element of a template as the card encoded it, without the filler before it.
pub fn encoded_elements<'t>(response: &'t [u8], template: &'t Tlv) -> Vec<(&'t Tlv, &'t [u8])> {
    let mut start = template.offset;
    let mut encoded = Vec::new();
    for element in &template.children.elements {
        let bytes = &response[start..end_of(element)];
        let filler = bytes.iter().take_while(|byte| **byte == 0).count();
        encoded.push((element, &bytes[filler..]));
        start = end_of(element);
    }
    encoded
}

/// Earlier versions of the books allowed FF between data objects. Version 4.4 allows only 00.
fn has_filler_ff(response: &[u8], template: &Tlv) -> bool {
    if !template.tag.is_constructed() {
        return false;
    }
    let last_end = template.children.elements.last().map(end_of);
    let after_last = &response[last_end.unwrap_or(template.offset)..end_of(template)];
    after_last.contains(&0xFF)
        || encoded_elements(response, template)
            .into_iter()
            .any(|(element, bytes)| bytes[0] == 0xFF || has_filler_ff(response, element))
}

fn end_of(element: &Tlv) -> usize {
    element.offset + element.value.len()
}

/// Returns the value of a data object that is directly in the list, unless it is empty.
pub fn value_in(list: &List, tag: Tag) -> Option<&[u8]> {
    let element = list.elements.iter().find(|element| element.tag == tag)?;
    Some(&element.value[..]).filter(|value| !value.is_empty())
}
