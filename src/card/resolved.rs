//! A card and its applications, with everything that they inherit and with the defaults filled in.

use indexmap::IndexMap;
use serde::Serialize;

use super::tags::belongs_in_a_record;
use crate::{
    emv::{ContactlessKernel, Hex, Interface, Tag, apdu::CryptogramType, default_kernel_id, tlv},
    model::{Card, CardKeys, CardRecord, CardRule, CardValue, Spoil},
};

pub(super) const USUAL_PIN_TRIES: u32 = 3;
/// December 2049, as MMYY.
const DEFAULT_EXPIRY: [u8; 2] = [0x12, 0x49];

/// A card that extends no other, as [`super::complete`] returns it. It is serialized as a user
/// would write it, and that is what the probe is sent.
#[derive(Clone, PartialEq, Serialize)]
#[serde(transparent)]
pub struct ResolvedCard(Card);

impl ResolvedCard {
    /// `base` is the card that this one extends.
    pub(super) fn new(card: Card, base: Option<&Self>) -> Self {
        match base {
            Some(base) => Self(card.inheriting(&base.0)),
            None => Self(card),
        }
    }

    /// Returns the card as a user would write it out in full.
    pub fn written_out(&self) -> &Card {
        &self.0
    }

    /// A card that names none has the interface of the cards that its entries extend.
    pub fn interface(&self) -> Interface {
        let mut entries = self.0.applications.iter().flatten();
        let of_entries = entries.find_map(|entry| entry.interface);
        self.0
            .interface
            .or(of_entries)
            .unwrap_or(Interface::Contact)
    }

    /// Returns the card as it is from the second tap on, if it differs then.
    pub fn on_second_tap(&self) -> Option<Self> {
        let mut card = self.0.on_second_tap()?;
        if !card.separate {
            card.interface = Some(self.interface());
        }
        Some(Self(card))
    }

    /// Whether the card has a PSE or a PPSE.
    pub fn has_directory(&self) -> bool {
        self.0.directory.unwrap_or(true)
    }

    pub fn uses_t0(&self) -> bool {
        self.0.t0.unwrap_or(false)
    }

    /// Returns `None` if each payment is to have another seed.
    pub fn seed(&self) -> Option<u32> {
        self.0.seed
    }

    /// Returns the applications of the first tap and of the later ones.
    pub fn all_applications(&self) -> Vec<ResolvedApplication> {
        let mut applications = self.applications();
        if let Some(second) = self.on_second_tap() {
            applications.extend(second.applications());
        }
        applications
    }

    /// Returns the applications of the first tap. Each is a copy of the whole card, so they are made
    /// only on demand, after [`super::check_whole`] has limited their number.
    pub fn applications(&self) -> Vec<ResolvedApplication> {
        let entries = self.0.each_application().into_iter();
        entries
            .map(|entry| ResolvedApplication::new(entry, self.interface()))
            .collect()
    }
}

/// One application, with everything that it inherits from its card.
pub struct ResolvedApplication {
    /// A contact application has none.
    pub kernel: Option<ContactlessKernel>,
    pub tags: IndexMap<Tag, CardValue>,
    /// Tags that the application never gives, whether they are stored or computed.
    pub without: Vec<Tag>,
    /// An application without one refuses VERIFY.
    pub pin: Option<String>,
    pub pin_tries: u32,
    /// The most that it grants at the first GENERATE AC.
    pub first_limit: CryptogramType,
    pub second_limit: CryptogramType,
    /// A missing key counts as zeros.
    pub issuer_master_key: Option<Hex>,
    pub rules: Vec<CardRule>,
    pub spoil: Vec<Spoil>,
    /// The records that the user has laid out by hand.
    pub records: Vec<CardRecord>,
    /// The file for track 2 and the cardholder's name.
    pub track_file: u8,
    pub starts_blocked: bool,
    pub issuer_certificate_expiry: Hex,
    pub icc_certificate_expiry: Hex,
    /// The user's keys, which replace the shipped ones.
    pub own_keys: Option<Box<CardKeys>>,
}

