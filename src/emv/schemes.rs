//! The tags that mean different things in different card schemes.

use super::{List, Tag};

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
        let mut schemes = aids.filter_map(|aid| match *aid.value {
            [0xA0, 0, 0, 0, 0x03, ..] => Some(Visa),
            [0xA0, 0, 0, 0, 0x04, ..] => Some(Mastercard),
            [0xA0, 0, 0, 0, 0x25, ..] => Some(Amex),
            [0xA0, 0, 0, 0, 0x65, ..] => Some(Jcb),
            _ => None,
        });
        let first = schemes.next()?;
        schemes.all(|other| other == first).then_some(first)
    }

    /// Returns the scheme's name for a tag that has a special meaning in this scheme.
    pub fn name_of(self, tag: Tag) -> Option<&'static str> {
        NAMES
            .iter()
            .find(|(number, scheme, _)| *number == tag.0 && *scheme == self)
            .map(|(_, _, name)| *name)
    }
}
