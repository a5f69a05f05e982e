//! The tags that hold card data, and how to read a PAN from them.

use crate::emv::{Tag, Tlv};

pub const TRACK_1: Tag = Tag(0x56);
pub const MAG_STRIPE_TRACK_2: Tag = Tag(0x9F6B);
pub const CARDHOLDER_NAME: Tag = Tag(0x5F20);
/// Kernel 2's data storage identifier is the PAN and its sequence number.
const DATA_STORAGE_ID: Tag = Tag(0x9F5E);

/// The tags whose values are hidden completely.
pub const CARD_DATA: &[Tag] = &[
    TRACK_1,
    Tag::TRACK_2,
    MAG_STRIPE_TRACK_2,
    CARDHOLDER_NAME,
    DATA_STORAGE_ID,
    // These are the extended cardholder name and the IBAN.
    Tag(0x9F0B),
    Tag(0x5F53),
    // These are the tracks under their ISO tags, and the tracks' discretionary data.
    Tag(0x5F21),
    Tag(0x5F22),
    Tag(0x5F23),
    Tag(0x9F1F),
    Tag::TRACK_2_DISCRETIONARY_DATA,
    Tag(0xDF812A),
    Tag(0xDF812B),
    // These are the card's certificates, from which anyone with the public keys can recover the
    // PAN.
    Tag(0x9F2D),
    Tag(0x9F46),
];

impl Tag {
    /// Whether the value identifies the card or its holder.
    pub fn is_card_data(self) -> bool {
        self == Self::PAN || CARD_DATA.contains(&self)
    }
}

/// Returns the PAN in an element whose tag is known to hold one.
pub fn pan_in(element: &Tlv) -> Option<String> {
    let pan = match element.tag {
        Tag::PAN | Tag::TRACK_2 | MAG_STRIPE_TRACK_2 => leading_digits(&element.hex()),
        TRACK_1 => {
            let track = String::from_utf8_lossy(&element.value);
            leading_digits(track.trim_start_matches(['%', 'B']))
        }
        DATA_STORAGE_ID => {
            let (_sequence_number, padded_pan) = element.value.split_last()?;
            leading_digits(hex::encode(padded_pan).trim_start_matches('0'))
        }
        _ => return None,
    };
    (12..=19).contains(&pan.len()).then_some(pan)
}

fn leading_digits(text: &str) -> String {
    text.chars().take_while(char::is_ascii_digit).collect()
}
