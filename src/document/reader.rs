//! A serde `Deserializer` for a document's tree. It is lenient in three ways: null counts as an
//! absent key, a single value counts as a list of one, and keys may be in any letter case.

use std::{collections::HashSet, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{self, DeserializeSeed, IntoDeserializer, MapAccess, SeqAccess, Unexpected, Visitor},
};

use super::{
    Diagnostic,
    tree::{DocumentNode, NodeValue},
};
use crate::{
    model::{TEXT_OR_MAP, boolean},
    text::{Unknown, excerpt, whole_number},
};

pub fn read<'de, T: Deserialize<'de>>(root: &DocumentNode<'_>) -> Result<T, ReadError> {
    T::deserialize(root).map_err(|error| error.at(root))
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct ReadError {
    message: String,
    offset: Option<usize>,
    /// Whether an earlier error caused this one. For example, a misspelt key that is skipped is
    /// then missing.
    is_consequence: bool,
}

impl ReadError {
    /// Attributes the error to `node` and marks the node as skipped, unless an inner node already
    /// has the error.
    fn at(mut self, node: &DocumentNode<'_>) -> Self {
        if self.offset.is_none() {
            self.offset = Some(node.offset);
            self.is_consequence = node.has_skipped_child();
            node.skip();
        }
        self
    }

    pub fn into_diagnostic(self, text: &str) -> Option<Diagnostic> {
        if self.is_consequence {
            return None;
        }
        Some(Diagnostic::at(
            text,
            self.offset.unwrap_or_default(),
            self.message,
        ))
    }
}

impl de::Error for ReadError {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self {
            message: message.to_string(),
            offset: None,
            is_consequence: false,
        }
    }

    fn unknown_field(key: &str, known: &'static [&'static str]) -> Self {
        Self::custom(Unknown::new("key", key, known.iter().copied()))
    }

    fn missing_field(key: &'static str) -> Self {
        Self::custom(format!("the key `{key}` is missing"))
    }

    fn invalid_type(found: Unexpected<'_>, expected: &dyn de::Expected) -> Self {
        let found = match found {
            Unexpected::Unit => "nothing",
            Unexpected::Seq => "a list",
            Unexpected::Map => "keys with values",
            _ => "a single value",
        };
        let expected = expected.to_string();
        let expected = match &*expected {
            "a string" => "a single value",
            other if other == "a map" || other.starts_with("struct ") => "keys with values",
            other => other,
        };
        Self::custom(format!("expected {expected}, found {found}"))
    }
}

impl DocumentNode<'_> {
    fn scalar<T>(&self, what: &str, parse: impl FnOnce(&str) -> Option<T>) -> Result<T, ReadError> {
        let text = self
            .text()
            .ok_or_else(|| de::Error::custom(format!("expected {what}")))?;
        let value = parse(&text.trim().to_ascii_lowercase());
        value.ok_or_else(|| {
            de::Error::custom(format!("expected {what}, found `{}`", excerpt(text, 40)))
        })
    }

    fn visit_entries<'de, V: Visitor<'de>>(
        &self,
        keys: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, ReadError> {
        match &self.value {
            NodeValue::Map(entries) => visitor.visit_map(MapReader {
                rest: entries.iter(),
                keys,
                seen: HashSet::new(),
                value: self,
            }),
            _ => self.deserialize_any(visitor),
        }
    }
}

impl<'de> Deserializer<'de> for &DocumentNode<'_> {
    type Error = ReadError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ReadError> {
        match &self.value {
            NodeValue::Null | NodeValue::Blank => visitor.visit_unit(),
            NodeValue::Text(text) => visitor.visit_str(text),
            NodeValue::List(items) => visitor.visit_seq(ListReader(items.iter())),
            NodeValue::Map(_) => self.visit_entries(&[], visitor),
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        keys: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, ReadError> {
        match self.value {
            // Serde would fill a struct from a list, by position.
            NodeValue::List(_) => Err(de::Error::invalid_type(Unexpected::Seq, &visitor)),
            _ => self.visit_entries(keys, visitor),
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ReadError> {
        match &self.value {
            NodeValue::List(items) => visitor.visit_seq(ListReader(items.iter())),
            _ => visitor.visit_seq(ListReader(std::slice::from_ref(self).iter())),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ReadError> {
        if self.is_null() {
            visitor.visit_none()
        } else {
            visitor.visit_some(self)
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, ReadError> {
        match self.value {
            NodeValue::Map(_) if name == TEXT_OR_MAP => visitor.visit_some(self),
            _ => visitor.visit_newtype_struct(self),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ReadError> {
        visitor.visit_bool(self.scalar("true or false", |text| boolean(text).ok())?)
    }

    fn deserialize_u32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ReadError> {
        let parse = |text: &str| whole_number(text)?.try_into().ok();
        visitor.visit_u32(self.scalar("a whole number from 0 to 0xFFFFFFFF", parse)?)
    }

    fn deserialize_i32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ReadError> {
        let parse = |text: &str| text.parse().ok();
        visitor.visit_i32(self.scalar("a whole number, which may be negative", parse)?)
    }

    fn deserialize_u64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ReadError> {
        visitor.visit_u64(self.scalar("a whole number", whole_number)?)
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i64 u8 u16 f32 f64 char str string bytes byte_buf unit unit_struct tuple tuple_struct
        map enum identifier ignored_any
    }
}

struct ListReader<'n, 'a>(std::slice::Iter<'n, DocumentNode<'a>>);

impl<'de> SeqAccess<'de> for ListReader<'_, '_> {
    type Error = ReadError;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, ReadError> {
        let Some(item) = self.0.find(|item| !item.is_skipped()) else {
            return Ok(None);
        };
        let value = seed.deserialize(item).map_err(|error| error.at(item))?;
        Ok(Some(value))
    }
}

struct MapReader<'n, 'a> {
    rest: std::slice::Iter<'n, (DocumentNode<'a>, DocumentNode<'a>)>,
    /// The keys of the struct that is being read. This is empty for a map whose keys the user
    /// chooses.
    keys: &'static [&'static str],
    seen: HashSet<String>,
    /// The value of the key that was read last.
    value: &'n DocumentNode<'a>,
}

impl<'de> MapAccess<'de> for MapReader<'_, '_> {
    type Error = ReadError;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, ReadError> {
        while let Some((key, value)) = self.rest.find(|(key, _)| !key.is_skipped()) {
            let at_key = |error: ReadError| error.at(key);
            let written = key
                .text()
                .ok_or_else(|| at_key(de::Error::custom("a key must be a word")))?;
            let folded = written
                .split_whitespace()
                .collect::<String>()
                .to_lowercase();
            let known = self.keys.iter().copied().find(|known| *known == folded);
            if !self.seen.insert(folded) {
                return Err(at_key(de::Error::custom(format!(
                    "the key `{}` is given twice",
                    excerpt(written, 80)
                ))));
            }
            // An unknown key is an error even if it has no value, because YAML reads `{cvm:NO CVM}`
            // as such a key.
            if value.is_skipped() || (known.is_some() && value.is_null()) {
                continue;
            }
            self.value = value;
            return seed
                .deserialize(known.unwrap_or(written).into_deserializer())
                .map(Some)
                .map_err(at_key);
        }
        Ok(None)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, ReadError> {
        seed.deserialize(self.value)
            .map_err(|error| error.at(self.value))
    }
}
