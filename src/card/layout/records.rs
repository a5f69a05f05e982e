//! Decides which tags go into which record.

use indexmap::IndexMap;

use super::{
    CARD_AUTHENTICATION_DATA, ICC_CERTIFICATE, Layout, STATIC_SIGNATURE, Values,
    belongs_in_a_record, tags,
};
use crate::{
    document::{KeyPath, Violation},
    emv::{Tag, tlv},
    model::CardRecord,
};

/// With its template.
const MAX_RECORD_BYTES: usize = 254;
/// In a higher file, a signed record counts with its template.
const LAST_EMV_FILE: u8 = 10;

const TRACK_DATA: &[Tag] = &tags([0x57, 0x5F20, 0x9F1F]);
const AUTHENTICATION_DATA: &[Tag] = &tags([
    0x8F, 0x90, 0x92, 0x93, 0x9F2D, 0x9F2E, 0x9F2F, 0x9F32, 0x9F46, 0x9F47, 0x9F48, 0x9F49,
]);

/// The records in the order of the AFL.
pub struct RecordPlan(Vec<PlannedRecord>);

struct PlannedRecord {
    sfi: u8,
    number: u8,
    is_signed: bool,
    content: Content,
}

enum Content {
    Tags(Vec<Tag>),
    Bytes(Vec<u8>),
}

impl RecordPlan {
    /// The user's own records come first in each file. The remaining tags follow: track data in
    /// file 1, certificates in file 3, and all else, signed, in file 2.
    pub fn new(layout: &Layout, values: &Values) -> Result<Self, Violation> {
        let mut plan = Self(Vec::new());
        for (index, record) in layout.card.records.iter().flatten().enumerate() {
            let content = by_hand(record, values)
                .map_err(|why| KeyPath::ROOT.key("records").key(index).violation(why))?;
            plan.push(record.sfi as u8, record.signed, content);
        }
        let placed: Vec<_> = plan
            .0
            .iter()
            .flat_map(|record| record.content.tags())
            .collect();
        let mut files: [Vec<Vec<Tag>>; 4] = Default::default();
        for &tag in values
            .keys()
            .filter(|tag| belongs_in_a_record(&layout.card, **tag) && !placed.contains(tag))
        {
            if encode(&[tag], values).len() > MAX_RECORD_BYTES {
                return Err(KeyPath::ROOT.key("tags").key(tag).violation(too_long()));
            }
            let file = &mut files[match tag {
                _ if TRACK_DATA.contains(&tag) => 0,
                _ if AUTHENTICATION_DATA.contains(&tag) => 2,
                CARD_AUTHENTICATION_DATA => 3,
                _ => 1,
            }];
            match file.last_mut().filter(|last| {
                encode(&[last, &[tag][..]].concat(), values).len() <= MAX_RECORD_BYTES
            }) {
                Some(last) => last.push(tag),
                None => file.push(vec![tag]),
            }
        }
        for (file, sfi) in files.into_iter().zip(1..) {
            file.into_iter()
                .for_each(|tags| plan.push(sfi, sfi == 2, Content::Tags(tags)));
        }
        plan.0.sort_by_key(|record| record.sfi);
        Ok(plan)
    }

    pub fn records(&self, values: &Values) -> IndexMap<(u8, u8), Vec<u8>> {
        self.0
            .iter()
            .map(|record| ((record.sfi, record.number), record.content.bytes(values)))
            .collect()
    }

    /// Returns the part of the static data that comes from the records.
    pub fn signed_data(&self, values: &Values) -> Vec<u8> {
        let data = |record: &PlannedRecord| {
            let bytes = record.content.bytes(values);
            let template = tlv::read(&bytes)
                .elements
                .into_iter()
                .next()
                .filter(|_| record.sfi <= LAST_EMV_FILE);
            template.map_or(bytes, |template| template.value.to_vec())
        };
        self.0
            .iter()
            .filter(|record| record.is_signed)
            .flat_map(data)
            .collect()
    }

    /// In an entry of the AFL, the signed records come first.
    pub fn afl(&self) -> Vec<u8> {
        let entries = self
            .0
            .chunk_by(|a, b| a.sfi == b.sfi && (a.is_signed || !b.is_signed));
        let entry = |records: &[PlannedRecord]| {
            let signed = records.iter().filter(|record| record.is_signed).count();
            [
                records[0].sfi << 3,
                records[0].number,
                records[records.len() - 1].number,
                signed as u8,
            ]
        };
        entries.flat_map(entry).collect()
    }

    fn push(&mut self, sfi: u8, is_signed: bool, content: Content) {
        let number = self.0.iter().filter(|record| record.sfi == sfi).count() as u8 + 1;
        self.0.push(PlannedRecord {
            sfi,
            number,
            is_signed,
            content,
        });
    }
}

impl Content {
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

fn by_hand(record: &CardRecord, values: &Values) -> Result<Content, String> {
    let Some(tags) = &record.tags else {
        return Ok(Content::Bytes(record.data.clone().unwrap_or_default().0));
    };
    let cannot_be_signed =
        |tag: &&Tag| [STATIC_SIGNATURE, ICC_CERTIFICATE, CARD_AUTHENTICATION_DATA].contains(tag);
    if let Some(tag) = tags.iter().find(|tag| !values.contains_key(*tag)) {
        Err(format!("the card has no tag {tag}"))
    } else if let Some(tag) = tags.iter().find(cannot_be_signed).filter(|_| record.signed) {
        Err(format!(
            "{tag} is made after the signed records, so it cannot be in one"
        ))
    } else if encode(tags, values).len() > MAX_RECORD_BYTES {
        Err(too_long())
    } else {
        Ok(Content::Tags(tags.clone()))
    }
}

fn encode(tags: &[Tag], values: &Values) -> Vec<u8> {
    tlv::encode([(
        Tag::RECORD,
        tlv::encode(tags.iter().map(|tag| (*tag, &values[tag]))),
    )])
}

fn too_long() -> String {
    format!(
        "this does not fit in a record, which has at most {MAX_RECORD_BYTES} bytes with its template"
    )
}
