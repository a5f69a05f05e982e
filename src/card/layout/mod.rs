//! Turns an application's tags into what a terminal reads: its FCI, its records and its AFL, with
//! their signatures.

mod records;

use std::sync::Arc;

use indexmap::IndexMap;

use super::{
    cryptogram::MasterKey,
    keys::{EXPONENT, KeySet},
    signatures::{Certificate, Signing, Subject},
};
use crate::{
    document::{KeyPath, Violation},
    emv::{Tag, tlv},
    model::{Card, Interface, Spoil},
};
use records::RecordPlan;

pub const FCI: Tag = Tag::new(0x6F);
pub const FCI_PROPRIETARY: Tag = Tag::new(0xA5);
pub const FCI_DISCRETIONARY: Tag = Tag::new(0xBF0C);
pub const LABEL: Tag = Tag::new(0x50);
pub const PRIORITY: Tag = Tag::new(0x87);
pub const PREFERRED_NAME: Tag = Tag::new(0x9F12);
pub const KERNEL_ID: Tag = Tag::new(0x9F2A);
pub const CARD_AUTHENTICATION_DATA: Tag = Tag::new(0x9F69);
const STATIC_SIGNATURE: Tag = Tag::new(0x93);
const ICC_CERTIFICATE: Tag = Tag::new(0x9F46);
const STATIC_TAG_LIST: Tag = Tag::new(0x9F4A);

const IN_FCI: &[Tag] = &tags([0x50, 0x87, 0x9F38, 0x5F2D, 0x9F11, 0x9F12]);
const IN_FCI_DISCRETIONARY: &[Tag] =
    &tags([0x42, 0x5F55, 0x5F56, 0x9F0A, 0x9F4D, 0x9F5A, 0x9F5D, 0x9F5E]);
/// Kernel 3 gets these with its cryptogram, and must not get them again in a record.
pub const IN_KERNEL_3_OPTIONS: &[Tag] = &tags([0x57, 0x5F20, 0x5F34, 0x9F6E]);
/// The tags that the card gives in responses other than records.
const IN_RESPONSES: &[Tag] = &tags([
    0x4F, 0x6F, 0x82, 0x84, 0x94, 0xA5, 0x9F10, 0x9F13, 0x9F17, 0x9F26, 0x9F27, 0x9F2A, 0x9F36,
    0x9F4B, 0x9F4F, 0x9F6C, 0xBF0C,
]);

/// Bits of the AIP's first byte.
const SDA: u8 = 0x40;
const DDA: u8 = 0x20;
const CDA: u8 = 0x01;

const DEFAULT_EXPIRY: [u8; 2] = [0x12, 0x49];

const fn tags<const N: usize>(numbers: [u64; N]) -> [Tag; N] {
    let (mut tags, mut at) = ([Tag::AID; N], 0);
    while at < N {
        tags[at] = Tag::new(numbers[at]);
        at += 1;
    }
    tags
}

type Values = IndexMap<Tag, Vec<u8>>;

pub struct Layout {
    /// The application, with everything that it inherits.
    pub card: Card,
    pub keys: Arc<KeySet>,
    pub master_key: MasterKey,
    /// The records by file and number.
    pub records: IndexMap<(u8, u8), Vec<u8>>,
    pub afl: Vec<u8>,
}

impl Layout {
    pub fn new(card: Card, signing: Signing) -> Result<Self, Violation> {
        if !card
            .tag(Tag::AID)
            .is_some_and(|aid| (5..=16).contains(&aid.len()))
        {
            let why = "an application needs an AID of 5 to 16 bytes in tag 4F; give one, or extend a card";
            return Err(KeyPath::ROOT.key("tags").key(Tag::AID).violation(why));
        }
        let keys = KeySet::of(card.keys.as_deref())
            .map_err(|why| KeyPath::ROOT.key("keys").violation(why))?;
        let mut layout = Self {
            master_key: MasterKey::of(&card),
            card,
            keys,
            records: IndexMap::new(),
            afl: Vec::new(),
        };
        // The signatures cover the signed records, so their places are planned with signatures of
        // zeros.
        let unsigned = layout.record_values(&[], Signing::Skipped);
        let plan = RecordPlan::new(&layout, &unsigned)?;
        let mut static_data = plan.signed_data(&unsigned);
        if unsigned.contains_key(&STATIC_TAG_LIST) {
            static_data.extend(layout.aip());
        }
        layout.records = plan.records(&layout.record_values(&static_data, signing));
        layout.afl = plan.afl();
        Ok(layout)
    }

    pub fn aid(&self) -> &[u8] {
        self.card
            .tag(Tag::AID)
            .expect("a layout is made only with an AID")
    }

    pub fn aip(&self) -> &[u8] {
        self.card.tag(Tag::AIP).unwrap_or(&[0, 0])
    }

    pub fn has_sda(&self) -> bool {
        self.aip_has(SDA)
    }

    pub fn has_dda(&self) -> bool {
        self.aip_has(DDA)
    }

    pub fn has_cda(&self) -> bool {
        self.aip_has(CDA)
    }

    pub fn has_icc_key(&self) -> bool {
        self.aip_has(DDA | CDA)
    }

    pub fn is_contactless(&self) -> bool {
        self.card.interface == Some(Interface::Contactless)
    }

    /// Whether the cryptogram comes in the response to GET PROCESSING OPTIONS.
    pub fn is_kernel_3(&self) -> bool {
        is_kernel_3(&self.card)
    }

    /// Returns how to sign an item that the user may have spoiled.
    pub fn signing(&self, item: Spoil) -> Signing {
        if self.card.spoil.contains(&item) {
            Signing::Spoiled
        } else {
            Signing::Real
        }
    }

