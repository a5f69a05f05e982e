//! Encodes a decision as the TLV that a contactless kernel would report.

use std::collections::HashSet;

use sha2::{Digest, Sha256};

use super::kernel::{KernelDecision, TransactionTags};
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
        decision: KernelDecision,
        issuer_response: Option<&[u8]>,
    ) -> Self {
        let last = match decision {
            KernelDecision::Online(_) if issuer_declines(issuer_response) => {
                Some(KernelDecision::Declined)
            }
            KernelDecision::Online(cvm) => Some(KernelDecision::Approved(cvm)),
            _ => None,
        };
        let outcome = Outcome::of(decision);
        let TransactionTags {
            terminal,
            card,
            application,
        } = transaction;
        let known = [terminal, card].into_iter().chain(application);
        let mut signals = Vec::new();
        if outcome.cryptogram.is_some() {
            signals.push((Tag::SIGNAL, tlv::encode([user_interface(CARD_READ_OK)])));
        }
        signals.push((Tag::SIGNAL, tlv::encode([outcome.parameters()])));
        Self {
            status: Outcome::of(last.unwrap_or(decision)).name,
            authorization: outcome.encode(transaction),
            completion: last.map(|last| Outcome::of(last).encode(transaction)),
            all_tags: Hex(tlv::encode(unique_tags(known))),
            signals: Hex(tlv::encode(signals)),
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
    fn of(decision: KernelDecision) -> Self {
        let approved = Self {
            name: "APPROVED",
            status: 0x10,
            start: NOT_APPLICABLE,
            cvm: NOT_APPLICABLE,
            l2: 0x00,
            message: 0x03,
            cryptogram: Some(0x40),
        };
        match decision {
            KernelDecision::Approved(cvm) => Self {
                cvm: cvm as u8,
                ..approved
            },
            KernelDecision::Declined => Self {
                name: "DECLINED",
                status: 0x20,
                message: 0x07,
                cryptogram: Some(0x00),
                ..approved
            },
            KernelDecision::Online(cvm) => Self {
                name: "ONLINE_REQUEST",
                status: 0x30,
                cvm: cvm as u8,
                message: 0x1B,
                cryptogram: Some(0x80),
                ..approved
            },
            KernelDecision::NoApplication => Self {
                name: "END_APPLICATION",
                status: 0x40,
                l2: 0x0A,
                message: 0x1C,
                cryptogram: None,
                ..approved
            },
            KernelDecision::OverLimit => Self {
                name: "SELECT_NEXT",
                status: 0x50,
                start: 0x20,
                cvm: NOT_APPLICABLE,
                l2: 0x05,
                message: 0x1C,
                cryptogram: None,
            },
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
        let mut elements = vec![
            self.parameters(),
            (Tag::DISCRETIONARY_DATA, error),
            user_interface(self.message),
        ];
        if let Some(kind) = self.cryptogram {
            elements.push((Tag::DATA_RECORD, data_record(transaction, kind)));
        }
        Hex(tlv::encode(elements))
    }
}

fn user_interface(message: u8) -> (Tag, Vec<u8>) {
    let status = [message, 0x00];
    let hold_time = [0x00, 0x00, 0x13];
    let language = *b"en\0\0\0\0\0\0";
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
    if let Some(aid) = card.find(Tag::AID) {
        record.extend(tlv::encode([(Tag::DEDICATED_FILE_NAME, &aid.value[..])]));
    }
    record.extend(tlv::encode([
        (Tag::CRYPTOGRAM_INFORMATION, &[kind][..]),
        (Tag::CRYPTOGRAM, &hash[..8]),
    ]));
    record
}

/// Returns the elements of all the lists, keeping only the first occurrence of each tag.
fn unique_tags<'a>(
    lists: impl IntoIterator<Item = &'a List>,
) -> impl Iterator<Item = (Tag, &'a [u8])> {
    let mut seen = HashSet::new();
    lists
        .into_iter()
        .flat_map(|list| &list.elements)
        .filter(move |element| seen.insert(element.tag))
        .map(|element| (element.tag, &element.value[..]))
}
