//! The ways to expect a tag's value.

use std::str::FromStr;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use utoipa::ToSchema;

use crate::model::definition::text_or_map::text_or_map;
use crate::{
    emv::{Bit, Hex, Tag},
    model::{AnyOf, Pattern},
    text::named_enum,
};

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Matcher {
    Pattern(Pattern),
    Conditions(Box<Conditions>),
}

/// The tag must be present, and every key must hold.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Conditions {
    /// With `value`: the bits to compare.
    mask: Option<Hex>,
    value: Option<Hex>,
    /// The state of each bit, which goes by its place, as in B1b8, or by its name.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    #[schema(value_type = BTreeMap<String, bool>)]
    pub bits: IndexMap<String, bool>,
    pub prefix: Option<Pattern>,
    /// In bytes.
    pub length: Option<u32>,
    /// The value is read as decimal digits for a tag of format n, and otherwise as binary.
    pub min: Option<u64>,
    pub max: Option<u64>,
    pub text: Option<String>,
    /// None of these may hold.
    #[schema(value_type = Option<Vec<Matcher>>, no_recursion)]
    pub not: Option<AnyOf<Matcher>>,
    pub same_as: Option<SameAs>,
}

named_enum! {
    pub enum SameAs as "source" {
        /// The transaction data that the terminal was sent.
        Trd = "trd",
    }
}

text_or_map!(
    Matcher,
    "hex, or a matcher such as {mask, value}",
    Conditions => Conditions::into_matcher
);

impl FromStr for Matcher {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.parse().map(Self::Pattern)
    }
}

impl Matcher {
    /// Fails if a correct terminal could never satisfy this, or if it names a bit that the tag does
    /// not have. `check_length` says whether the value can have a length.
    pub fn check(
        &self,
        tag: Option<Tag>,
        check_length: &dyn Fn(usize) -> Result<(), String>,
    ) -> Result<(), String> {
        match self {
            Self::Pattern(pattern) => check_length(pattern.length()),
            Self::Conditions(conditions) => conditions.check(tag, check_length),
        }
    }

    pub fn refers_to_trd(&self) -> bool {
        let Self::Conditions(conditions) = self else {
            return false;
        };
        conditions.same_as.is_some() || conditions.excluded().iter().any(Self::refers_to_trd)
    }
}

impl Conditions {
    pub fn pattern(&self) -> Option<Pattern> {
        let value = self.value.as_ref()?;
        let mask = self.mask.as_ref()?;
        Some(Pattern::under_mask(value, mask))
    }

    fn excluded(&self) -> &[Matcher] {
        self.not.as_deref().unwrap_or_default()
    }

    fn check(
        &self,
        tag: Option<Tag>,
        check_length: &dyn Fn(usize) -> Result<(), String>,
    ) -> Result<(), String> {
        if let Some(mask) = &self.mask {
            check_length(mask.len())?;
        }
        if let Some(length) = self.length {
            check_length(length as usize)?;
        }
        if let Some(text) = &self.text {
            check_length(text.len())?;
        }
        let mut least = self.prefix.as_ref().map_or(0, Pattern::length);
        for name in self.bits.keys() {
            least = least.max(Bit::named(name, tag)?.byte);
        }
        if let Some(fixed) = tag.and_then(Tag::fixed_length)
            && least > fixed
        {
            check_length(least)?;
        }
        if self.same_as.is_some() && tag.is_none() {
            return Err("`same_as` goes with a tag".to_owned());
        }
        for matcher in self.excluded() {
            matcher.check(tag, check_length)?;
        }
        Ok(())
    }

    fn into_matcher(self) -> Result<Matcher, String> {
        let pattern = match (self.mask.clone(), self.value.clone()) {
            (Some(mask), Some(value)) => Some(Pattern::masked(mask, value)?),
            (None, None) => None,
            (Some(_), None) => return Err("the key `value` is missing".to_owned()),
            (None, Some(_)) => return Err("the key `mask` is missing".to_owned()),
        };
        let other_keys = Self {
            mask: None,
            value: None,
            ..self.clone()
        };
        if other_keys == Self::default() {
            let pattern = pattern.ok_or("this matcher would check nothing")?;
            return Ok(Matcher::Pattern(pattern));
        }
        if let Some(prefix) = &self.prefix
            && prefix.length() == 0
        {
            return Err("an empty `prefix` would check nothing".to_owned());
        }
        if self.min.zip(self.max).is_some_and(|(min, max)| min > max) {
            return Err("`min` is above `max`".to_owned());
        }
        Ok(Matcher::Conditions(Box::new(self)))
    }
}
