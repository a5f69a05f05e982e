//! A software card, as its author writes it.

use std::{fmt, str::FromStr};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use utoipa::ToSchema;

use crate::model::definition::text_or_map::text_or_map;
use crate::{
    emv::{ContactlessKernel, Hex, Interface, Tag, apdu::CryptogramType},
    model::{CommandPattern, Interval, Spoil},
    text::{named_enum, text_type},
};

/// A key that is absent has the value of the card that this one extends.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Card {
    /// A shipped card, or a file in `cards`.
    pub extends: Option<String>,
    /// Whether an entry of `applications`, or a `second_tap`, inherits nothing from the card that it
    /// is in. `extends` implies it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub separate: bool,
    pub interface: Option<Interface>,
    /// The kernel that a contactless application follows. The default goes by 9F2A, or else by the
    /// AID.
    pub kernel: Option<ContactlessKernel>,
    /// Added or replaced.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    #[schema(value_type = BTreeMap<String, CardValue>)]
    pub tags: IndexMap<Tag, CardValue>,
    /// Tags that the card never gives, whether they are stored or computed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub without: Vec<Tag>,
    pub pin: Option<Pin>,
    pub pin_tries: Option<u32>,
    /// The most that the card grants at the first and at the second GENERATE AC.
    pub decision: Option<Vec<CryptogramType>>,
    pub issuer_master_key: Option<Hex>,
    /// The first that fits a command wins over the card's own logic.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<CardRule>,
    /// What is to be wrong on purpose.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub spoil: Vec<Spoil>,
    /// Records that are laid out by hand. The tags that none of them has get records of their own.
    pub records: Option<Vec<CardRecord>>,
    /// The file for track 2 and the cardholder's name. The default is 1, and for kernel 2 it is 2.
    pub track_file: Option<u32>,
    /// Each entry inherits the top level or extends another card, and has its AID in 4F.
    #[schema(no_recursion)]
    pub applications: Option<Vec<Card>>,
    /// What differs from the second tap on. With `extends`, it is another card.
    #[schema(no_recursion)]
    pub second_tap: Option<TestCard>,
    /// Whether the application is blocked from the start.
    pub blocked: Option<bool>,
    /// Whether the card has a PSE or a PPSE. The default is true.
    pub directory: Option<bool>,
    /// Whether the card answers with 61xx and 6Cxx.
    pub t0: Option<bool>,
    /// The last month of the issuer's certificate, as MMYY.
    pub issuer_certificate_expiry: Option<Hex>,
    /// The last month of the card's certificates, as MMYY.
    pub icc_certificate_expiry: Option<Hex>,
    /// Replaces the shipped test keys.
    pub keys: Option<Box<CardKeys>>,
    /// The keys that the daemon left out when it served the card. Such a card cannot be used.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub withheld: Vec<CardSecret>,
    /// Decides the card's random numbers. Without it, each payment has another seed, which its
    /// evidence gives.
    pub seed: Option<u32>,
}

named_enum! {
    /// A key of a card whose value is secret.
    pub enum CardSecret as "secret of a card" {
        Pin = "pin",
        IssuerMasterKey = "issuer_master_key",
        Keys = "keys",
    }
}

/// A card in a test: its keys, or only a name, which is short for `{extends: NAME}`.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct TestCard(pub Box<Card>);

text_or_map!(TestCard, "a card's name, or a card", Card => |card| Ok(Self(Box::new(card))));

impl From<Card> for TestCard {
    fn from(card: Card) -> Self {
        Self(Box::new(card))
    }
}

impl FromStr for TestCard {
    type Err = std::convert::Infallible;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Ok(Card::named(name.trim()).into())
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct CardValue(pub Hex);

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct TextValue {
    text: String,
}

text_or_map!(CardValue, "hex, or {text}", TextValue => TextValue::into_value);

impl TextValue {
    fn into_value(self) -> Result<CardValue, String> {
        if !self.text.is_ascii() {
            let why = "a card's text is ASCII; write other characters in hex, in the card's code \
                       table";
            return Err(why.to_owned());
        }
        Ok(CardValue(Hex(self.text.into_bytes())))
    }
}

impl FromStr for CardValue {
    type Err = String;

