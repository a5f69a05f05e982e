//! The IDs of POIs, runs and payments.

use std::{fmt, str::FromStr, sync::Arc};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::text::{excerpt, is_unprintable, text_type};

/// The ID that a POI and its probe share. A UUID is stored in lower case, and any other text
/// unchanged.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PoiId(Arc<str>);

text_type!(
    PoiId,
    "A UUID in either case, or any other printable text of up to 128 bytes"
);

impl PoiId {
    const MAX_BYTES: usize = 128;

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error(
    "{0:?} is not a POI ID, which is printable text of 1 to {max} bytes",
    max = PoiId::MAX_BYTES
)]
pub struct BadPoiId(String);

impl FromStr for PoiId {
    type Err = BadPoiId;

    fn from_str(text: &str) -> Result<Self, BadPoiId> {
        if text.trim().is_empty() || text.len() > Self::MAX_BYTES || text.contains(is_unprintable) {
            return Err(BadPoiId(excerpt(text, 40).into_owned()));
        }
        if is_uuid(text) {
            return Ok(Self(text.to_ascii_lowercase().into()));
        }
        Ok(Self(text.into()))
    }
}

impl fmt::Display for PoiId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// A UUIDv7, so that runs sort by age wherever they were made.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema,
)]
pub struct RunId(Uuid);

impl RunId {
    /// How many of an ID's last digits are random, and so are enough to tell runs apart.
    pub const SHORT: usize = 8;

    pub fn now() -> Self {
        Self(Uuid::now_v7())
    }

    /// Returns the hex digits, without hyphens.
    pub fn digits(self) -> String {
        self.0.simple().to_string()
    }

    /// Returns the last digits, which lists show.
    pub fn short(self) -> String {
        self.digits()
            .split_off(uuid::fmt::Simple::LENGTH - Self::SHORT)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a run ID, which is a UUID")]
pub struct BadRunId(String);

impl FromStr for RunId {
    type Err = BadRunId;

    fn from_str(text: &str) -> Result<Self, BadRunId> {
        text.parse()
            .map(Self)
            .map_err(|_| BadRunId(excerpt(text, 40).into_owned()))
    }
}

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A payment's ID: a UUID when we made the payment, and whatever the user gave otherwise.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(transparent)]
pub struct PaymentId(pub String);

impl PaymentId {
    pub fn is_uuid(&self) -> bool {
        is_uuid(&self.0)
    }
}

impl From<Uuid> for PaymentId {
    fn from(id: Uuid) -> Self {
        Self(id.to_string())
    }
}

impl fmt::Display for PaymentId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// Only the hyphenated form counts as a UUID, since that is the form that devices parse.
fn is_uuid(text: &str) -> bool {
    text.len() == uuid::fmt::Hyphenated::LENGTH && Uuid::try_parse(text).is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_uuid_is_compared_without_case() {
        let id = |text: &str| text.parse::<PoiId>().unwrap();
        assert_eq!(
            id("0195ABCD-9418-7071-8703-04A0657F524A"),
            id("0195abcd-9418-7071-8703-04a0657f524a")
        );
        assert_ne!(id("Till 1"), id("till 1"));
    }

    #[test]
    fn an_empty_long_or_unprintable_id_is_refused() {
        for text in ["", " ", "a\nb", &"é".repeat(65)] {
            assert!(text.parse::<PoiId>().is_err(), "{text:?}");
        }
        assert!("é".repeat(64).parse::<PoiId>().is_ok());
    }
}
