//! Read application data: Book 3, section 10.2.

use std::collections::BTreeSet;

use super::{
    card_data::{BadResponse, lengths_in_record, only_object, well_formed_dol},
    clause::{Clause, Requirement},
    commands::SentCommand,
    cvm_list::CvmList,
    dol::TDOL,
    restrictions::is_day_of_calendar,
    transaction::{ContactTransaction, Stop},
};
use crate::{
    emv::{Tag, Tlv, apdu::Instruction},
    model::EmvCheck,
};

const MANDATORY: [Tag; 4] = [Tag::EXPIRY_DATE, Tag::PAN, Tag::CDOL_1, Tag::CDOL_2];
/// The books govern only the files up to this one.
pub const LAST_EMV_FILE: u8 = 10;

pub struct AflEntry {
    pub file: u8,
    pub first: u8,
    pub last: u8,
    /// How many records, from the first, offline data authentication covers.
    pub signed: u8,
}

impl<'a> ContactTransaction<'a, '_> {
    pub fn read_application_data(&mut self) -> Result<(), Stop> {
        let afl = afl_entries(self.card.get(Tag::AFL).unwrap_or_default());
        let afl = afl.map_err(|what| bad_data(format!("the AFL {what}")))?;
        let mut tags_read = BTreeSet::new();
        for entry in afl {
            for number in entry.first..=entry.last {
                let requirement = Clause::Reading.because("that is the next record of the AFL");
                let read = self.read_record(entry.file, number, requirement)?;
                if !read.has_succeeded() {
                    return Err(Stop::EndsAtOnce(
                        Clause::Reading.because(read.answer_in_words()),
                    ));
                }
                let is_signed = number - entry.first < entry.signed;
                if entry.file > LAST_EMV_FILE {
                    self.take_proprietary_record(read, is_signed)?;
                } else {
                    self.take_record(read, is_signed, &mut tags_read)?;
                }
            }
        }
        match MANDATORY.into_iter().find(|tag| !self.card.has(*tag)) {
            Some(tag) => {
                let facts = format!("no record has the mandatory tag {tag}");
                Err(Stop::EndsWithoutCryptogram(Clause::Reading.because(facts)))
            }
            None => self.card.fixed::<1>(Tag::CA_KEY_INDEX).map(drop),
        }
    }

    /// Takes the next command, which must read this record.
    pub fn read_record(
        &mut self,
        file: u8,
        number: u8,
        requirement: Requirement,
    ) -> Result<&'a SentCommand<'a>, Stop> {
        let is_this_record = |command: &SentCommand<'_>| {
            let [p1, p2] = command.parameters();
            command.is(Instruction::ReadRecord) && p1 == number && p2 >> 3 == file
        };
        self.take_if(is_this_record).ok_or_else(|| {
            let expected = format!("READ RECORD file {file}, record {number}");
            Stop::NotSent(EmvCheck::Commands, expected, requirement)
        })
    }

    fn take_record(
        &mut self,
        read: &SentCommand<'_>,
        is_signed: bool,
        tags_read: &mut BTreeSet<Tag>,
    ) -> Result<(), Stop> {
        let what = format!("the record of command {}", read.number);
        let record = match only_object(&read.response) {
            Ok(record) if record.tag == Tag::RECORD => record,
            Err(BadResponse::Disputed) => return Err(Stop::Open(format!("{what} has filler"))),
            // Section 10.3 fails the authentication for this, and section 7.5 ends the transaction.
            _ if is_signed && !read.response.starts_with(&[0x70]) => {
                return Err(Stop::Open(format!("{what} is signed, and has no tag 70")));
            }
            Ok(_) => return Err(bad_data(format!("{what} is in another template than 70"))),
            Err(BadResponse::Broken) => return Err(bad_data(format!("{what} does not parse"))),
        };
        if is_signed {
            self.card.signed_records.extend(&record.value);
        }
        for element in &record.children.elements {
            self.take_element(element, tags_read)?;
        }
        Ok(())
    }

    fn take_element(&mut self, element: &Tlv, tags_read: &mut BTreeSet<Tag>) -> Result<(), Stop> {
        let tag = element.tag;
        let is_repeated = !tags_read.insert(tag);
        let Some(lengths) = lengths_in_record(tag) else {
            if element
                .children
                .walk()
                .any(|inner| lengths_in_record(inner.tag).is_some())
            {
                return Err(Stop::Open(format!(
                    "a record has data within the template {tag}"
                )));
            }
            // A terminal that knows the tag sees it twice, and one that does not passes over it.
            self.may_end |= is_repeated || self.card.has(tag);
            self.card.add(element);
            return Ok(());
        };
        if element.value.is_empty() {
            self.may_end |= is_repeated;
            return Ok(());
        }
        if is_repeated && self.card.has(tag) {
            let facts = format!("the records have tag {tag} twice");
            return Err(Stop::EndsWithoutCryptogram(Clause::Reading.because(facts)));
        }
        if self.card.has(tag) {
            return Err(Stop::Open(format!(
                "the card gives tag {tag} in two places"
            )));
        }
        self.may_end |=
            is_repeated || !lengths.contains(&element.value.len()) || !is_well_formed(element);
        self.card.add(element);
        Ok(())
    }

    /// Such a record is signed with its template. The terminal need not read what is in it.
    fn take_proprietary_record(
        &mut self,
        read: &SentCommand<'_>,
        is_signed: bool,
    ) -> Result<(), Stop> {
        let is_template = read.response.starts_with(&[0x70]);
        let elements = &read.exchange.elements;
        let has_emv_data = elements
            .walk()
            .any(|one| lengths_in_record(one.tag).is_some());
        if is_template && (has_emv_data || (is_signed && elements.error().is_some())) {
            let facts = format!(
                "the record of command {} is in a file above 10",
                read.number
            );
            return Err(Stop::Open(facts));
        }
        if is_signed {
            self.card.signed_records.extend(&read.response);
            self.card.has_unsignable_record |= !is_template;
        }
        Ok(())
    }
}

