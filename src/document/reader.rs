//! A tree as a serde `Deserializer`. The allowances for how people write are all here: null is an
//! absent key, a single value is a list of one, and a key's letter case does not count.

use std::{collections::HashSet, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{self, DeserializeSeed, IntoDeserializer, MapAccess, SeqAccess, Unexpected, Visitor},
};

use super::{
    Diagnostic,
    tree::{Node, Value},
};
use crate::text::{Unknown, excerpt};

pub fn read<'de, T: Deserialize<'de>>(root: &Node<'_>) -> Result<T, Error> {
    T::deserialize(root).map_err(|error| error.at(root))
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    message: String,
    offset: Option<usize>,
    /// The error only follows from one that was found before, as a key is missing once it is set aside.
    is_echo: bool,
}

impl Error {
    /// Blames `node`, unless something within it has been blamed already.
    fn at(mut self, node: &Node<'_>) -> Self {
        if self.offset.is_none() {
            self.offset = Some(node.offset);
            self.is_echo = node.has_child_set_aside();
            node.set_aside();
        }
        self
    }

    pub fn into_fault(self, text: &str) -> Option<Diagnostic> {
        (!self.is_echo).then(|| Diagnostic::at(text, self.offset.unwrap_or_default(), self.message))
    }
}

impl de::Error for Error {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self { message: message.to_string(), offset: None, is_echo: false }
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

impl Node<'_> {
    fn scalar<T>(&self, what: &str, parse: impl FnOnce(&str) -> Option<T>) -> Result<T, Error> {
        let text = self.text().ok_or_else(|| de::Error::custom(format!("expected {what}")))?;
        let value = parse(&text.trim().to_ascii_lowercase());
        value.ok_or_else(|| de::Error::custom(format!("expected {what}, found `{}`", excerpt(text, 40))))
    }

    fn visit_entries<'de, V: Visitor<'de>>(
        &self,
        keys: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        match &self.value {
            Value::Map(entries) => {
                visitor.visit_map(Entries { rest: entries.iter(), keys, seen: HashSet::new(), value: self })
            }
            _ => self.deserialize_any(visitor),
        }
    }
}

impl<'de> Deserializer<'de> for &Node<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match &self.value {
            Value::Null | Value::Blank => visitor.visit_unit(),
            Value::Text(text) => visitor.visit_str(text),
            Value::List(items) => visitor.visit_seq(Items(items.iter())),
            Value::Map(_) => self.visit_entries(&[], visitor),
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        keys: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        match self.value {
            // Serde would fill a struct from a list, by position.
            Value::List(_) => Err(de::Error::invalid_type(Unexpected::Seq, &visitor)),
            _ => self.visit_entries(keys, visitor),
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match &self.value {
            Value::List(items) => visitor.visit_seq(Items(items.iter())),
            _ => visitor.visit_seq(Items(std::slice::from_ref(self).iter())),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_bool(self.scalar("true or false", |text| match text {
            "true" | "yes" => Some(true),
            "false" | "no" => Some(false),
            _ => None,
        })?)
    }

    fn deserialize_u32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_u32(
            self.scalar("a whole number from 0 to 0xFFFFFFFF", |text| whole_number(text)?.try_into().ok())?,
        )
    }

    fn deserialize_i32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_i32(self.scalar("a whole number, which may be negative", |text| text.parse().ok())?)
    }

    fn deserialize_u64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_u64(self.scalar("a whole number", whole_number)?)
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i64 u8 u16 f32 f64 char str string bytes byte_buf unit unit_struct tuple tuple_struct
        map enum identifier ignored_any
    }
}

fn whole_number(text: &str) -> Option<u64> {
    text.strip_prefix("0x").map_or_else(|| text.parse(), |digits| u64::from_str_radix(digits, 16)).ok()
}

struct Items<'n, 'a>(std::slice::Iter<'n, Node<'a>>);

impl<'de> SeqAccess<'de> for Items<'_, '_> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Error> {
        let item = self.0.find(|item| !item.is_set_aside());
        item.map(|item| seed.deserialize(item).map_err(|error| error.at(item))).transpose()
    }
}

struct Entries<'n, 'a> {
    rest: std::slice::Iter<'n, (Node<'a>, Node<'a>)>,
    /// The keys of the struct that is being read; none for a map with keys of the user's choice.
    keys: &'static [&'static str],
    seen: HashSet<String>,
    /// The value of the key that was read last.
    value: &'n Node<'a>,
}

impl<'de> MapAccess<'de> for Entries<'_, '_> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Error> {
        while let Some((key, value)) = self.rest.find(|(key, _)| !key.is_set_aside()) {
            let count_fault = |error: Error| error.at(key);
            let written = key.text().ok_or_else(|| count_fault(de::Error::custom("a key must be a word")))?;
            let folded = written.split_whitespace().collect::<String>().to_lowercase();
            let known = self.keys.iter().copied().find(|known| *known == folded);
            if !self.seen.insert(folded) {
                return Err(count_fault(de::Error::custom(format!(
                    "the key `{}` is given twice",
                    excerpt(written, 80)
                ))));
            }
            // A misspelt key is an error even with no value: `{cvm:NO CVM}` is such a key.
            if value.is_set_aside() || (known.is_some() && value.is_null()) {
                continue;
            }
            self.value = value;
            return seed
                .deserialize(known.unwrap_or(written).into_deserializer())
                .map(Some)
                .map_err(count_fault);
        }
        Ok(None)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        seed.deserialize(self.value).map_err(|error| error.at(self.value))
    }
}
