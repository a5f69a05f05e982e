//! Hiding card data and PINs. Each hidden hex digit becomes `*`, so that masked TLV keeps its shape
//! and shows what was masked.

use super::{Hex, Tag, tlv};

/// Tracks, their discretionary parts and the cardholder's name: nothing of these is kept.
const CARD_DATA: [Tag; 7] =
    [Tag(0x56), Tag(0x57), Tag(0x5F20), Tag(0x9F0B), Tag(0x9F1F), Tag(0x9F20), Tag(0x9F6B)];

/// What to hide.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Masking {
    /// PINs and card data.
    Full,
    /// PINs alone, for labs that use only test cards.
    PinsOnly,
}

impl Masking {
    /// Masks a tag's value, or a pattern for one: `digits` has two characters for each byte.
    pub(super) fn value(self, tag: Tag, digits: &str) -> String {
        match tag {
            Tag::PIN_DATA => hidden(digits),
            _ if tag.is_constructed() => self.list(digits).unwrap_or_else(|| hidden(digits)),
            _ if self == Self::PinsOnly => digits.to_owned(),
            Tag::PAN => {
                let pan = digits.trim_end_matches('F');
                mask_pan(pan) + &digits[pan.len()..]
            }
            _ if CARD_DATA.contains(&tag) => hidden(digits),
            _ => digits.to_owned(),
        }
    }

    /// Masks a list of TLV at any depth. `None` if it does not parse.
    pub(super) fn list(self, digits: &str) -> Option<String> {
        let bytes: Hex = digits.replace('x', "0").parse().ok()?;
        let mut masked = digits.to_owned();
        for element in tlv::walk(&tlv::parse(&bytes).ok()?).filter(|element| !element.tag.is_constructed()) {
            masked.replace_range(element.digits(), &self.value(element.tag, &digits[element.digits()]));
        }
        Some(masked)
    }
}

/// Masks whatever could be a PAN, a PIN block or a track in a device's own words.
pub fn mask_free_text(text: &str) -> String {
    let text = join_digit_groups(text);
    let chunks = text.as_bytes().chunk_by(|a, b| a.is_ascii_hexdigit() == b.is_ascii_hexdigit());
    let mask = |chunk: &[u8]| {
        let word = String::from_utf8_lossy(chunk);
        match chunk.len() {
            13..=19 if chunk.iter().all(u8::is_ascii_digit) => mask_pan(&word),
            16.. if chunk[0].is_ascii_hexdigit() => hidden(&word),
            _ => word.into_owned(),
        }
    };
    chunks.map(mask).collect()
}

/// Closes the gaps in a number that is written as on a card: `4111 1111 1111 1111`.
fn join_digit_groups(text: &str) -> String {
    let is_group =
        |word: &&str| (4..=6).contains(&word.len()) && word.bytes().all(|byte| byte.is_ascii_digit());
    let join = |stretch: &str| {
        let number = stretch.trim_matches([' ', '-']);
        let groups: Vec<_> = number.split([' ', '-']).collect();
        let is_pan =
            groups.iter().take(3).filter(|word| is_group(word)).count() == 3 && groups.concat().len() >= 13;
        if is_pan { stretch.replacen(number, &groups.concat(), 1) } else { stretch.to_owned() }
    };
    let is_part = |byte: &u8| byte.is_ascii_digit() || b" -".contains(byte);
    text.as_bytes()
        .chunk_by(|a, b| is_part(a) == is_part(b))
        .map(|stretch| join(&String::from_utf8_lossy(stretch)))
        .collect()
}

fn mask_pan(pan: &str) -> String {
    match pan.len() {
        length @ 12.. => format!("{}{}{}", &pan[..6], hidden(&pan[6..length - 4]), &pan[length - 4..]),
        _ => hidden(pan),
    }
}

fn hidden(digits: &str) -> String {
    "*".repeat(digits.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pan_keeps_its_first_six_and_last_four_digits() {
        assert_eq!(Masking::Full.value(Tag::PAN, "5413330089020011"), "541333******0011");
        assert_eq!(Masking::Full.value(Tag::PAN, "374245001751006F"), "374245*****1006F");
        assert_eq!(Masking::Full.value(Tag::PAN, "5413330089"), "**********");
    }

    #[test]
    fn card_data_is_masked_at_any_depth_and_pins_always() {
        let nested = "FF81050E7006570454133300990212349C00";
        assert_eq!(Masking::Full.list(nested).unwrap(), "FF81050E70065704********9902****9C00");
        assert_eq!(Masking::PinsOnly.list(nested).unwrap(), "FF81050E70065704541333009902****9C00");
    }

    #[test]
    fn a_pattern_for_a_constructed_tag_is_masked_inside_or_whole() {
        assert_eq!(Masking::Full.value(Tag::DATA_RECORD, "9C01xx570254xx"), "9C01xx5702****");
        assert_eq!(Masking::Full.value(Tag::DATA_RECORD, "57095413"), "********");
    }

    #[test]
    fn a_pan_in_groups_is_masked_and_a_date_is_not() {
        assert_eq!(
            mask_free_text("card 4111 1111-1111 0014, on 2026-12-25 10:00"),
            "card 411111******0014, on 2026-12-25 10:00"
        );
    }

    #[test]
    fn free_text_loses_pans_and_long_hex_but_keeps_an_aid() {
        assert_eq!(
            mask_free_text("kør 5413330089020011, PIN 041234FFFFFFFFFF, AID A0000000041010"),
            "kør 541333******0011, PIN ****************, AID A0000000041010"
        );
    }
}
