//! Decoding TLV and tags.

use std::collections::BTreeMap;

use axum::{
    Form, Json,
    extract::{
        Query,
        rejection::{FormRejection, QueryRejection},
    },
    http::StatusCode,
};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::error::{HostedError, HostedReply, form, query};
use crate::emv::{DecodedList, Extent, Hex, Interface, Reading, Section, Tag, tlv};

/// The hosted Swittest tests only contactless terminals.
const HOSTED_INTERFACE: Option<Interface> = Some(Interface::Contactless);

#[derive(Deserialize)]
pub struct TlvForm {
    tlv: Hex,
}

#[derive(Deserialize)]
pub struct TagForm {
    tag: Tag,
    value: Hex,
}

#[derive(Deserialize)]
pub struct VerboseQuery {
    verbose: Option<String>,
}

#[derive(Serialize)]
pub struct ParsedTag {
    name: &'static str,
    description: &'static str,
    tag: Tag,
    blocks: Vec<Block>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block {
    Bit {
        value: String,
        sections: Vec<BitSection>,
    },
    Byte {
        value: String,
        length: usize,
        label: &'static str,
        meaning: String,
    },
}

#[derive(Serialize)]
struct BitSection {
    value: String,
    length: u32,
    label: &'static str,
    meaning: String,
    is_true: bool,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum TagReply {
    Full(ParsedTag),
    Brief(IndexMap<String, String>),
}

#[derive(Serialize)]
pub struct TagDescription {
    name: &'static str,
    description: &'static str,
    tag: Tag,
    length: usize,
    max_length: Option<usize>,
}

impl ParsedTag {
    pub fn new(tag: Tag, value: &[u8]) -> Self {
        let name = tag.name().unwrap_or("Unknown");
        let sections = tag.sections(value, HOSTED_INTERFACE);
        let mut blocks = Vec::new();
        for of_one_byte in sections.chunk_by(|a, b| a.byte == b.byte) {
            blocks.push(Block::new(of_one_byte, value));
        }
        if blocks.is_empty() {
            let digits = hex::encode_upper(value);
            blocks.push(Block::Byte {
                meaning: tag.meaning(value).unwrap_or_else(|| digits.clone()),
                value: digits,
                length: value.len(),
                label: name,
            });
        }
        Self {
            name,
            description: name,
            tag,
            blocks,
        }
    }
}

impl Block {
    /// The sections all start in the same byte of `value`.
    fn new(sections: &[Section], value: &[u8]) -> Self {
        let first = &sections[0];
        let bytes = &value[first.byte - 1..];
        match first.span {
            Extent::Bytes(length) => Self::Byte {
                value: hex::encode_upper(&bytes[..length]),
                length,
                label: first.label,
                meaning: first.reading.to_string(),
            },
            Extent::Bits(_) => Self::Bit {
                value: hex::encode_upper(&bytes[..1]),
                sections: sections
                    .iter()
                    .filter_map(|section| BitSection::new(section, bytes[0]))
                    .collect(),
            },
        }
    }
}

impl BitSection {
    fn new(section: &Section, byte: u8) -> Option<Self> {
        let Extent::Bits(mask) = section.span else {
            return None;
        };
        let length = mask.count_ones();
        let bits = (byte & mask) >> mask.trailing_zeros();
        let meaning = match &section.reading {
            Reading::Value(meaning) => meaning.clone(),
            _ => section.label.to_owned(),
        };
        Some(Self {
            value: format!("{bits:0width$b}", width = length as usize),
            length,
            label: section.label,
            meaning,
            is_true: bits != 0,
        })
    }
}

pub async fn tlv(given: Result<Form<TlvForm>, FormRejection>) -> HostedReply<DecodedList> {
    let list =
        tlv::parse(&form(given)?.tlv).map_err(|error| HostedError::at(&["body", "tlv"], error))?;
    Ok(Json(DecodedList::new(&list)))
}

pub async fn tag(
    verbosity: Result<Query<VerboseQuery>, QueryRejection>,
    given: Result<Form<TagForm>, FormRejection>,
) -> HostedReply<TagReply> {
    let TagForm { tag, value } = form(given)?;
    let is_brief = query(verbosity)?
        .verbose
        .is_some_and(|flag| flag.eq_ignore_ascii_case("false") || flag == "0");
    if !is_brief {
        return Ok(Json(TagReply::Full(ParsedTag::new(tag, &value))));
    }
    let sections = tag
        .sections(&value, HOSTED_INTERFACE)
        .into_iter()
        .filter(Section::is_worth_showing);
    let name = tag.name().unwrap_or("Unknown").to_owned();
    let meaning = tag.meaning(&value).unwrap_or_else(|| value.to_string());
    let mut brief = IndexMap::from([(name, meaning)]);
    for section in sections {
        brief.insert(
            format!("{} ({})", section.label, section.place()),
            section.reading.to_string(),
        );
    }
    Ok(Json(TagReply::Brief(brief)))
}

pub async fn list_tags() -> Json<BTreeMap<Tag, TagDescription>> {
    let mut all = BTreeMap::new();
    for (tag, name) in Tag::known() {
        let length = tag.fixed_length();
        let description = TagDescription {
            name,
            description: name,
            tag,
            length: length.unwrap_or(0),
            max_length: length.is_none().then_some(255),
        };
        all.insert(tag, description);
    }
    Json(all)
}

#[derive(Serialize)]
pub struct Detail {
    detail: &'static str,
}

pub async fn log() -> (StatusCode, Json<Detail>) {
    let detail = "swittest cannot parse these logs: they are a third party's HTML, of which no \
        sample is public";
    (StatusCode::NOT_IMPLEMENTED, Json(Detail { detail }))
}
