//! Checks that the terminal met a card's second tap, and the items that the card spoils.

use super::unmet;
use crate::{
    card,
    emv::{
        Tag,
        apdu::{Exchange, Instruction, Tap},
    },
    model::{Card, Check, CheckField, Spoil, SpoiltItem, TestCard},
};

pub fn check_card(card: &Card, taps: &[Tap]) -> Vec<Check> {
    let Some(TestCard(second)) = &card.second_tap else {
        return check_spoilt(card, card, taps);
    };
    let (first, later) = taps.split_at(taps.len().min(1));
    let mut checks = check_spoilt(card, card, if second.is_separate() { first } else { taps });
    if later.is_empty() {
        let why = "the card has a `second_tap`, and the terminal tapped it only once";
        checks.push(unmet(CheckField::SecondTap, "a second tap", why));
    } else if is_only_a_further_look(first, later) {
        let why =
            "the card has a `second_tap`, and the terminal made the whole payment in the first";
        checks.push(unmet(CheckField::SecondTap, "a second tap", why));
    } else if let Some(whole) = card.on_second_tap() {
        checks.extend(check_spoilt(second, &whole, later));
    }
    checks
}

/// A reader may look at a card again after the payment, to see whether it is still there.
fn is_only_a_further_look(first: &[Tap], later: &[Tap]) -> bool {
    let mut in_first = first.iter().flat_map(|tap| &tap.exchanges);
    let mut in_later = later.iter().flat_map(|tap| &tap.exchanges);
    in_first.any(Exchange::gives_cryptogram)
        && in_later.all(|exchange| exchange.instruction != Instruction::GetProcessingOptions)
}

/// `part` is the card or its `second_tap` as written, and `whole` is what the terminal met.
fn check_spoilt(part: &Card, whole: &Card, taps: &[Tap]) -> Vec<Check> {
    let exchanges = Vec::from_iter(taps.iter().flat_map(|tap| &tap.exchanges));
    let mut missed = part.spoil.clone();
    missed.retain(|item| !was_given(*item, &exchanges));
    for (index, entry) in part.applications.iter().flatten().enumerate() {
        for item in &entry.spoil {
            if !was_given(*item, &with_application(whole, index, &exchanges)) {
                missed.push(*item);
            }
        }
    }
    let unmet_check = |item| {
        let why = format!("the terminal never got the {item} that the card spoils");
        unmet(CheckField::CardSpoil(item), "given", why)
    };
    missed.into_iter().map(unmet_check).collect()
}

/// Returns the exchanges in which the application with this index was selected.
fn with_application<'a>(
    card: &Card,
    index: usize,
    exchanges: &[&'a Exchange],
) -> Vec<&'a Exchange> {
    let applications = card::complete(card).map(|card| card.applications());
    let application = applications.iter().flatten().nth(index);
    let aid = application.and_then(|application| application.tag(Tag::AID));
    let aid = hex::encode_upper(aid.unwrap_or_default());
    let mut is_selected = false;
    let mut own = Vec::new();
    for &exchange in exchanges {
        if exchange.instruction == Instruction::Select {
            is_selected = exchange.data().starts_with(&aid);
        }
        if is_selected {
            own.push(exchange);
        }
    }
    own
}

fn was_given(spoil: Spoil, exchanges: &[&Exchange]) -> bool {
    let mut has_first_cryptogram = false;
    for exchange in exchanges {
        let gives = |tag| exchange.elements.find(tag).is_some();
        let is_cda = exchange.instruction == Instruction::GenerateAc;
        let is_signed = gives(Tag::DYNAMIC_SIGNATURE) && (is_cda || !spoil.needs_cda());
        let is_given = match spoil.item {
            SpoiltItem::IssuerCertificate => gives(Tag::ISSUER_CERTIFICATE),
            SpoiltItem::IccCertificate => gives(Tag::ICC_CERTIFICATE),
            SpoiltItem::PinCertificate => gives(Tag::PIN_CERTIFICATE),
            SpoiltItem::StaticSignature => gives(Tag::STATIC_SIGNATURE),
            SpoiltItem::DynamicSignature => is_signed,
            SpoiltItem::FirstSignature => is_signed && !has_first_cryptogram,
            SpoiltItem::SecondSignature => is_signed && has_first_cryptogram,
            SpoiltItem::Cryptogram => exchange.gives_cryptogram(),
        };
        if is_given {
            return true;
        }
        match exchange.instruction {
            Instruction::GetProcessingOptions => has_first_cryptogram = false,
            _ => has_first_cryptogram |= exchange.gives_cryptogram(),
        }
    }
    false
}