    /// Returns the value that the user gave a tag, or else the one that the card has computed,
    /// unless the user has removed the tag.
    pub fn value(&self, tag: Tag, computed: &[u8]) -> Option<Vec<u8>> {
        let value = self
            .card
            .tag(tag)
            .or(Some(computed).filter(|value| !value.is_empty()))?;
        (!self.card.without.contains(&tag)).then(|| value.to_vec())
    }

    /// Encodes [`Self::value`] as an element, which is no bytes if there is no value.
    pub fn element(&self, tag: Tag, computed: &[u8]) -> Vec<u8> {
        tlv::encode(self.value(tag, computed).map(|value| (tag, value)))
    }

    /// Encodes those of these tags that the application has.
    pub fn elements(&self, tags: &[Tag]) -> Vec<u8> {
        let computed = |tag| {
            if tag == Tag::TRACK_2 {
                track_2(&self.card)
            } else {
                Vec::new()
            }
        };
        tags.iter()
            .flat_map(|&tag| self.element(tag, &computed(tag)))
            .collect()
    }

    pub fn fci(&self) -> Vec<u8> {
        let discretionary = self.element(FCI_DISCRETIONARY, &self.elements(IN_FCI_DISCRETIONARY));
        let proprietary = self.element(
            FCI_PROPRIETARY,
            &[self.elements(IN_FCI), discretionary].concat(),
        );
        self.element(
            FCI,
            &[
                self.element(Tag::DEDICATED_FILE_NAME, self.aid()),
                proprietary,
            ]
            .concat(),
        )
    }

    fn aip_has(&self, bits: u8) -> bool {
        self.aip().first().is_some_and(|byte| byte & bits != 0)
    }

    /// Returns the user's tags and the computed ones, from which the records are made.
    fn record_values(&self, static_data: &[u8], mode: Signing) -> Values {
        let KeySet {
            index,
            ca,
            issuer,
            icc,
        } = &*self.keys;
        let signing = |item| {
            if mode == Signing::Skipped {
                mode
            } else {
                self.signing(item)
            }
        };
        let pan = self.card.tag(Tag::PAN).unwrap_or_default();
        let mut computed = Values::from([(Tag::TRACK_2, track_2(&self.card))]);
        let mut add = |[certificate, exponent, rest]: [Tag; 3],
                       Certificate { signed, remainder }| {
            computed.extend([
                (certificate, signed),
                (exponent, vec![EXPONENT]),
                (rest, remainder),
            ]);
        };
        if self.has_sda() || self.has_icc_key() {
            let expiry = self
                .card
                .issuer_certificate_expiry
                .as_deref()
                .unwrap_or(&DEFAULT_EXPIRY);
            add(
                tags([0x90, 0x9F32, 0x92]),
                ca.certify(
                    issuer,
                    Subject::Issuer,
                    pan,
                    expiry,
                    signing(Spoil::IssuerCertificate),
                ),
            );
        }
        if self.has_icc_key() {
            let expiry = self
                .card
                .icc_certificate_expiry
                .as_deref()
                .unwrap_or(&DEFAULT_EXPIRY);
            let certify = |static_data, signing| {
                issuer.certify(icc, Subject::Card { static_data }, pan, expiry, signing)
            };
            add(
                tags([0x9F46, 0x9F47, 0x9F48]),
                certify(static_data, signing(Spoil::IccCertificate)),
            );
            if !self.is_contactless() {
                add(tags([0x9F2D, 0x9F2E, 0x9F2F]), certify(&[], mode));
            }
        }
        if self.has_sda() || self.has_icc_key() {
            computed.insert(Tag::new(0x8F), vec![*index]);
        }
        if self.has_sda() {
            computed.insert(
                STATIC_SIGNATURE,
                issuer.sign_static(static_data, signing(Spoil::StaticSignature)),
            );
        }
        if self.is_kernel_3() && self.has_dda() {
            // Each transaction gives this another value.
            computed.insert(CARD_AUTHENTICATION_DATA, vec![0; 7]);
        }
        let value = |&tag| {
            Some((
                tag,
                self.value(tag, computed.get(&tag).map_or(&[], Vec::as_slice))?,
            ))
        };
        self.card
            .tags
            .keys()
            .chain(computed.keys())
            .filter_map(value)
            .collect()
    }
}

fn is_kernel_3(application: &Card) -> bool {
    application.interface == Some(Interface::Contactless)
        && application.tag(KERNEL_ID) == Some(&[3])
}

/// Whether a tag goes into a record even if the user does not put it there.
pub fn belongs_in_a_record(application: &Card, tag: Tag) -> bool {
    let in_options = if is_kernel_3(application) {
        IN_KERNEL_3_OPTIONS
    } else {
        &[]
    };
    ![IN_FCI, IN_FCI_DISCRETIONARY, IN_RESPONSES, in_options]
        .iter()
        .any(|tags| tags.contains(&tag))
}

/// Builds track 2 from the PAN and the expiry date, so that the three agree in an edited card.
pub fn track_2(application: &Card) -> Vec<u8> {
    let Some((pan, [year, month, ..])) = application
        .tag(Tag::PAN)
        .zip(application.tag(Tag::new(0x5F24)))
    else {
        return Vec::new();
    };
    let digits = format!(
        "{}d{year:02x}{month:02x}2010000000000",
        hex::encode(pan).trim_end_matches('f')
    );
    hex::decode(format!("{digits:f<0$}", digits.len().next_multiple_of(2)))
        .expect("these are hex digits")
}
