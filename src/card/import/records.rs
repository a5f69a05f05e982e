//! Writes an application's records down, each with its number. The certificates of the test keys
//! have other lengths than the real ones, and so may need other places.

use indexmap::IndexMap;

use super::{ImportNotes, application::layout_of, seen::SeenApplication};
use crate::{
    card::{
        keys::KeySet,
        records::{MADE_AFTER_SIGNING, MAX_RECORD_BYTES, RecordAddress, Values, encode},
        signatures::Signing,
        tags::{SIGNED_BY_THE_ISSUER, belongs_in_a_record, tags},
    },
    emv::{
        ContactlessKernel, Hex, Tag, Tlv,
        apdu::{Exchange, Instruction},
        tlv,
    },
    model::{Card, CardRecord},
    text::join,
};

const EMPTY_RECORD: [u8; 2] = [0x70, 0x00];
/// A real AFL has fewer than 20.
const MAX_RECORDS: usize = 60;
/// Each certificate with the remainder of its key.
const REMAINDERS: [[Tag; 2]; 3] = [
    [Tag::ISSUER_CERTIFICATE, Tag::ISSUER_REMAINDER],
    [Tag::ICC_CERTIFICATE, Tag::ICC_REMAINDER],
    [Tag::PIN_CERTIFICATE, Tag::PIN_REMAINDER],
];
const OF_THE_PIN_KEY: [Tag; 3] = [Tag::PIN_CERTIFICATE, Tag::PIN_EXPONENT, Tag::PIN_REMAINDER];
/// A transaction needs these, so records that were not read are taken to have them.
const NEEDED: &[Tag] = &tags([0x5A, 0x5F24, 0x8C, 0x8D, 0x8E]);

struct DraftRecord {
    is_signed: bool,
    /// Whether the exchanges show the record.
    was_read: bool,
    content: DraftContent,
}

enum DraftContent {
    Tags(Vec<Tag>),
    Bytes(Vec<u8>),
}

struct RecordWriter<'c> {
    card: &'c mut Card,
    /// What the card computes for its records, with the right lengths.
    computed: Values,
    records: IndexMap<RecordAddress, DraftRecord>,
    /// The tags that still need a record.
    unplaced: Vec<Tag>,
    notes: &'c mut ImportNotes,
}

/// `base` gives what the records that were not read must have had.
pub fn write(
    card: &mut Card,
    seen: &SeenApplication<'_>,
    base: &Card,
    notes: &mut ImportNotes,
) -> Result<(), String> {
    let mut computed = layout_of(card)?.record_values(&[], Signing::Skipped);
    computed.retain(|tag, _| *tag != Tag::TRACK_2 && card.tag(*tag).is_none());
    let in_afl = records_in(card.tag(Tag::AFL).unwrap_or_default());
    let mut writer = RecordWriter {
        card,
        computed,
        records: IndexMap::new(),
        unplaced: Vec::new(),
        notes,
    };
    for (address, is_signed) in in_afl {
        writer.records.entry(address).or_insert(DraftRecord {
            is_signed,
            was_read: false,
            content: DraftContent::Tags(Vec::new()),
        });
    }
    for exchange in seen.answered(Instruction::ReadRecord) {
        writer.add(exchange);
    }
    let has_signature_with_cryptogram = seen
        .start()
        .is_some_and(|start| start.elements.find(Tag::DYNAMIC_SIGNATURE).is_some());
    if has_signature_with_cryptogram {
        writer.computed.shift_remove(&Tag::DYNAMIC_SIGNATURE);
    }
    writer.add_what_is_missing(base);
    writer.finish()
}

/// Returns each record of an AFL, and whether it is signed.
fn records_in(afl: &[u8]) -> Vec<(RecordAddress, bool)> {
    let mut records = Vec::new();
    for &[file, first, last, signed] in afl.as_chunks().0 {
        let sfi = file >> 3;
        for (number, index) in (first..=last).zip(0u16..) {
            if (1..=30).contains(&sfi) && number > 0 && records.len() < MAX_RECORDS {
                records.push((RecordAddress { sfi, number }, index < signed.into()));
            }
        }
    }
    records
}

