//! The records of a card's transaction log, which are values without tags: Book 3, Annex D.

use std::ops::RangeInclusive;

use super::{Dol, Exchange, Instruction, exchange::only_element};
use crate::emv::{List, Tag, Tlv};

const LOG_FILES: RangeInclusive<u8> = 11..=30;

/// Splits each record of the file that an application's FCI names as its log, by the format that the
/// application gives before or after it.
pub fn split_records(tap: &mut [Exchange]) {
    for exchanges in tap.chunk_by_mut(|_, next| next.instruction != Instruction::Select) {
        let entry = exchanges[0].elements.find(Tag::LOG_ENTRY);
        let file = entry.and_then(|entry| entry.value.first().copied());
        let Some(file) = file.filter(|file| LOG_FILES.contains(file)) else {
            continue;
        };
        let format = exchanges.iter().find_map(format_in);
        for exchange in exchanges {
            let is_in_file = exchange
                .record_address()
                .is_some_and(|(sfi, _)| sfi == file);
            // A card that has its application's data in the same file gives that in a template.
            if is_in_file && only_element(&exchange.elements, Tag::RECORD).is_none() {
                exchange.logged_values = Some(values(exchange.response_data(), format.as_ref()));
                exchange.elements = List::default();
            }
        }
    }
}

fn format_in(exchange: &Exchange) -> Option<Dol> {
    let format = only_element(&exchange.elements, Tag::LOG_FORMAT)?;
    let is_given = exchange.instruction == Instruction::GetData && !format.is_masked();
    Dol::parse(&format.value).filter(|_| is_given)
}

fn values(data: &str, format: Option<&Dol>) -> List {
    match format {
        Some(format) if format.length() * 2 == data.len() => format
            .positions(0)
            .map(|(tag, at)| Tlv::untagged(tag, data, at))
            .collect(),
        _ => List::default(),
    }
}
