//! Compares bytes with a test's matchers.

use super::{NoValue, source::TlvSource};
use crate::{
    emv::{Bit, Hex, Tag},
    model::{Conditions, Matcher, Occurrence, Pattern},
    text::{join, plural},
};

/// The bytes that are checked.
pub struct Subject<'a> {
    pub tag: Option<Tag>,
    pub value: &'a [u8],
    /// Whether the card chose the length. A pattern of another length is then the test's mistake.
    pub is_sized_by_card: bool,
    /// The transaction data that the terminal was sent.
    pub trd: &'a TlvSource,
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

impl Subject<'_> {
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
            (Some(tag), Some(nearest)) => Ok(Fit::Differs(tag.differences(&nearest, self.value))),
            _ => Ok(Fit::Differs(Vec::new())),
        }
    }

    fn fits_all(&self, conditions: &Conditions) -> Result<Fit, NoValue> {
        let Conditions {
            bits,
            prefix,
            length,
            min,
            max,
            text,
            not,
            same_as,
            ..
        } = conditions;
        let (value, has_length) = (
            self.value,
            length.map(|length| length as usize == self.value.len()),
        );
        if has_length != Some(true) {
            self.is_well_formed()?;
        }
        let starts_with = |prefix: &Pattern| {
            value
                .get(..prefix.length())
                .is_some_and(|start| prefix.matches(start))
        };
        let each = [
            conditions
                .pattern()
                .map(|pattern| self.fits_pattern(&pattern)),
            prefix.as_ref().map(|prefix| {
                Ok(Fit::unless(!starts_with(prefix), || {
                    "it starts otherwise".to_owned()
                }))
            }),
            has_length.map(|is_so| {
                Ok(Fit::unless(!is_so, || {
                    format!("it has {}", plural(value.len(), "byte"))
                }))
            }),
            min.or(*max)
                .map(|_| self.fits_range(min.unwrap_or(0), max.unwrap_or(u64::MAX))),
            text.as_ref().map(|text| {
                Ok(Fit::unless(text.as_bytes() != value, || {
                    format!("its text is \"{}\"", value.escape_ascii())
                }))
            }),
            not.as_ref().map(|any| self.fits_none(any)),
            same_as.map(|_| self.fits_trd()),
        ];
        let of_bits = bits
            .iter()
            .map(|(name, wanted)| self.fits_bit(name, *wanted));

        // A malformed value must not hold under negation, so it outranks a difference, which
        // outranks a doubt.
        let (mut differences, mut doubt) = (None::<Vec<_>>, None);
        for fit in of_bits.chain(each.into_iter().flatten()) {
            match fit {
                Ok(Fit::Holds) => {}
                Ok(Fit::Differs(more)) => differences.get_or_insert_default().extend(more),
                Err(unknown @ NoValue::Unknowable(_)) => doubt = Some(unknown),
                Err(malformed) => return Err(malformed),
            }
        }
        differences
            .map(|all| Ok(Fit::Differs(all)))
            .or(doubt.map(Err))
            .unwrap_or(Ok(Fit::Holds))
    }

    fn fits_none(&self, matchers: &[Matcher]) -> Result<Fit, NoValue> {
        Ok(Fit::unless(
            matches!(self.fits_any(matchers)?, Fit::Holds),
            || "it is what it must not be".to_owned(),
        ))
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
                bit.describe(self.tag),
                state(wanted),
                state(is_set)
            )
        }))
    }

    fn fits_range(&self, min: u64, max: u64) -> Result<Fit, NoValue> {
        let is_decimal = self.tag.is_some_and(Tag::is_decimal);
        let number =
            u128::from_str_radix(&hex::encode(self.value), if is_decimal { 10 } else { 16 })
                .map_err(|_| NoValue::NotReported("the value is not a number".to_owned()))?;
        Ok(Fit::unless(
            !(min.into()..=max.into()).contains(&number),
            || format!("its number is {number}"),
        ))
    }

    fn fits_trd(&self) -> Result<Fit, NoValue> {
        let found = self
            .trd
            .find(&[], self.tag.as_slice(), Occurrence::First)
            .ok()
            .flatten();
        let sent = found
            .map(|found| found.counted)
            .filter(|sent| !sent.is_masked());
        let sent = sent.ok_or_else(|| {
            NoValue::not_checked("the transaction data shows no value for this tag")
        })?;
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

fn state(is_set: bool) -> &'static str {
    if is_set { "set" } else { "clear" }
}

/// Says what the matchers expect. `mask` hides what may not be shown of hex digits.
pub fn describe(matchers: &[Matcher], mask: &dyn Fn(String) -> String) -> String {
    let pattern = |pattern: &Pattern| match pattern.written() {
        (digits, None) => mask(digits),
        (digits, Some(bits)) => format!("{} under mask {bits}", mask(digits)),
    };
    let unless_masked = |digits: String, plain: String| {
        Some(mask(digits))
            .filter(|shown| shown.contains('*'))
            .unwrap_or(plain)
    };
    let number = |number: u64| unless_masked(format!("{number:020}"), number.to_string());
    let one = |matcher: &Matcher| {
        let conditions = match matcher {
            Matcher::Pattern(only) => return pattern(only),
            Matcher::Conditions(conditions) => conditions,
        };
        let Conditions {
            bits,
            prefix,
            length,
            min,
            max,
            text,
            not,
            same_as,
            ..
        } = &**conditions;
        let others = [
            conditions.pattern().as_ref().map(pattern),
            prefix
                .as_ref()
                .map(|prefix| format!("starting with {}", pattern(prefix))),
            length.map(|length| plural(length as usize, "byte")),
            min.map(|min| format!("at least {}", number(min))),
            max.map(|max| format!("at most {}", number(max))),
            text.as_ref().map(|text| {
                unless_masked(
                    Hex(text.clone().into_bytes()).to_string(),
                    format!("\"{text}\""),
                )
            }),
            not.as_ref()
                .map(|any| format!("not ({})", describe(any, mask))),
            same_as.map(|source| format!("the same as in the {source}")),
        ];
        let bits = bits
            .iter()
            .map(|(name, wanted)| format!("{name} {}", state(*wanted)));
        join(bits.chain(others.into_iter().flatten()), ", ")
    };
    join(matchers.iter().map(one), " or ")
}
