//! Turns an application's tags into what a terminal reads: its FCI, its records and its AFL, with
//! their signatures.

use std::sync::Arc;

use indexmap::IndexMap;

use super::{
    ResolvedApplication,
    cryptogram::MasterKey,
    keys::{KeySet, RsaKey},
    records::{RecordAddress, RecordPlan, Values},
    signatures::{Certificate, CertificateHolder, Signer, Signing},
    tags::{CARD_AUTHENTICATION_DATA, FCI_DISCRETIONARY, IN_FCI, IN_FCI_DISCRETIONARY, tags},
};
use crate::{
    document::{KeyPath, Violation},
    emv::{Tag, tlv},
    model::SpoiltItem,
};

/// Bits of the AIP's first byte.
const SDA: u8 = 0x40;
const DDA: u8 = 0x20;
const CDA: u8 = 0x01;

/// The tags of a public key's certificate, exponent and remainder.
const ISSUER_KEY_TAGS: [Tag; 3] = tags([0x90, 0x9F32, 0x92]);
const ICC_KEY_TAGS: [Tag; 3] = tags([0x9F46, 0x9F47, 0x9F48]);
const PIN_KEY_TAGS: [Tag; 3] = tags([0x9F2D, 0x9F2E, 0x9F2F]);

pub struct Layout {
    pub application: ResolvedApplication,
    pub keys: Arc<KeySet>,
    pub master_key: MasterKey,
    pub records: IndexMap<RecordAddress, Vec<u8>>,
    pub afl: Vec<u8>,
}

impl Layout {
    pub fn new(application: ResolvedApplication, signing: Signing) -> Result<Self, Violation> {
        let aid = application.tag(Tag::AID).unwrap_or_default();
        if !(5..=16).contains(&aid.len()) {
            let why = "an application needs an AID of 5 to 16 bytes in tag 4F; give one, or extend \
                       a card";
            return Err(KeyPath::ROOT.key("tags").key(Tag::AID).violation(why));
        }
        let keys = KeySet::of(application.own_keys.as_deref())
            .map_err(|why| KeyPath::ROOT.key("keys").violation(why))?;
        let mut layout = Self {
            master_key: MasterKey::of(&application),
            application,
            keys,
            records: IndexMap::new(),
            afl: Vec::new(),
        };
        // The signatures cover the signed records, so their places are planned with signatures of
        // zeros.
        let unsigned = layout.record_values(&[], Signing::Skipped);
        let plan = RecordPlan::new(&layout.application, &unsigned)?;
        let mut static_data = plan.signed_data(&unsigned);
        if unsigned.contains_key(&Tag::STATIC_TAG_LIST) {
            static_data.extend(layout.aip());
        }
        let signed = layout.record_values(&static_data, signing);
        layout.records = plan.records(&signed);
        layout.afl = plan.afl();
        Ok(layout)
    }

    pub fn aid(&self) -> &[u8] {
        self.application
            .tag(Tag::AID)
            .expect("a layout is made only with an AID")
    }

