//! What a terminal and a card said, decoded.

use maud::{Markup, html};

use super::{Depth, plain};
use crate::{
    emv::{Decoded, DecodedList, MaskedText, apdu::Exchange},
    model::Evidence,
};

pub fn parts(evidence: &Evidence, depth: Depth) -> Markup {
    let part = |name: &str, content: Markup, depth: Depth| html!(details.part open[depth == Depth::Unfolded] { summary { (name) } (content) });
    let lines = |text: &MaskedText| html!(pre { @for line in text.to_string().lines() { (plain(line)) "\n" } });
    let decoded =
        |text| DecodedList::of_masked(text).map_or_else(|| lines(text), |list| tlv(&list));
    html! {
        @if let Some(text) = &evidence.authorization { (part("Authorization", decoded(text), depth)) }
        @if let Some(text) = &evidence.completion { (part("Completion", decoded(text), Depth::Folded)) }
        @if let Some(trace) = evidence.trace() {
            @let all = html! {
                @for (heading, tap) in trace.taps_with_headings() {
                    @if let Some(heading) = heading { p { (heading) } }
                    (exchanges(&tap.exchanges))
                }
                @if let Some(seed) = evidence.card_seed { p.muted { "The card's seed was " (seed) "." } }
            };
            (part(&trace.heading(), all, Depth::Folded))
        }
        @if let Some(issuer) = &evidence.issuer {
            @let both = html!(@for (name, text) in issuer.parts() { p { (name) } (decoded(text)) });
            (part(&plain(format_args!("Issuer: {}", issuer.summary())), both, Depth::Folded))
        }
        @if let Some(text) = evidence.trd_as_sent() { (part("Transaction data, as sent", decoded(text), Depth::Folded)) }
        @if let Some(text) = evidence.trd_as_rewritten() {
            (part("Transaction data, as the terminal rewrote it", decoded(text), Depth::Folded))
        }
        @for (log, text) in &evidence.logs {
            (part(&format!("Log: {log}"), if log.is_tlv() { decoded(text) } else { lines(text) }, Depth::Folded))
        }
    }
}

fn exchanges(exchanges: &[Exchange]) -> Markup {
    html! {
        @for exchange in exchanges.iter().map(Exchange::decoded) {
            details.exchange {
                summary { (plain(&exchange.title)) " → " span.doubt[!exchange.has_succeeded] { (exchange.status) } }
                p { "Command " code.value { (exchange.command) } }
                @if !exchange.fields.is_empty() { (tlv(&exchange.fields)) }
                @if let Some(note) = &exchange.command_note { p.muted { "(" (note) ")" } }
                @if !exchange.elements.is_empty() { p { "Response" } (tlv(&exchange.elements)) }
                @if let Some(note) = &exchange.response_note { p.muted { "(" (note) ")" } }
            }
        }
    }
}

pub fn tlv(list: &DecodedList) -> Markup {
    html! {
        ul.tlv {
            @for Decoded { tag, value, name, children, meaning, sections } in &list.elements {
                li {
                    code.tag { (tag) } " " (name.unwrap_or_default()) " "
                    @if let Some(children) = children.as_ref().filter(|children| !children.is_empty()) {
                        (tlv(children))
                    } @else {
                        code.value { @if value.is_empty() { "(empty)" } @else { (value) } }
                        @if let Some(meaning) = meaning { " = " (meaning) }
                        @if !sections.is_empty() { ul.sections { @for section in sections { li { (section) } } } }
                    }
                }
            }
            @if let Some(unread) = &list.unread { li.muted { (unread) } }
        }
    }
}
