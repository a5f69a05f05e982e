//! Decides which tags go into which record.

use std::{collections::BTreeMap, fmt};

use indexmap::IndexMap;

use super::{
    ResolvedApplication,
    tags::{belongs_in_a_record, is_for_mag_stripe_mode, tags},
};
use crate::{
    document::{KeyPath, Violation},
    emv::{Tag, tlv},
    model::CardRecord,
};

/// With its template. With the status word, that makes the 256 bytes that a response may have.
pub const MAX_RECORD_BYTES: usize = 254;
/// In a higher file, a signed record counts with its template.
const LAST_EMV_FILE: u8 = 10;

const TRACK_DATA: &[Tag] = &tags([0x57, 0x5F20, 0x9F1F]);
const AUTHENTICATION_DATA: &[Tag] = &tags([
    0x8F, 0x90, 0x92, 0x93, 0x9F2D, 0x9F2E, 0x9F2F, 0x9F32, 0x9F46, 0x9F47, 0x9F48, 0x9F49,
]);

pub const MADE_AFTER_SIGNING: [Tag; 4] = [
    Tag::STATIC_SIGNATURE,
    Tag::ICC_CERTIFICATE,
    Tag::CARD_AUTHENTICATION_DATA,
    Tag::DYNAMIC_SIGNATURE,
];

const SIGNED_FILE: u8 = 2;

/// The values from which records are made.
pub type Values = IndexMap<Tag, Vec<u8>>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct RecordAddress {
    pub sfi: u8,
    /// Counted from 1 in each file.
    pub number: u8,
}

impl fmt::Display for RecordAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "record {} of file {}", self.number, self.sfi)
    }
}

/// The records in the order of the AFL.
pub struct RecordPlan(Vec<PlannedRecord>);

struct PlannedRecord {
    sfi: u8,
    number: u8,
    is_signed: bool,
    content: RecordContent,
}

enum RecordContent {
    Tags(Vec<Tag>),
    Bytes(Vec<u8>),
}

impl RecordPlan {
    /// The user's own records come first in each file, and the remaining tags follow. `moved` is a
    /// tag that has no room in the response to which it belongs.
    pub fn new(
        application: &ResolvedApplication,
        values: &Values,
        moved: Option<Tag>,
    ) -> Result<Self, Violation> {
        let mut plan = Self(Vec::new());
        let mut placed = Vec::new();
        for (index, record) in application.records.iter().enumerate() {
            let content = by_hand(record, values)
                .map_err(|why| KeyPath::ROOT.key("records").key(index).violation(why))?;
            placed.extend(content.tags());
            plan.push(record.sfi as u8, record.number, record.signed, content);
        }
        if application.has_numbered_records() {
            return Ok(plan);
        }
        let mut files = BTreeMap::<u8, Vec<Vec<Tag>>>::new();
        for &tag in values.keys() {
            let needs_record = belongs_in_a_record(tag, application.kernel) || moved == Some(tag);
            if !needs_record || placed.contains(&tag) {
                continue;
            }
            if !fits(&[tag], values) {
                return Err(KeyPath::ROOT.key("tags").key(tag).violation(too_long()));
            }
            let records = files.entry(file_for(tag, application)).or_default();
            match records.last_mut() {
                Some(last) if fits(&[last, &[tag][..]].concat(), values) => last.push(tag),
                _ => records.push(vec![tag]),
            }
        }
        for (sfi, records) in files {
            for tags in records {
                plan.push(sfi, None, sfi == SIGNED_FILE, RecordContent::Tags(tags));
            }
        }
        plan.0.sort_by_key(|record| record.sfi);
        Ok(plan)
    }

    pub fn records(&self, values: &Values) -> IndexMap<RecordAddress, Vec<u8>> {
        let mut records = IndexMap::new();
        for record in &self.0 {
            let address = RecordAddress {
                sfi: record.sfi,
                number: record.number,
            };
            records.insert(address, record.content.bytes(values));
        }
        records
    }

