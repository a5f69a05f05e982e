//! Types that are written as one piece of text in files, JSON and the API's description.

/// Implements the serde and OpenAPI traits for a type through its `Display` and `FromStr`.
macro_rules! text_type {
    ($type:ty, $description:expr $(, $names:expr $(, $schema:literal)?)?) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(
                &self,
                serializer: S,
            ) -> ::std::result::Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(
                deserializer: D,
            ) -> ::std::result::Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }

        impl utoipa::ToSchema for $type {
            $($(fn name() -> ::std::borrow::Cow<'static, str> {
                $schema.into()
            })?)?
        }

        impl utoipa::PartialSchema for $type {
            fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
                utoipa::openapi::ObjectBuilder::new()
                    .schema_type(utoipa::openapi::Type::String)
                    .description(Some($description))
                    $(.enum_values(Some($names)))?
                    .into()
            }
        }
    };
}

/// Declares an enum whose variants each have one name. Parsing ignores letter case and punctuation,
/// and the error for a misspelt name suggests the closest one. `schema` sets the type's name in the
/// OpenAPI description.
macro_rules! named_enum {
    (
        $(#[$attribute:meta])*
        $visibility:vis enum $type:ident as $what:literal $(, schema $schema:literal)? {
            $($(#[$variant_attribute:meta])* $variant:ident = $name:literal,)+
        }
    ) => {
        $(#[$attribute])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        $visibility enum $type {
            $($(#[$variant_attribute])* $variant,)+
        }

        impl $type {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)+
                }
            }
        }

        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.name())
            }
        }

        impl std::str::FromStr for $type {
            type Err = $crate::text::Unknown;

            fn from_str(text: &str) -> ::std::result::Result<Self, Self::Err> {
                for value in Self::ALL {
                    if $crate::text::same_name(value.name(), text) {
                        return Ok(*value);
                    }
                }
                Err($crate::text::Unknown::new($what, text, [$($name),+]))
            }
        }

        $crate::text::text_type!($type, $what, [$($name),+] $(, $schema)?);
    };
}

pub(crate) use named_enum;
pub(crate) use text_type;
