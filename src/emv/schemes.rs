//! The tags that mean different things in different card schemes.

use super::{List, Tag, layouts::name_or_hex};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scheme {
    Amex,
    Jcb,
    Mastercard,
    Visa,
}

use Scheme::*;

/// The tags that hold an AID, which starts with its scheme's registered identifier.
const AID_TAGS: [Tag; 3] = [Tag::AID, Tag::DEDICATED_FILE_NAME, Tag(0x9F06)];

const NAMES: &[(u64, Scheme, &str)] = &[
    (0x9F53, Jcb, "Terminal Interchange Profile"),
    (0x9F5B, Mastercard, "Data Storage Data Object List"),
    (0x9F5B, Visa, "Issuer Script Results"),
    (0x9F5D, Mastercard, "Application Capabilities Information"),
    (0x9F5D, Visa, "Available Offline Spending Amount"),
    (
        0x9F66,
        Mastercard,
        "Bitmap for the Unpredictable Number and ATC (Track 2)",
    ),
    (0x9F6B, Visa, "Card CVM Limit"),
    (
        0x9F6C,
        Mastercard,
        "Mag-stripe Application Version Number (Card)",
    ),
    (0x9F6D, Amex, "Contactless Reader Capabilities"),
    (
        0x9F6D,
        Mastercard,
        "Mag-stripe Application Version Number (Reader)",
    ),
    (0x9F6E, Amex, "Enhanced Contactless Reader Capabilities"),
    (0x9F6E, Mastercard, "Third Party Data"),
    (0x9F6E, Visa, "Form Factor Indicator"),
    (0x9F7C, Mastercard, "Merchant Custom Data"),
    (0x9F7C, Visa, "Customer Exclusive Data"),
];

impl Scheme {
    /// Returns the scheme of the AIDs in a list, or `None` if they belong to no known scheme or to
    /// several.
    pub fn of(list: &List) -> Option<Self> {
        let aids = list
            .walk()
            .filter(|element| AID_TAGS.contains(&element.tag));
        let mut schemes = aids.filter_map(|aid| Self::of_aid(&aid.value));
        let first = schemes.next()?;
        schemes.all(|other| other == first).then_some(first)
    }

    pub fn of_aid(aid: &[u8]) -> Option<Self> {
        match aid {
            [0xA0, 0, 0, 0, 0x03, ..] => Some(Visa),
            [0xA0, 0, 0, 0, 0x04, ..] => Some(Mastercard),
            [0xA0, 0, 0, 0, 0x25, ..] => Some(Amex),
            [0xA0, 0, 0, 0, 0x65, ..] => Some(Jcb),
            _ => None,
        }
    }

    pub fn any_renames(tag: Tag) -> bool {
        NAMES.iter().any(|(number, ..)| *number == tag.0)
    }

    /// Returns the scheme's name for a tag that has a special meaning in this scheme.
    pub fn name_of(self, tag: Tag) -> Option<&'static str> {
        NAMES
            .iter()
            .find(|(number, scheme, _)| *number == tag.0 && *scheme == self)
            .map(|(_, _, name)| *name)
    }
}

/// Says in words what kind of device tag 9F6E describes. Without a scheme, the length tells
/// Mastercard's form from Visa's.
pub fn device_in_words(scheme: Option<Scheme>, value: &[u8]) -> Option<String> {
    match (scheme, value) {
        (Some(Visa), &[first, _, _, _]) => Some(form_factor(first)),
        (None, &[first, _, _, _]) => Some(format!("for Visa: {}", form_factor(first))),
        (Some(Mastercard) | None, [country_1, country_2, id_1, id_2, rest @ ..]) => {
            let mut words =
                format!("country {country_1:02X}{country_2:02X}, identifier {id_1:02X}{id_2:02X}");
            let has_device_type = id_1 & 0x80 == 0;
            match rest.first_chunk::<2>().filter(|_| has_device_type) {
                Some(b"00") => words += ", device type 00 (a card)",
                Some(other) => words += &format!(", device type {}", other.escape_ascii()),
                None => {}
            }
            Some(words)
        }
        _ => None,
    }
}

fn form_factor(byte: u8) -> String {
    let names = [
        (0, "standard card"),
        (1, "mini-card"),
        (2, "not a card"),
        (3, "mobile phone"),
        (4, "worn on the wrist"),
    ];
    let name = name_or_hex(&names, byte & 0x1F);
    format!("version {}, form factor: {name}", byte >> 5)
}