    pub fn aip(&self) -> &[u8] {
        self.application.tag(Tag::AIP).unwrap_or(&[0, 0])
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

    /// Returns a signer with the flaws that the user has given any of these items.
    pub fn signer<'a>(
        &self,
        key: &'a RsaKey,
        items: &[SpoiltItem],
        signing: Signing,
    ) -> Signer<'a> {
        let spoilt = self.application.spoil.iter();
        let flaws = spoilt.filter(|spoil| items.contains(&spoil.item));
        Signer {
            key,
            flaws: flaws.map(|spoil| spoil.flaw).collect(),
            signing,
        }
    }

    /// Returns the value that the user gave a tag, or else the one that the card has computed,
    /// unless the user has removed the tag.
    pub fn value(&self, tag: Tag, computed: &[u8]) -> Option<Vec<u8>> {
        if self.application.without.contains(&tag) {
            return None;
        }
        match self.application.tag(tag) {
            Some(given) => Some(given.to_vec()),
            None if computed.is_empty() => None,
            None => Some(computed.to_vec()),
        }
    }

    /// Encodes [`Self::value`] as an element, which is no bytes if there is no value.
    pub fn element(&self, tag: Tag, computed: &[u8]) -> Vec<u8> {
        tlv::encode(self.value(tag, computed).map(|value| (tag, value)))
    }

    /// Encodes those of these tags that the application has.
    pub fn elements(&self, tags: &[Tag]) -> Vec<u8> {
        let mut elements = Vec::new();
        for &tag in tags {
            let computed = match tag {
                Tag::TRACK_2 => self.application.computed_track_2(),
                _ => Vec::new(),
            };
            elements.extend(self.element(tag, &computed));
        }
        elements
    }

    pub fn fci(&self) -> Vec<u8> {
        let mut proprietary = self.elements(IN_FCI);
        let discretionary = self.elements(IN_FCI_DISCRETIONARY);
        proprietary.extend(self.element(FCI_DISCRETIONARY, &discretionary));
        let mut fci = self.element(Tag::DEDICATED_FILE_NAME, self.aid());
        fci.extend(self.element(Tag::FCI_PROPRIETARY, &proprietary));
        self.element(Tag::FCI, &fci)
    }

    fn aip_has(&self, bits: u8) -> bool {
        self.aip().first().is_some_and(|byte| byte & bits != 0)
    }

    /// Returns the user's tags and the computed ones, from which the records are made.
    fn record_values(&self, static_data: &[u8], mode: Signing) -> Values {
        let mut computed = Values::from([(Tag::TRACK_2, self.application.computed_track_2())]);
        if self.has_sda() || self.has_icc_key() {
            computed.extend(self.authentication_values(static_data, mode));
        }
        if self.application.is_kernel_3() && self.has_dda() {
            // Each transaction gives this another value.
            computed.insert(CARD_AUTHENTICATION_DATA, vec![0; 7]);
        }
        let mut values = Values::new();
        for &tag in self.application.tags.keys().chain(computed.keys()) {
            let computed_value = computed.get(&tag).map(Vec::as_slice).unwrap_or_default();
            if let Some(value) = self.value(tag, computed_value) {
                values.insert(tag, value);
            }
        }
        values
    }

    /// Returns the certificates and the signature that offline data authentication needs.
    fn authentication_values(&self, static_data: &[u8], mode: Signing) -> Values {
        let KeySet {
            index,
            ca,
            issuer,
            icc,
        } = &*self.keys;
        let signer = |key, item| self.signer(key, &[item], mode);
        let pan = self.application.tag(Tag::PAN).unwrap_or_default();
        let mut values = Values::new();

        let expiry = &self.application.issuer_certificate_expiry;
        let certificate = signer(ca, SpoiltItem::IssuerCertificate).certify(
            issuer,
            CertificateHolder::Issuer,
            pan,
            expiry,
        );
        add_public_key(&mut values, ISSUER_KEY_TAGS, certificate);

        if self.has_icc_key() {
            let expiry = &self.application.icc_certificate_expiry;
            let holder = CertificateHolder::Card { static_data };
            let certificate =
                signer(issuer, SpoiltItem::IccCertificate).certify(icc, holder, pan, expiry);
            add_public_key(&mut values, ICC_KEY_TAGS, certificate);
            if !self.application.is_contactless() {
                let holder = CertificateHolder::Card { static_data: &[] };
                let certificate =
                    signer(issuer, SpoiltItem::PinCertificate).certify(icc, holder, pan, expiry);
                add_public_key(&mut values, PIN_KEY_TAGS, certificate);
            }
        }
        values.insert(Tag::CA_KEY_INDEX, vec![*index]);
        if self.has_sda() {
            let signature = signer(issuer, SpoiltItem::StaticSignature).sign_static(static_data);
            values.insert(Tag::STATIC_SIGNATURE, signature);
        }
        values
    }
}

fn add_public_key(values: &mut Values, tags: [Tag; 3], certificate: Certificate) {
    let [certificate_tag, exponent_tag, remainder_tag] = tags;
    values.insert(certificate_tag, certificate.signed);
    values.insert(exponent_tag, certificate.exponent);
    values.insert(remainder_tag, certificate.remainder);
}
