//! Turns an application's tags into what a terminal reads: its FCI, its records and its AFL, with
//! their signatures.

mod certificates;

use std::sync::Arc;

use indexmap::IndexMap;

use super::{
    ResolvedApplication,
    cryptogram::MasterKey,
    issuer_data::initial_issuer_data,
    keys::{KeySet, RsaKey},
    records::{MAX_RECORD_BYTES, RecordAddress, RecordPlan, Values},
    signatures::{DYNAMIC_FORMAT, Signer, Signing},
    tags::{CTQ, FCI_DISCRETIONARY, IN_FCI, IN_FCI_DISCRETIONARY, IN_KERNEL_3_OPTIONS},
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
/// A bit of its second byte.
const RELAY_RESISTANCE: u8 = 0x01;

pub struct Layout {
    pub application: ResolvedApplication,
    pub keys: Arc<KeySet>,
    pub master_key: MasterKey,
    pub records: IndexMap<RecordAddress, Vec<u8>>,
    pub afl: Vec<u8>,
    /// Whether kernel 3 finds the dynamic signature in a record, and not with the cryptogram.
    pub has_signature_in_record: bool,
}

impl Layout {
    pub fn new(application: ResolvedApplication, signing: Signing) -> Result<Self, Violation> {
        let aid = application.tag(Tag::AID).unwrap_or_default();
        if !Tag::AID_BYTES.contains(&aid.len()) {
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
            has_signature_in_record: false,
        };
        // The signatures cover the signed records, so their places are planned with signatures of
        // zeros.
        let unsigned = layout.record_values(&[], Signing::Skipped);
        let plan = layout.plan(&unsigned)?;
        let mut static_data = plan.signed_data(&unsigned);
        if unsigned.contains_key(&Tag::STATIC_TAG_LIST) {
            static_data.extend(layout.aip());
        }
        let signed = layout.record_values(&static_data, signing);
        layout.records = plan.records(&signed);
        layout.afl = plan.afl();
        layout.has_signature_in_record = plan.has(Tag::DYNAMIC_SIGNATURE);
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

    pub fn has_relay_resistance(&self) -> bool {
        matches!(self.aip(), [_, second, ..] if second & RELAY_RESISTANCE != 0)
    }

    /// Returns the signature of DDA or fDDA.
    pub fn sign_dynamic(
        &self,
        format: u8,
        card_data: &[u8],
        terminal_data: &[u8],
        signing: Signing,
    ) -> Vec<u8> {
        let signer = self.signer(&self.keys.icc, &[SpoiltItem::DynamicSignature], signing);
        signer.sign_dynamic(format, card_data, terminal_data)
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

    /// Kernel 3's signature moves to a record if the response with the cryptogram has no room.
    fn plan(&self, values: &Values) -> Result<RecordPlan, Violation> {
        for moved in [None, Some(Tag::DYNAMIC_SIGNATURE)] {
            let plan = RecordPlan::new(&self.application, values, moved)?;
            if !self.application.is_kernel_3() || self.kernel_3_options_fit(&plan, values) {
                return Ok(plan);
            }
        }
        let why = format!(
            "these do not fit in the response to GET PROCESSING OPTIONS, which has at most \
             {MAX_RECORD_BYTES} bytes with its template"
        );
        Err(KeyPath::ROOT.key("tags").violation(why))
    }

    fn kernel_3_options_fit(&self, plan: &RecordPlan, values: &Values) -> bool {
        let issuer_data = initial_issuer_data(&self.application).unwrap_or_default();
        let mut elements = vec![
            self.elements(IN_KERNEL_3_OPTIONS),
            self.element(Tag::AIP, &[]),
            self.element(Tag::AFL, &plan.afl()),
            self.element(Tag::ISSUER_APPLICATION_DATA, &issuer_data),
            self.element(Tag::CRYPTOGRAM_INFORMATION, &[0]),
            self.element(Tag::ATC, &[0; 2]),
            self.element(Tag::CRYPTOGRAM, &[0; 8]),
            self.element(CTQ, &[0; 2]),
        ];
        if let Some(signature) = values.get(&Tag::DYNAMIC_SIGNATURE)
            && !plan.has(Tag::DYNAMIC_SIGNATURE)
        {
            elements.push(self.element(Tag::DYNAMIC_SIGNATURE, signature));
        }
        tlv::encode([(Tag::RESPONSE_FORMAT_2, elements.concat())]).len() <= MAX_RECORD_BYTES
    }

    /// Returns the user's tags and the computed ones, from which the records are made.
    pub fn record_values(&self, static_data: &[u8], mode: Signing) -> Values {
        let mut computed = Values::from([(Tag::TRACK_2, self.application.computed_track_2())]);
        if self.has_sda() || self.has_icc_key() {
            computed.extend(self.authentication_values(static_data, mode));
        }
        if self.application.is_kernel_3() && self.has_dda() {
            // Each transaction gives these other values.
            let signature = self.sign_dynamic(DYNAMIC_FORMAT, &[], &[], Signing::Skipped);
            computed.insert(Tag::DYNAMIC_SIGNATURE, signature);
            computed.insert(Tag::CARD_AUTHENTICATION_DATA, vec![0; 7]);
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
}