impl RecordWriter<'_> {
    fn add(&mut self, read: &Exchange) {
        let Some((sfi @ 1..=30, number @ 1..)) = read.record_address() else {
            return;
        };
        let address = RecordAddress { sfi, number };
        let known = self.records.get(&address);
        if known.is_some_and(|record| record.was_read) {
            return;
        }
        let is_signed = known.is_some_and(|record| record.is_signed);
        let bytes = read.response_data().parse::<Hex>().unwrap_or_default().0;
        let content = match &read.elements.elements[..] {
            [template] if template.tag == Tag::RECORD && read.elements.error().is_none() => {
                self.content_of(address, &template.children.elements, bytes, is_signed)
            }
            _ => DraftContent::Bytes(bytes),
        };
        let record = DraftRecord {
            is_signed,
            was_read: true,
            content,
        };
        self.records.insert(address, record);
    }

    /// A record is written as its tags if they give the same bytes, or if it needs to be signed anew.
    fn content_of(
        &mut self,
        address: RecordAddress,
        elements: &[Tlv],
        bytes: Vec<u8>,
        is_signed: bool,
    ) -> DraftContent {
        let (computed, fixed): (Vec<_>, Vec<_>) = elements
            .iter()
            .partition(|one| self.computed.contains_key(&one.tag));
        let is_usual = bytes == encoded(elements.iter()) && bytes.len() <= MAX_RECORD_BYTES;
        let can_be_tags = fixed.iter().all(|one| self.can_be_tag(one, elements));
        if computed.is_empty() && !(is_usual && can_be_tags) {
            return DraftContent::Bytes(bytes);
        }
        if !is_usual {
            self.notes
                .differs(format!("{address} has no filler, and the shortest lengths"));
        }
        if !can_be_tags {
            self.unplaced.extend(computed.iter().map(|one| one.tag));
            return DraftContent::Bytes(encoded(fixed.into_iter()));
        }
        for element in fixed {
            self.card.set_tag(element.tag, &element.value);
        }
        let mut tags = Vec::from_iter(elements.iter().map(|one| one.tag));
        while !self.has_room(&tags, is_signed) {
            let Some(last) = tags.iter().rposition(|tag| self.computed.contains_key(tag)) else {
                break;
            };
            self.unplaced.push(tags.remove(last));
        }
        DraftContent::Tags(tags)
    }

    /// A card has one value for each tag, and gives some tags in other answers too.
    fn can_be_tag(&self, element: &Tlv, record: &[Tlv]) -> bool {
        let tag = element.tag;
        let is_given_elsewhere = !belongs_in_a_record(tag, self.card.kernel);
        let mut repeats = record.iter().filter(|other| other.tag == tag);
        let is_new_or_same = match self.card.tag(tag) {
            Some(value) => *value == *element.value,
            None => !is_given_elsewhere && !self.card.without.contains(&tag),
        };
        is_new_or_same && repeats.all(|other| other.value == element.value)
    }

    fn add_what_is_missing(&mut self, base: &Card) {
        let unread = self.records.iter().filter(|(_, record)| !record.was_read);
        let unread = join(unread.map(|(address, _)| address), "; ");
        if !unread.is_empty() {
            let mut added = Vec::new();
            for &tag in NEEDED {
                if let Some(value) = base.tag(tag).filter(|_| !self.has(tag)) {
                    let value = self.implied_by_track(tag).unwrap_or(value.to_vec());
                    self.card.set_tag(tag, &value);
                    added.push(tag);
                }
            }
            let computed = self.computed.keys().copied();
            added.extend(computed.filter(|tag| !self.has(*tag) && !OF_THE_PIN_KEY.contains(tag)));
            let content = if added.is_empty() {
                "nothing".to_owned()
            } else {
                join(&added, ", ")
            };
            self.notes
                .not_shown(format!("{unread}; the card has {content} there"));
            self.unplaced.extend(added);
        }
        for [certificate, remainder] in REMAINDERS {
            if self.computed.contains_key(&remainder)
                && self.has(certificate)
                && !self.has(remainder)
            {
                self.notes
                    .differs(format!("it has {remainder}, which the test keys need"));
                self.unplaced.push(remainder);
            }
        }
        // The card's keys are derived from its PAN, even if only its track has that.
        if let Some(pan) = self
            .implied_by_track(Tag::PAN)
            .filter(|_| !self.has(Tag::PAN))
        {
            self.card.set_tag(Tag::PAN, &pan);
        }
        let signature = Tag::DYNAMIC_SIGNATURE;
        if self.computed.contains_key(&signature)
            && !self.has(signature)
            && !self.records.is_empty()
        {
            self.card.without.push(signature);
        }
    }

    /// Returns the PAN or the expiry date that goes with the card's track 2.
    fn implied_by_track(&self, tag: Tag) -> Option<Vec<u8>> {
        let track = hex::encode(self.card.tag(Tag::TRACK_2)?);
        let (pan, rest) = track.split_once('d')?;
        let digits = match tag {
            Tag::PAN => format!("{pan:f<0$}", pan.len().next_multiple_of(2)),
            Tag::EXPIRY_DATE => format!("{}28", rest.get(..4)?),
            _ => return None,
        };
        hex::decode(digits).ok()
    }

    fn has(&self, tag: Tag) -> bool {
        let is_in = |record: &DraftRecord| match &record.content {
            DraftContent::Tags(tags) => tags.contains(&tag),
            DraftContent::Bytes(bytes) => tlv::read(bytes).find(tag).is_some(),
        };
        self.unplaced.contains(&tag) || self.records.values().any(is_in)
    }

    fn has_room(&self, tags: &[Tag], is_signed: bool) -> bool {
        let mut values = self.computed.clone();
        values.extend(
            self.card
                .tags
                .iter()
                .map(|(tag, value)| (*tag, value.0.to_vec())),
        );
        let is_signed_later = tags.iter().any(|tag| MADE_AFTER_SIGNING.contains(tag));
        encode(tags, &values).len() <= MAX_RECORD_BYTES && !(is_signed && is_signed_later)
    }

    /// Puts a tag in a record that was not read, or else in one with certificates, or else in a new
    /// one.
    fn place(&mut self, tag: Tag) {
        // Kernel 2 may skip this record.
        let skipped = RecordAddress { sfi: 1, number: 1 };
        let mut roomy = Vec::new();
        for (address, record) in &self.records {
            let DraftContent::Tags(tags) = &record.content else {
                continue;
            };
            let is_skipped =
                *address == skipped && self.card.kernel == Some(ContactlessKernel::Two);
            let is_for_it =
                !record.was_read || tags.iter().any(|one| SIGNED_BY_THE_ISSUER.contains(one));
            let with_tag = [&tags[..], &[tag]].concat();
            if is_for_it && !is_skipped && self.has_room(&with_tag, record.is_signed) {
                roomy.push((record.was_read, *address, with_tag));
            }
        }
        match roomy.into_iter().min_by_key(|(was_read, ..)| *was_read) {
            Some((_, address, tags)) => self.records[&address].content = DraftContent::Tags(tags),
            None => self.add_record_for(tag),
        }
    }

    fn add_record_for(&mut self, tag: Tag) {
        let is_free = |sfi: &u8| self.records.keys().all(|address| address.sfi != *sfi);
        let sfi = (2..=30).find(is_free).unwrap_or(1);
        let address = RecordAddress { sfi, number: 1 };
        let afl = [
            self.card.tag(Tag::AFL).unwrap_or_default(),
            &[sfi << 3, 1, 1, 0],
        ]
        .concat();
        self.card.set_tag(Tag::AFL, &afl);
        self.notes.differs(format!(
            "the AFL also has {address}, since the others have no room"
        ));
        let record = DraftRecord {
            is_signed: false,
            was_read: false,
            content: DraftContent::Tags(vec![tag]),
        };
        self.records.insert(address, record);
    }

    fn finish(mut self) -> Result<(), String> {
        for tag in std::mem::take(&mut self.unplaced) {
            self.place(tag);
        }
        self.write_to_card();
        // Kernel 3's signature may be too long to come with the cryptogram.
        if self.card.kernel == Some(ContactlessKernel::Three) && layout_of(self.card).is_err() {
            let signature = Tag::DYNAMIC_SIGNATURE;
            let length = KeySet::shipped().icc.modulus.len();
            self.computed.insert(signature, vec![0; length]);
            self.notes
                .differs(format!("{signature} is in a record, since it is longer"));
            self.place(signature);
            self.write_to_card();
        }
        layout_of(self.card).map(drop)
    }

    fn write_to_card(&mut self) {
        let mut records = Vec::new();
        for (address, record) in &self.records {
            let (tags, data) = match &record.content {
                DraftContent::Tags(tags) if tags.is_empty() => {
                    (None, Some(Hex(EMPTY_RECORD.into())))
                }
                DraftContent::Tags(tags) => (Some(tags.clone()), None),
                DraftContent::Bytes(bytes) => (None, Some(Hex(bytes.clone()))),
            };
            records.push(CardRecord {
                sfi: address.sfi.into(),
                number: Some(address.number.into()),
                signed: record.is_signed,
                tags,
                data,
            });
        }
        self.card.records = Some(records).filter(|records| !records.is_empty());
    }
}

fn encoded<'a>(elements: impl Iterator<Item = &'a Tlv>) -> Vec<u8> {
    let content = tlv::encode(elements.map(|one| (one.tag, &one.value)));
    tlv::encode([(Tag::RECORD, content)])
}