    pub fn has(&self, tag: Tag) -> bool {
        let mut contents = self.0.iter().map(|record| &record.content);
        contents.any(|content| content.tags().contains(&tag))
    }

    /// Returns the part of the static data that comes from the records.
    pub fn signed_data(&self, values: &Values) -> Vec<u8> {
        let mut data = Vec::new();
        for record in self.0.iter().filter(|record| record.is_signed) {
            let bytes = record.content.bytes(values);
            match tlv::read(&bytes).elements.first() {
                Some(template) if record.sfi <= LAST_EMV_FILE => data.extend(&template.value),
                _ => data.extend(bytes),
            }
        }
        data
    }

    /// In an entry of the AFL, the signed records come first.
    pub fn afl(&self) -> Vec<u8> {
        let share_an_entry = |one: &PlannedRecord, next: &PlannedRecord| {
            one.sfi == next.sfi
                && one.number.checked_add(1) == Some(next.number)
                && (one.is_signed || !next.is_signed)
        };
        let mut afl = Vec::new();
        for records in self.0.chunk_by(share_an_entry) {
            let first = &records[0];
            let last = &records[records.len() - 1];
            let signed = records.iter().filter(|record| record.is_signed).count();
            afl.extend([first.sfi << 3, first.number, last.number, signed as u8]);
        }
        afl
    }

    fn push(&mut self, sfi: u8, number: Option<u32>, is_signed: bool, content: RecordContent) {
        let next = self.0.iter().filter(|record| record.sfi == sfi).count() as u8 + 1;
        let number = number.map_or(next, |number| number as u8);
        self.0.push(PlannedRecord {
            sfi,
            number,
            is_signed,
            content,
        });
    }
}

impl RecordContent {
    fn tags(&self) -> Vec<Tag> {
        match self {
            Self::Tags(tags) => tags.clone(),
            Self::Bytes(bytes) => tlv::read(bytes).walk().map(|element| element.tag).collect(),
        }
    }

    fn bytes(&self, values: &Values) -> Vec<u8> {
        match self {
            Self::Tags(tags) => encode(tags, values),
            Self::Bytes(bytes) => bytes.clone(),
        }
    }
}

/// Returns the file for a tag that the user has not placed.
fn file_for(tag: Tag, application: &ResolvedApplication) -> u8 {
    let is_of_one_transaction =
        matches!(tag, Tag::CARD_AUTHENTICATION_DATA | Tag::DYNAMIC_SIGNATURE);
    if is_for_mag_stripe_mode(tag, application.kernel) {
        1
    } else if TRACK_DATA.contains(&tag) {
        application.track_file
    } else if AUTHENTICATION_DATA.contains(&tag) {
        3
    } else if is_of_one_transaction {
        4
    } else {
        SIGNED_FILE
    }
}

fn by_hand(record: &CardRecord, values: &Values) -> Result<RecordContent, String> {
    let Some(tags) = &record.tags else {
        return Ok(RecordContent::Bytes(
            record.data.clone().unwrap_or_default().0,
        ));
    };
    if let Some(tag) = tags.iter().find(|tag| !values.contains_key(*tag)) {
        return Err(format!("the card has no tag {tag}"));
    }
    if record.signed
        && let Some(tag) = tags.iter().find(|tag| MADE_AFTER_SIGNING.contains(tag))
    {
        return Err(format!(
            "{tag} is made after the signed records, so it cannot be in one"
        ));
    }
    if !fits(tags, values) {
        return Err(too_long());
    }
    Ok(RecordContent::Tags(tags.clone()))
}

fn fits(tags: &[Tag], values: &Values) -> bool {
    encode(tags, values).len() <= MAX_RECORD_BYTES
}

pub fn encode(tags: &[Tag], values: &Values) -> Vec<u8> {
    let elements = tlv::encode(tags.iter().map(|tag| (*tag, &values[tag])));
    tlv::encode([(Tag::RECORD, elements)])
}

fn too_long() -> String {
    format!(
        "this does not fit in a record, which has at most {MAX_RECORD_BYTES} bytes with its \
         template"
    )
}
