//! Encodes a decision as the TLV that a contactless kernel would report.

use std::collections::HashSet;

use sha2::{Digest, Sha256};

use super::kernel::{Decision, TransactionTags};
use crate::emv::{Hex, List, Tag, tlv};

const NOT_APPLICABLE: u8 = 0xF0;
const CARD_READ_OK: u8 = 0x17;
/// The authorisation response code of an issuer who approves.
const ISSUER_APPROVES: &[u8] = b"00";

pub struct Report {
    /// The outcome, in Switcloud's spelling.
    pub status: &'static str,
    pub authorization: Hex,
    pub completion: Option<Hex>,
    pub all_tags: Hex,
    pub signals: Hex,
}

impl Report {
    pub fn new(
        transaction: &TransactionTags,
        decision: Decision,
        issuer_response: Option<&[u8]>,
    ) -> Self {
        let last = match decision {
            Decision::Online(_) if issuer_declines(issuer_response) => Some(Decision::Declined),
            Decision::Online(cvm) => Some(Decision::Approved(cvm)),
            _ => None,
        };
        let outcome = Outcome::of(decision);
        let TransactionTags {
            terminal,
            card,
            application,
        } = transaction;
        let known = [terminal, card].into_iter().chain(application);
        let card_read = outcome.cryptogram.map(|_| user_interface(CARD_READ_OK));
        let signals = card_read.into_iter().chain([outcome.parameters()]);
        Self {
            status: Outcome::of(last.unwrap_or(decision)).name,
            authorization: outcome.encode(transaction),
            completion: last.map(|last| Outcome::of(last).encode(transaction)),
            all_tags: Hex(tlv::encode(unique_tags(known))),
            signals: Hex(tlv::encode(
                signals.map(|signal| (Tag::SIGNAL, tlv::encode([signal]))),
            )),
        }
    }
}

fn issuer_declines(response: Option<&[u8]>) -> bool {
    let tags = tlv::parse(response.unwrap_or_default()).unwrap_or_default();
    tags.find(Tag::RESPONSE_CODE)
        .is_some_and(|code| code.value != ISSUER_APPROVES)
}

/// A decision in the codes of EMV Contactless Book C-2.
struct Outcome {
    name: &'static str,
    status: u8,
    start: u8,
    cvm: u8,
    l2: u8,
    message: u8,
    /// The cryptogram's type, if the card was read to the end.
    cryptogram: Option<u8>,
}

impl Outcome {
    fn of(decision: Decision) -> Self {
        let none = NOT_APPLICABLE;
        let (name, status, start, cvm, l2, message, cryptogram) = match decision {
            Decision::Approved(cvm) => ("APPROVED", 0x10, none, cvm as u8, 0x00, 0x03, Some(0x40)),
            Decision::Declined => ("DECLINED", 0x20, none, none, 0x00, 0x07, Some(0x00)),
            Decision::Online(cvm) => (
                "ONLINE_REQUEST",
                0x30,
                none,
                cvm as u8,
                0x00,
                0x1B,
                Some(0x80),
            ),
            Decision::NoApplication => ("END_APPLICATION", 0x40, none, none, 0x0A, 0x1C, None),
            Decision::OverLimit => ("SELECT_NEXT", 0x50, 0x20, none, 0x05, 0x1C, None),
        };
        Self {
            name,
            status,
            start,
            cvm,
            l2,
            message,
            cryptogram,
        }
    }

    fn parameters(&self) -> (Tag, Vec<u8>) {
        // A UI request and discretionary data are always present. A data record comes only with a
        // cryptogram.
        let present = if self.cryptogram.is_some() {
            0xB0
        } else {
            0x90
        };
        (
            Tag::OUTCOME,
            vec![
                self.status,
                self.start,
                NOT_APPLICABLE,
                self.cvm,
                present,
                NOT_APPLICABLE,
                0xFF,
                0,
            ],
        )
    }

    fn encode(&self, transaction: &TransactionTags) -> Hex {
        let message_on_error = if self.l2 == 0 { 0xFF } else { self.message };
        let error = tlv::encode([(
            Tag::ERROR_INDICATION,
            [0, self.l2, 0, 0, 0, message_on_error],
        )]);
        let record = self
            .cryptogram
            .map(|kind| (Tag::DATA_RECORD, data_record(transaction, kind)));
        let always = [
            self.parameters(),
            (Tag::DISCRETIONARY_DATA, error),
            user_interface(self.message),
        ];
        Hex(tlv::encode(always.into_iter().chain(record)))
    }
}

fn user_interface(message: u8) -> (Tag, Vec<u8>) {
    let (status, hold_time, language) = ([message, 0x00], [0x00, 0x00, 0x13], *b"en\0\0\0\0\0\0");
    (
        Tag::USER_INTERFACE_REQUEST,
        [&status[..], &hold_time, &language].concat(),
    )
}

/// Builds a data record from the terminal's and the card's tags, with a hash of them as the
/// cryptogram.
fn data_record(TransactionTags { terminal, card, .. }: &TransactionTags, kind: u8) -> Vec<u8> {
    let mut record = tlv::encode(unique_tags([terminal, card]));
    let hash = Sha256::digest(&record);
    let name = card
        .find(Tag::AID)
        .map(|aid| (Tag::DEDICATED_FILE_NAME, &aid.value[..]));
    record.extend(tlv::encode(name.into_iter().chain([
        (Tag::CRYPTOGRAM_INFORMATION, &[kind][..]),
        (Tag::CRYPTOGRAM, &hash[..8]),
    ])));
    record
}

/// Returns the elements of all the lists, keeping only the first occurrence of each tag.
fn unique_tags<'a>(
    lists: impl IntoIterator<Item = &'a List>,
) -> impl Iterator<Item = (Tag, &'a [u8])> {
    let (mut seen, elements) = (
        HashSet::new(),
        lists.into_iter().flat_map(|list| &list.elements),
    );
    elements
        .filter(move |element| seen.insert(element.tag))
        .map(|element| (element.tag, &element.value[..]))
}
