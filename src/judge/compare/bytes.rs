//! Compares bytes with a test's matchers.

use super::describe::bit_state;
use crate::{
    emv::{Bit, Interface, Tag},
    judge::facts::{no_value::NoValue, source::TlvSource},
    model::{Conditions, Matcher, Occurrence, Pattern},
    text::plural,
};

pub struct CheckedBytes<'a> {
    pub tag: Option<Tag>,
    pub value: &'a [u8],
    /// Whether the card chose the length. A pattern of another length is then the test's mistake.
    pub is_sized_by_card: bool,
    /// The transaction data that the terminal was sent.
    pub trd: &'a TlvSource,
    pub interface: Option<Interface>,
}

pub enum Fit {
    Holds,
    /// With the differences that are not plain from the two values.
    Differs(Vec<String>),
}

impl Fit {
    fn unless(differs: bool, how: impl FnOnce() -> String) -> Self {
        if differs {
            Self::Differs(vec![how()])
        } else {
            Self::Holds
        }
    }
}

impl CheckedBytes<'_> {
    /// If none holds, returns the differences from the closest.
    pub fn fits_any(&self, matchers: &[Matcher]) -> Result<Fit, NoValue> {
        let rank = |fit: &Result<Fit, NoValue>| match fit {
            Ok(Fit::Holds) => (0, 0),
            Err(NoValue::Unknowable(_)) => (1, 0),
            Err(NoValue::NotReported(_)) => (2, 0),
            Ok(Fit::Differs(differences)) => (3, differences.len().wrapping_sub(1)),
        };
        let each = matchers.iter().map(|matcher| match matcher {
            Matcher::Pattern(pattern) => self.fits_pattern(pattern),
            Matcher::Conditions(conditions) => self.fits_all(conditions),
        });
        each.min_by_key(rank)
            .unwrap_or(Ok(Fit::Differs(Vec::new())))
    }

    /// An empty value, or one of a length that its tag cannot have, fits only a matcher that spells
    /// it out.
    pub fn is_well_formed(&self) -> Result<(), NoValue> {
        match self.tag {
            Some(tag) if self.value.is_empty() => {
                Err(NoValue::NotReported(format!("tag {tag} is empty")))
            }
            Some(tag) if !self.is_sized_by_card => tag
                .check_length(self.value.len())
                .map_err(NoValue::NotReported),
            _ => Ok(()),
        }
    }

    fn fits_pattern(&self, pattern: &Pattern) -> Result<Fit, NoValue> {
        if pattern.matches(self.value) {
            return Ok(Fit::Holds);
        }
        self.is_well_formed()?;
        match (self.tag, pattern.nearest(self.value)) {
            (Some(tag), None) if self.is_sized_by_card => Err(self.too_short_or_long(tag)),
            (Some(tag), Some(nearest)) => Ok(Fit::Differs(tag.differences(
                &nearest,
                self.value,
                self.interface,
            ))),
            _ => Ok(Fit::Differs(Vec::new())),
        }
    }

    /// A malformed value must not hold under negation, so it outranks a difference, which outranks
    /// a doubt.
    fn fits_all(&self, conditions: &Conditions) -> Result<Fit, NoValue> {
        if conditions
            .length
            .is_none_or(|length| length as usize != self.value.len())
        {
            self.is_well_formed()?;
        }
        let mut differences = None::<Vec<_>>;
        let mut doubt = None;
        for fit in self.fits_each(conditions) {
            match fit {
                Ok(Fit::Holds) => {}
                Ok(Fit::Differs(more)) => differences.get_or_insert_default().extend(more),
                Err(unknown @ NoValue::Unknowable(_)) => doubt = Some(unknown),
                Err(malformed) => return Err(malformed),
            }
        }
        match differences {
            Some(differences) => Ok(Fit::Differs(differences)),
            None => doubt.map_or(Ok(Fit::Holds), Err),
        }
    }

    fn fits_each(&self, conditions: &Conditions) -> Vec<Result<Fit, NoValue>> {
        let value = self.value;
        let mut each = Vec::new();
        for (name, wanted) in &conditions.bits {
            each.push(self.fits_bit(name, *wanted));
        }
        if let Some(pattern) = conditions.pattern() {
            each.push(self.fits_pattern(&pattern));
        }
        if let Some(prefix) = &conditions.prefix {
            let start = value.get(..prefix.length());
            let differs = !start.is_some_and(|start| prefix.matches(start));
            each.push(Ok(Fit::unless(differs, || {
                "it starts otherwise".to_owned()
            })));
        }
        if let Some(length) = conditions.length {
            let how = || format!("it has {}", plural(value.len(), "byte"));
            each.push(Ok(Fit::unless(length as usize != value.len(), how)));
        }
        let Conditions { min, max, .. } = *conditions;
        if min.is_some() || max.is_some() {
            each.push(self.fits_range(min.unwrap_or(0), max.unwrap_or(u64::MAX)));
        }
        if let Some(text) = &conditions.text {
            let how = || format!("its text is \"{}\"", value.escape_ascii());
            each.push(Ok(Fit::unless(text.as_bytes() != value, how)));
        }
        if let Some(forbidden) = &conditions.not {
            each.push(self.fits_none(forbidden));
        }
        if conditions.same_as.is_some() {
            each.push(self.fits_trd());
        }
        each
    }

    fn fits_none(&self, matchers: &[Matcher]) -> Result<Fit, NoValue> {
        let is_forbidden = matches!(self.fits_any(matchers)?, Fit::Holds);
        Ok(Fit::unless(is_forbidden, || {
            "it is what it must not be".to_owned()
        }))
    }

    fn fits_bit(&self, name: &str, wanted: bool) -> Result<Fit, NoValue> {
        let bit = Bit::named(name, self.tag).map_err(NoValue::not_checked)?;
        let is_set = bit.is_set_in(self.value).ok_or_else(|| match self.tag {
            Some(tag) if self.is_sized_by_card => self.too_short_or_long(tag),
            _ => NoValue::NotReported(format!("the value has no byte {}", bit.byte)),
        })?;
        Ok(Fit::unless(is_set != wanted, || {
            format!(
                "{}: expected {}, is {}",
                bit.describe(self.tag, self.interface),
                bit_state(wanted),
                bit_state(is_set)
            )
        }))
    }

    fn fits_range(&self, min: u64, max: u64) -> Result<Fit, NoValue> {
        let radix = if self.tag.is_some_and(Tag::is_decimal) {
            10
        } else {
            16
        };
        let Ok(number) = u128::from_str_radix(&hex::encode(self.value), radix) else {
            return Err(NoValue::NotReported("the value is not a number".to_owned()));
        };
        let is_outside = number < min.into() || number > max.into();
        Ok(Fit::unless(is_outside, || {
            format!("its number is {number}")
        }))
    }

    fn fits_trd(&self) -> Result<Fit, NoValue> {
        let sent = match self.trd.find(&[], self.tag.as_slice(), Occurrence::First) {
            Ok(Some(found)) if !found.counted.is_masked() => found.counted,
            _ => {
                return Err(NoValue::not_checked(
                    "the transaction data shows no value for this tag",
                ));
            }
        };
        match self.fits_pattern(&Pattern::exactly(&sent.value))? {
            Fit::Holds => Ok(Fit::Holds),
            Fit::Differs(_) => Ok(Fit::Differs(vec![format!(
                "the transaction data has {}",
                sent.hex()
            )])),
        }
    }

    fn too_short_or_long(&self, tag: Tag) -> NoValue {
        NoValue::not_checked(format!(
            "the card asked for {} of tag {tag}",
            plural(self.value.len(), "byte")
        ))
    }
}
