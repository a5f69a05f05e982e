//! Parses JSON text into a tree.

use std::{borrow::Cow, cell::Cell, fmt};

use serde::{
    Deserializer,
    de::{MapAccess, SeqAccess, Visitor},
};
use serde_json::value::RawValue;

use super::tree::{DocumentNode, MAX_DEPTH, MAX_NODES, NodeValue, SyntaxError, too_deep, too_many};

pub fn parse(text: &str) -> Result<DocumentNode<'_>, SyntaxError> {
    let root = serde_json::from_str(text).map_err(|error| locate(text, &error))?;
    node(text, root, 0, &Cell::new(MAX_NODES))
}

fn locate(text: &str, error: &serde_json::Error) -> SyntaxError {
    let lines_before = text
        .split_inclusive('\n')
        .take(error.line().saturating_sub(1));
    let line_start: usize = lines_before.map(str::len).sum();
    let offset = text.floor_char_boundary(line_start + error.column().saturating_sub(1));
    if let Some(before_comma) = text[..offset].trim_end().strip_suffix(',')
        && let Some(bracket @ ('}' | ']')) = text[offset..].chars().next()
    {
        let message = format!("not valid JSON: a trailing comma before `{bracket}`; remove it");
        return SyntaxError::at(before_comma.len(), message);
    }
    SyntaxError::at(offset, describe(error))
}

/// `room` is how many more nodes there may be.
fn node<'a>(
    text: &'a str,
    raw: &'a RawValue,
    depth: usize,
    room: &Cell<usize>,
) -> Result<DocumentNode<'a>, SyntaxError> {
    let source = raw.get();
    let offset = source.as_ptr().addr() - text.as_ptr().addr();
    if depth > MAX_DEPTH {
        return Err(too_deep(offset));
    }
    let here = |error| SyntaxError::at(offset, describe(&error));
    let child = |raw| node(text, raw, depth + 1, room);
    let value = match source.as_bytes() {
        [first @ (b'{' | b'['), ..] => {
            let items = raw
                .deserialize_any(RawItems { most: room.get() })
                .map_err(here)?
                .ok_or_else(|| too_many(offset))?;
            room.set(room.get() - items.len());
            if *first == b'[' {
                NodeValue::List(items.into_iter().map(child).collect::<Result<_, _>>()?)
            } else {
                let mut entries = Vec::with_capacity(items.len() / 2);
                for &[key, value] in items.as_chunks().0 {
                    entries.push((child(key)?, child(value)?));
                }
                NodeValue::Map(entries)
            }
        }
        [b'"', ..] => NodeValue::Text(Cow::Owned(serde_json::from_str(source).map_err(here)?)),
        b"null" => NodeValue::Null,
        _ => NodeValue::Text(Cow::Borrowed(source)),
    };
    Ok(DocumentNode::new(offset, value))
}

/// Returns the error's message without the position that serde_json appends.
fn describe(error: &serde_json::Error) -> String {
    let message = error.to_string();
    let (cause, _) = message.rsplit_once(" at line ").unwrap_or((&message, ""));
    format!("not valid JSON: {cause}")
}

/// Collects an array's items, or an object's keys and values in turn, including repeated keys. If
/// there are too many, it gives `None`.
struct RawItems {
    most: usize,
}

impl RawItems {
    fn collect<'de, E>(
        &self,
        items: impl Iterator<Item = Result<&'de RawValue, E>>,
    ) -> Result<Option<Vec<&'de RawValue>>, E> {
        let mut kept = Vec::new();
        let mut has_too_many = false;
        // The parser fails unless every item is read.
        for item in items {
            let item = item?;
            if kept.len() < self.most {
                kept.push(item);
            } else {
                has_too_many = true;
            }
        }
        Ok(if has_too_many { None } else { Some(kept) })
    }
}

impl<'de> Visitor<'de> for RawItems {
    type Value = Option<Vec<&'de RawValue>>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an array or an object")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        self.collect(std::iter::from_fn(|| items.next_element().transpose()))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut is_key = false;
        self.collect(std::iter::from_fn(|| {
            is_key = !is_key;
            if is_key {
                map.next_key().transpose()
            } else {
                Some(map.next_value())
            }
        }))
    }
}
