//! Bytes in which some bits may have any state.

use std::str::FromStr;

use serde::{Deserialize, Serialize, Serializer};
use utoipa::ToSchema;

use crate::emv::Hex;
use crate::model::definition::text_or_map::text_or_map;

/// Hex with `x` for any digit, or `{mask, value}` for single bits. The length must match too.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pattern(Bits);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Bits {
    #[schema(inline)]
    mask: Hex,
    #[schema(inline)]
    value: Hex,
}

impl Pattern {
    /// Matches the bits under `mask` only.
    pub fn under_mask(value: &[u8], mask: &[u8]) -> Self {
        let value = Hex(bits_under(mask, value).collect());
        Self(Bits {
            mask: Hex(mask[..value.len()].to_vec()),
            value,
        })
    }

    pub fn masked(mask: Hex, value: Hex) -> Result<Self, String> {
        if mask.len() != value.len() {
            return Err(format!("mask {mask} and value {value} differ in length"));
        }
        if !bits_under(&mask, &value).eq(value.iter().copied()) {
            return Err(format!(
                "value {value} sets bits that mask {mask} leaves out, so they would not be checked"
            ));
        }
        Ok(Self(Bits { mask, value }))
    }

    pub fn exactly(value: &[u8]) -> Self {
        Self::under_mask(value, &vec![0xFF; value.len()])
    }

    /// Returns the length in bytes of the values that match.
    pub fn length(&self) -> usize {
        self.0.mask.len()
    }

    pub fn matches(&self, actual: &[u8]) -> bool {
        let Bits { mask, value } = &self.0;
        actual.len() == mask.len() && bits_under(mask, actual).eq(value.iter().copied())
    }

    /// Whether `actual` is what is left of a matching value that has lost its end.
    pub fn matches_start(&self, actual: &[u8]) -> bool {
        let Bits { mask, value } = &self.0;
        let fits = |(at, byte): (usize, &u8)| byte & mask[at] == value[at];
        (1..mask.len()).contains(&actual.len()) && actual.iter().enumerate().all(fits)
    }

    /// Returns the matching value that differs least from `actual`, or `None` if the lengths
    /// differ.
    pub fn nearest(&self, actual: &[u8]) -> Option<Vec<u8>> {
        let Bits { mask, value } = &self.0;
        if actual.len() != mask.len() {
            return None;
        }
        let nearest_byte = |at: usize| actual[at] & !mask[at] | value[at];
        Some((0..actual.len()).map(nearest_byte).collect())
    }

    /// Returns the digits, with `x` for those that are ignored. If the mask splits a digit, `x`
    /// cannot express it, so the mask is returned as well.
    pub fn written(&self) -> (String, Option<&Hex>) {
        let Bits { mask, value } = &self.0;
        let mask_digits = mask.to_string();
        let digits = value.to_string();
        if mask_digits.contains(|digit| digit != '0' && digit != 'F') {
            return (digits, Some(mask));
        }
        let shown = digits
            .chars()
            .zip(mask_digits.chars())
            .map(|(digit, mask)| if mask == '0' { 'x' } else { digit });
        (shown.collect(), None)
    }
}

fn bits_under(mask: &[u8], bytes: &[u8]) -> impl Iterator<Item = u8> {
    bytes.iter().zip(mask).map(|(byte, mask)| byte & mask)
}

impl FromStr for Pattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = |digits: String| {
            digits
                .parse::<Hex>()
                .map_err(|error| format!("{error}; a value is hex, with x for any digit"))
        };
        let value = parse(text.replace(['x', 'X'], "0"))?;
        let mask = parse(
            text.replace(|c: char| c.is_ascii_hexdigit(), "F")
                .replace(['x', 'X'], "0"),
        )?;
        Ok(Self(Bits { mask, value }))
    }
}

impl Serialize for Pattern {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.written() {
            (digits, None) => digits.serialize(serializer),
            (_, Some(_)) => self.0.serialize(serializer),
        }
    }
}

text_or_map!(Pattern, "hex, or {mask, value}", Bits => |bits| Self::masked(bits.mask, bits.value));

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::seeded;

    fn read(json: &str) -> Result<Pattern, String> {
        serde_json::from_str(json).map_err(|error| error.to_string())
    }

    #[test]
    fn x_matches_any_digit_but_not_another_length() {
        let pattern = read(r#""1x Xf""#).unwrap();
        assert!(pattern.matches(&[0x19, 0xAF]));
        assert!(!pattern.matches(&[0x29, 0xAF]));
        assert!(!pattern.matches(&[0x19]));
        assert!(!pattern.matches(&[0x19, 0xAF, 0]));
    }

    #[test]
    fn a_mask_picks_single_bits() {
        let pattern = read(r#"{"mask": "C0", "value": "80"}"#).unwrap();
        assert!(pattern.matches(&[0xBF]));
        assert!(!pattern.matches(&[0xC0]));
    }

    #[test]
    fn a_mask_that_does_not_fit_its_value_is_refused() {
        assert!(
            read(r#"{"mask": "C0", "value": "81"}"#)
                .unwrap_err()
                .contains("would not be checked")
        );
        assert!(
            read(r#"{"mask": "C0", "value": "8000"}"#)
                .unwrap_err()
                .contains("differ in length")
        );
    }

    fn mask_byte() -> impl Strategy<Value = u8> {
        prop_oneof![Just(0xF0), Just(0xFF), any::<u8>()]
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_pattern_is_stored_without_loss(
            bytes in prop::collection::vec((mask_byte(), any::<u8>()), 0..4)
        ) {
            let (mask, value) = bytes.iter().map(|(mask, value)| (mask, mask & value)).unzip();
            let pattern = Pattern(Bits { mask: Hex(mask), value: Hex(value) });
            prop_assert_eq!(read(&serde_json::to_string(&pattern).unwrap()), Ok(pattern));
        }
    }
}