    fn from_str(digits: &str) -> Result<Self, String> {
        digits
            .parse()
            .map(Self)
            .map_err(|error| format!("{error}; a value is hex, or {{ text: … }}"))
    }
}

#[derive(Clone, PartialEq, Eq)]
pub struct Pin(String);

text_type!(Pin, "4 to 12 digits");

impl FromStr for Pin {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let digits = text.trim();
        let is_valid =
            (4..=12).contains(&digits.len()) && digits.bytes().all(|digit| digit.is_ascii_digit());
        if !is_valid {
            return Err("a PIN has 4 to 12 digits");
        }
        Ok(Self(digits.to_owned()))
    }
}

impl fmt::Display for Pin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Debug for Pin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Pin(****)")
    }
}

/// A rule has at most one of `status`, `response`, `mute` and `leave`. With only a `delay`, the card
/// answers as usual.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CardRule {
    pub when: CommandPattern,
    /// Applies the rule only while the directory is selected, or only while an application is.
    pub selected: Option<SelectedKind>,
    /// Applies the rule only to the nth command of a payment that fits, counted from 1.
    pub instance: Option<u32>,
    /// Applies the rule only in this tap, counted from 1.
    pub tap: Option<u32>,
    pub status: Option<Hex>,
    /// The data and the status word.
    pub response: Option<Hex>,
    pub delay: Option<Interval>,
    pub mute: Option<bool>,
    /// Whether the card leaves the field without an answer. It is back for the next tap.
    pub leave: Option<bool>,
    /// Whether the test may pass although the rule never applied.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub optional: bool,
}

named_enum! {
    pub enum SelectedKind as "kind of file" {
        Directory = "directory",
        Application = "application",
    }
}

/// A record has either `tags` or `data`.
#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CardRecord {
    pub sfi: u32,
    /// If the records have numbers, the card has no others, and they are signed in the order given.
    /// Otherwise those of a file are numbered from 1.
    pub number: Option<u32>,
    /// Whether offline data authentication covers the record.
    #[serde(default)]
    pub signed: bool,
    pub tags: Option<Vec<Tag>>,
    /// The whole record, with its template.
    pub data: Option<Hex>,
}

/// RSA keys, as `swittest card keys` prints them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CardKeys {
    /// The index of the certification authority's key.
    pub index: Hex,
    pub ca: Primes,
    pub issuer: Primes,
    pub icc: Primes,
}

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Primes {
    pub p: Hex,
    pub q: Hex,
    /// The public exponent: 03, which is the default, or 010001.
    pub exponent: Option<Hex>,
}

impl Card {
    /// Returns a card that is the same as the one of this name.
    pub fn named(name: &str) -> Self {
        Self {
            extends: Some(name.to_owned()),
            ..Self::default()
        }
    }

    /// Removes the secrets, and names them in `withheld`. Without that mark, the card would take
    /// those of the card that it extends, and a test would silently run with another PIN or key.
    pub fn withhold_secrets(&mut self) {
        if self.pin.take().is_some() {
            self.withheld.push(CardSecret::Pin);
        }
        if self.issuer_master_key.take().is_some() {
            self.withheld.push(CardSecret::IssuerMasterKey);
        }
        if self.keys.take().is_some() {
            self.withheld.push(CardSecret::Keys);
        }
        for part in self.parts_mut() {
            part.withhold_secrets();
        }
    }

    /// Returns a secret that is missing from the card or from one of its parts.
    pub fn first_withheld(&self) -> Option<CardSecret> {
        if let Some(secret) = self.withheld.first() {
            return Some(*secret);
        }
        self.parts().find_map(Self::first_withheld)
    }

    pub fn tag(&self, tag: Tag) -> Option<&[u8]> {
        self.tags.get(&tag).map(|value| &*value.0)
    }

    pub fn set_tag(&mut self, tag: Tag, value: &[u8]) {
        self.without.retain(|absent| *absent != tag);
        self.tags.insert(tag, CardValue(Hex(value.to_vec())));
    }
}