impl ResolvedApplication {
    fn new(entry: Card, interface: Interface) -> Self {
        let kernel = (interface == Interface::Contactless).then(|| kernel_of(&entry));
        // Kernel 2 skips a first record in file 1, which it takes for that of mag-stripe mode.
        let usual_track_file = match kernel {
            Some(ContactlessKernel::Two) => 2,
            _ => 1,
        };
        let limits = entry.decision.unwrap_or_default();
        let default_expiry = || Hex(DEFAULT_EXPIRY.into());
        let mut application = Self {
            kernel,
            tags: entry.tags,
            without: entry.without,
            pin: entry.pin.map(|pin| pin.to_string()),
            pin_tries: entry.pin_tries.unwrap_or(USUAL_PIN_TRIES),
            first_limit: limits.first().copied().unwrap_or(CryptogramType::Tc),
            second_limit: limits.get(1).copied().unwrap_or(CryptogramType::Tc),
            issuer_master_key: entry.issuer_master_key,
            rules: entry.rules,
            spoil: entry.spoil,
            records: entry.records.unwrap_or_default(),
            track_file: entry.track_file.unwrap_or(usual_track_file) as u8,
            starts_blocked: entry.blocked.unwrap_or(false),
            issuer_certificate_expiry: entry
                .issuer_certificate_expiry
                .unwrap_or_else(default_expiry),
            icc_certificate_expiry: entry.icc_certificate_expiry.unwrap_or_else(default_expiry),
            own_keys: entry.keys,
        };
        // A value in a record's own `data` is what the terminal reads, so it becomes the
        // application's value of that tag.
        let values = application.values_in_own_records();
        application.tags.extend(values);
        application
    }

    pub fn tag(&self, tag: Tag) -> Option<&[u8]> {
        self.tags.get(&tag).map(|value| &*value.0)
    }

    pub fn is_contactless(&self) -> bool {
        self.kernel.is_some()
    }

    pub fn is_kernel_2(&self) -> bool {
        self.kernel == Some(ContactlessKernel::Two)
    }

    /// Whether the cryptogram comes in the response to GET PROCESSING OPTIONS.
    pub fn is_kernel_3(&self) -> bool {
        self.kernel == Some(ContactlessKernel::Three)
    }

    /// Whether the user's records are the only ones, and have the numbers that the user gave.
    pub fn has_numbered_records(&self) -> bool {
        self.records.iter().any(|record| record.number.is_some())
    }

    /// Builds track 2 from the PAN and the expiry date, so that the three agree in an edited card.
    pub fn computed_track_2(&self) -> Vec<u8> {
        let Some(pan) = self.tag(Tag::PAN) else {
            return Vec::new();
        };
        let Some([year, month, ..]) = self.tag(Tag::EXPIRY_DATE) else {
            return Vec::new();
        };
        let mut digits = hex::encode(pan).trim_end_matches('f').to_owned();
        digits += &format!("d{year:02x}{month:02x}2010000000000");
        if !digits.len().is_multiple_of(2) {
            digits.push('f');
        }
        hex::decode(digits).expect("these are hex digits")
    }

    /// Leaves out a tag that the card also gives elsewhere, since a test may want the two values to
    /// differ.
    fn values_in_own_records(&self) -> Vec<(Tag, CardValue)> {
        let mut taken: Vec<Tag> = Vec::new();
        for record in &self.records {
            taken.extend(record.tags.iter().flatten());
        }
        let mut values = Vec::new();
        for record in &self.records {
            let Some(data) = &record.data else { continue };
            for element in tlv::read(data).walk() {
                let tag = element.tag;
                let is_value = !tag.is_constructed() && !element.value.is_empty();
                if is_value && belongs_in_a_record(tag, self.kernel) && !taken.contains(&tag) {
                    taken.push(tag);
                    values.push((tag, CardValue(Hex(element.value.to_vec()))));
                }
            }
        }
        values
    }
}

/// An application that asks for no kernel that swittest knows follows kernel 2.
fn kernel_of(entry: &Card) -> ContactlessKernel {
    let named = match entry.tag(Tag::KERNEL_ID) {
        Some(&[id]) => ContactlessKernel::with_id(id),
        _ => None,
    };
    let by_aid = entry
        .tag(Tag::AID)
        .and_then(default_kernel_id)
        .and_then(ContactlessKernel::with_id);
    entry
        .kernel
        .or(named)
        .or(by_aid)
        .unwrap_or(ContactlessKernel::Two)
}
