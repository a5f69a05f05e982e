//! Puts a card's own data back into stored exchanges, in which it is masked.
//!
//! The checks by the EMV books verify the card's certificates, which cover its PAN. So they can be
//! made of stored evidence only with the responses as the terminal got them.

use super::{ResolvedCard, SignedCard};
use crate::emv::{
    Hex,
    apdu::{Exchange, StatusWord, Trace},
};

/// Replaces each masked response with the one response of the card that fits its other digits. A
/// response that several fit, or none, stays masked.
pub fn unmask(trace: &Trace, card: &ResolvedCard) -> Trace {
    let known = fixed_responses(card);
    let mut exchanges = Vec::new();
    for tap in &trace.taps {
        let mut start = tap.start;
        for exchange in &tap.exchanges {
            exchanges.push((start.take(), unmasked(exchange, &known)));
        }
    }
    Trace::new(trace.source, trace.gap, exchanges)
}

/// Returns, in hex, each response that is the same in every payment and may have card data.
fn fixed_responses(card: &ResolvedCard) -> Vec<String> {
    let mut responses = Vec::new();
    for (_, rule) in card.written_out().all_rules() {
        responses.extend(rule.response.as_ref().map(Hex::to_string));
    }
    let layouts = SignedCard::new(card.clone()).map(|signed| signed.layouts);
    for layout in layouts.unwrap_or_default() {
        let fci = hex::encode_upper(layout.fci());
        responses.push(format!("{fci}{}", StatusWord::APPLICATION_BLOCKED.hex()));
        responses.push(format!("{fci}{}", StatusWord::SUCCESS.hex()));
        for record in layout.records.values() {
            responses.push(hex::encode_upper(record) + &StatusWord::SUCCESS.hex());
        }
    }
    responses.sort();
    responses.dedup();
    responses
}

fn unmasked(exchange: &Exchange, known: &[String]) -> Exchange {
    let Some(masked) = exchange.response.as_ref().filter(|text| text.contains('*')) else {
        return exchange.clone();
    };
    let mut fitting = Vec::from_iter(known.iter().filter(|whole| fits(masked, whole)));
    if fitting.len() != 1 {
        return exchange.clone();
    }
    let read = Exchange::new(exchange.command.clone(), fitting.pop().cloned());
    Exchange {
        response: read.response,
        elements: read.elements,
        ..exchange.clone()
    }
}

fn fits(masked: &str, whole: &str) -> bool {
    let mut digits = masked.bytes().zip(whole.bytes());
    masked.len() == whole.len() && digits.all(|(stored, digit)| stored == b'*' || stored == digit)
}
