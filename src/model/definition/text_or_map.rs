//! Values that may be written as one piece of text, or as keys with values.

use std::{fmt, str::FromStr};

use serde::{
    Deserialize, Deserializer, de,
    de::{MapAccess, Visitor, value::MapAccessDeserializer},
};

/// Implements `Deserialize` and the OpenAPI traits for a type. Text goes through the type's
/// `FromStr`. A map is read as `$map`, and then goes through `$convert`.
macro_rules! text_or_map {
    ($type:ty, $expected:literal, $map:ty => $convert:expr) => {
        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let visitor = $crate::model::TextOrMap::<Self, $map> {
                    expected: $expected,
                    convert: $convert,
                };
                deserializer.deserialize_newtype_struct($crate::model::TEXT_OR_MAP, visitor)
            }
        }

        impl utoipa::PartialSchema for $type {
            fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
                let choices = utoipa::openapi::OneOfBuilder::new()
                    .item(<String as utoipa::PartialSchema>::schema())
                    .item(utoipa::openapi::Ref::from_schema_name(<$map>::name()));
                choices.description(Some($expected)).into()
            }
        }

        impl ToSchema for $type {
            fn schemas(all: &mut Vec<(String, utoipa::openapi::RefOr<utoipa::openapi::Schema>)>) {
                all.push((
                    <$map>::name().into(),
                    <$map as utoipa::PartialSchema>::schema(),
                ));
                <$map>::schemas(all);
            }
        }
    };
}

pub(super) use text_or_map;

/// The document reader knows this name, and passes a map with `visit_some`. The map is then read as
/// leniently as any other struct.
pub const TEXT_OR_MAP: &str = "text or map";

/// Serde's untagged enums would lose the position and the cause of an error inside the map.
pub struct TextOrMap<T, M> {
    pub expected: &'static str,
    pub convert: fn(M) -> Result<T, String>,
}

impl<'de, T: FromStr<Err: fmt::Display>, M: Deserialize<'de>> Visitor<'de> for TextOrMap<T, M> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.expected)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        text.parse().map_err(E::custom)
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<T, E> {
        self.visit_str(&value.to_string())
    }

    fn visit_some<D: Deserializer<'de>>(self, map: D) -> Result<T, D::Error> {
        (self.convert)(M::deserialize(map)?).map_err(de::Error::custom)
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<T, A::Error> {
        self.visit_some(MapAccessDeserializer::new(map))
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, inner: D) -> Result<T, D::Error> {
        inner.deserialize_any(self)
    }
}
