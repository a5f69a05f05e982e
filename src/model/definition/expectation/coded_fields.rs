//! The expected values of an outcome's, an error's or a request's fields, as a test writes them.

use std::fmt;

use serde::{
    Deserialize, Deserializer, Serialize, Serializer, de,
    de::{DeserializeSeed, MapAccess, SeqAccess, Visitor},
};
use utoipa::{
    PartialSchema, ToSchema,
    openapi::{
        ArrayBuilder, ObjectBuilder, OneOfBuilder, RefOr, Schema, Type,
        schema::AdditionalProperties,
    },
};

use crate::emv::outcome::{Structure, StructureField};

/// One or more alternative values.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Vec<T>")]
pub struct AnyOf<T>(Vec<T>);

impl<T> TryFrom<Vec<T>> for AnyOf<T> {
    type Error = &'static str;

    fn try_from(values: Vec<T>) -> Result<Self, Self::Error> {
        if values.is_empty() {
            Err("an empty list matches nothing; give a value, or remove the key")
        } else {
            Ok(Self(values))
        }
    }
}

impl<T> From<T> for AnyOf<T> {
    fn from(only: T) -> Self {
        Self(vec![only])
    }
}

impl<T> std::ops::Deref for AnyOf<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

/// The expected values of some fields of one [`Structure`], spelt as [`StructureField::read`]
/// spells them.
#[derive(Debug, Clone, PartialEq)]
pub struct Fields<const STRUCTURE: usize>(pub Vec<(&'static StructureField, AnyOf<String>)>);

pub type OutcomeFields = Fields<{ Structure::Outcome as usize }>;
pub type ErrorFields = Fields<{ Structure::Error as usize }>;
pub type UserInterfaceFields = Fields<{ Structure::UserInterface as usize }>;

impl<const STRUCTURE: usize> Fields<STRUCTURE> {
    pub const STRUCTURE: Structure = Structure::ALL[STRUCTURE];
}

impl<const STRUCTURE: usize> ToSchema for Fields<STRUCTURE> {}

impl<const STRUCTURE: usize> PartialSchema for Fields<STRUCTURE> {
    fn schema() -> RefOr<Schema> {
        let mut object =
            ObjectBuilder::new().additional_properties(Some(AdditionalProperties::FreeForm(false)));
        for field in Self::STRUCTURE.fields() {
            let one = || {
                ObjectBuilder::new()
                    .schema_type(Type::String)
                    .examples(field.names())
            };
            let forms = OneOfBuilder::new()
                .item(one())
                .item(bool::schema())
                .item(ArrayBuilder::new().items(one()));
            object = object.property(field.name, forms);
        }
        object.into()
    }
}

impl<const STRUCTURE: usize> Serialize for Fields<STRUCTURE> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // This follows the hosted API, in which three fields are always lists and the flags are
        // booleans.
        #[derive(Serialize)]
        #[serde(untagged)]
        enum Written<'a> {
            Flag(bool),
            One(&'a str),
            Any(&'a [String]),
        }
        serializer.collect_map(self.0.iter().map(|(field, values)| {
            let is_list = matches!(
                (Self::STRUCTURE, field.name),
                (Structure::Outcome, "status") | (_, "l2" | "message_identifier")
            );
            let written = match &values[..] {
                [one] if !is_list => one.parse().map_or(Written::One(one), Written::Flag),
                any => Written::Any(any),
            };
            (field.name, written)
        }))
    }
}

impl<'de, const STRUCTURE: usize> Deserialize<'de> for Fields<STRUCTURE> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer
            .deserialize_map(FieldsOf(Self::STRUCTURE))
            .map(Self)
    }
}

struct FieldsOf(Structure);

impl<'de> Visitor<'de> for FieldsOf {
    type Value = Vec<(&'static StructureField, AnyOf<String>)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the fields of {}, each with its value", self.0)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut fields = Vec::new();
        while let Some(field) = map.next_key_seed(LookedUpWord(|name: &str| self.0.field(name)))? {
            if let Some(values) = map.next_value_seed(ValuesOf(field))? {
                fields.push((field, values));
            }
        }
        Ok(fields)
    }
}

struct ValuesOf(&'static StructureField);

impl<'de> DeserializeSeed<'de> for ValuesOf {
    type Value = Option<AnyOf<String>>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_option(self)
    }
}

impl<'de> Visitor<'de> for ValuesOf {
    type Value = Option<AnyOf<String>>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a value of {}, or a list of them", self.0.name)
    }

    fn visit_none<E>(self) -> Result<Self::Value, E> {
        Ok(None)
    }

    fn visit_some<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_any(self)
    }

    fn visit_str<E: de::Error>(self, written: &str) -> Result<Self::Value, E> {
        Ok(Some(AnyOf(vec![self.0.spell(written).map_err(E::custom)?])))
    }

    fn visit_bool<E: de::Error>(self, flag: bool) -> Result<Self::Value, E> {
        self.visit_str(&flag.to_string())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
        let mut values = Vec::new();
        while let Some(value) =
            list.next_element_seed(LookedUpWord(|written: &str| self.0.spell(written)))?
        {
            values.push(value);
        }
        values.try_into().map(Some).map_err(de::Error::custom)
    }
}

/// Looks a word up while it is being read, so that an error points at the word itself.
struct LookedUpWord<F>(F);

impl<'de, T, E: fmt::Display, F: FnOnce(&str) -> Result<T, E>> DeserializeSeed<'de>
    for LookedUpWord<F>
{
    type Value = T;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<T, D::Error> {
        self.0(&String::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}