/// A terminal may notice a wrong form as soon as it has read the value, before any step uses it.
fn is_well_formed(element: &Tlv) -> bool {
    let value = &element.value[..];
    match element.tag {
        Tag::CDOL_1 | Tag::CDOL_2 | Tag::DDOL | TDOL => well_formed_dol(value).is_some(),
        Tag::CVM_LIST => CvmList::read(value).is_some(),
        Tag::ISSUER_EXPONENT | Tag::ICC_EXPONENT | Tag::PIN_EXPONENT => {
            matches!(value, [3] | [1, 0, 1])
        }
        tag if tag.is_date() => is_day_of_calendar(value),
        tag if tag.is_decimal() => element.hex().bytes().all(|digit| digit.is_ascii_digit()),
        _ => true,
    }
}

/// An error says what is wrong with the AFL, by the list in section 7.5.
pub fn afl_entries(afl: &[u8]) -> Result<Vec<AflEntry>, &'static str> {
    let (chunks, []) = afl.as_chunks() else {
        return Err("has a part of an entry");
    };
    let mut entries = Vec::new();
    for &[file, first, last, signed] in chunks {
        let file = file >> 3;
        if file == 0 || file == 31 {
            return Err("names file 0 or 31");
        } else if first == 0 {
            return Err("starts at record 0");
        } else if last < first {
            return Err("has a last record before its first");
        } else if signed > last - first + 1 {
            return Err("signs more records than it names");
        }
        entries.push(AflEntry {
            file,
            first,
            last,
            signed,
        });
    }
    Ok(entries)
}

pub fn bad_data(facts: impl Into<String>) -> Stop {
    Stop::EndsWithoutCryptogram(Clause::BadData.because(facts))
}
