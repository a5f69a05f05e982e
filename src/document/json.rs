//! Parses JSON text into a tree.

use std::{borrow::Cow, fmt};

use serde::{
    Deserializer,
    de::{MapAccess, Visitor},
};
use serde_json::value::RawValue;

use super::tree::{DocumentNode, MAX_DEPTH, SyntaxError, Value, too_deep};

pub fn parse(text: &str) -> Result<DocumentNode<'_>, SyntaxError> {
    let root = serde_json::from_str(text).map_err(|error| {
        let line_start: usize =
            text.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
        let offset = text.floor_char_boundary(line_start + error.column().saturating_sub(1));
        match (text[..offset].trim_end().strip_suffix(','), text[offset..].chars().next()) {
            (Some(before), Some(bracket @ ('}' | ']'))) => {
                (before.len(), format!("not valid JSON: a trailing comma before `{bracket}`; remove it"))
            }
            _ => (offset, describe(&error)),
        }
    })?;
    node(text, root, 0)
}

fn node<'a>(text: &'a str, raw: &'a RawValue, depth: usize) -> Result<DocumentNode<'a>, SyntaxError> {
    let source = raw.get();
    let offset = source.as_ptr().addr() - text.as_ptr().addr();
    if depth > MAX_DEPTH {
        return Err(too_deep(offset));
    }
    let here = |error| (offset, describe(&error));
    let child = |raw| node(text, raw, depth + 1);
    let value = match source.as_bytes() {
        [b'{', ..] => {
            let entries = raw.deserialize_map(RawEntries).map_err(here)?.into_iter();
            Value::Map(
                entries.map(|(key, value)| Ok((child(key)?, child(value)?))).collect::<Result<_, _>>()?,
            )
        }
        [b'[', ..] => {
            let items: Vec<&RawValue> = serde_json::from_str(source).map_err(here)?;
            Value::List(items.into_iter().map(child).collect::<Result<_, _>>()?)
        }
        [b'"', ..] => Value::Text(Cow::Owned(serde_json::from_str(source).map_err(here)?)),
        b"null" => Value::Null,
        _ => Value::Text(Cow::Borrowed(source)),
    };
    Ok(DocumentNode::new(offset, value))
}

/// Returns the error's message without the position that serde_json appends.
fn describe(error: &serde_json::Error) -> String {
    let message = error.to_string();
    format!("not valid JSON: {}", message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause))
}

/// Collects an object's entries in order, including repeated keys.
struct RawEntries;

impl<'de> Visitor<'de> for RawEntries {
    type Value = Vec<(&'de RawValue, &'de RawValue)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}
