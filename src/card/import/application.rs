//! Writes one application down: its FCI, how it starts a transaction, its counters and its
//! decisions.

use super::{ImportNotes, checked, records, seen::SeenApplication};
use crate::{
    card::{
        layout::Layout,
        shipped,
        signatures::Signing,
        tags::{CTQ, FCI_DISCRETIONARY, IN_FCI, IN_FCI_DISCRETIONARY, IN_KERNEL_3_OPTIONS},
    },
    emv::{
        ContactlessKernel, Hex, Interface, List, Tag,
        apdu::{CryptogramType, Dol, Exchange, Instruction, StatusWord},
        default_kernel_id,
    },
    model::Card,
    text::join,
};

const ONLY_IN_DIRECTORY: [Tag; 2] = [Tag::KERNEL_ID, Tag::EXTENDED_SELECTION];
/// The card computes these for each cryptogram.
const COMPUTED: [Tag; 5] = [
    Tag::CRYPTOGRAM_INFORMATION,
    Tag::ATC,
    Tag::CRYPTOGRAM,
    Tag::DYNAMIC_SIGNATURE,
    Tag::CARD_AUTHENTICATION_DATA,
];

pub fn shipped_base(interface: Interface, kernel: Option<ContactlessKernel>) -> &'static str {
    match (interface, kernel) {
        (Interface::Contact, _) => "contact-dda@1",
        (_, Some(ContactlessKernel::Three)) => "contactless-k3@2",
        _ => "contactless-k2@2",
    }
}

pub fn write(
    seen: &SeenApplication<'_>,
    interface: Interface,
    notes: &mut ImportNotes,
) -> Result<Card, String> {
    let kernel = (interface == Interface::Contactless).then(|| kernel_of(seen));
    let base_name = shipped_base(interface, kernel);
    let base = shipped(base_name).expect("no shipped card is removed");
    let base = base.written_out();
    let mut card = Card {
        interface: Some(interface),
        kernel,
        ..Card::default()
    };
    card.set_tag(Tag::AID, &seen.name);
    if let Some(select) = seen.select {
        take(
            &mut card,
            &select.elements,
            &[IN_FCI, IN_FCI_DISCRETIONARY].concat(),
        );
        let is_blocked = select.status() == Some(StatusWord::APPLICATION_BLOCKED);
        card.blocked = is_blocked.then_some(true);
    }
    if let Some(entry) = seen.entry {
        take(&mut card, entry, &[Tag::LABEL, Tag::PRIORITY]);
        take(&mut card, entry, &ONLY_IN_DIRECTORY);
    }
    match seen.start() {
        Some(start) => {
            card.issuer_master_key.clone_from(&base.issuer_master_key);
            card.pin.clone_from(&base.pin);
            notes
                .not_shown("the keys, so the card has the test keys, and its signatures are right");
            if card.pin.is_some() {
                notes.not_shown("the PIN, so it is 1234");
            }
            take_options(&mut card, start, notes);
            take_counters(&mut card, seen);
            take_decisions(&mut card, seen, base, notes);
            records::write(&mut card, seen, base, notes)?;
        }
        None => {
            let name = Hex(seen.name.clone());
            notes.not_shown(format!(
                "a transaction with {name}, so its data is that of {base_name}"
            ));
            card.extends = Some(base_name.to_owned());
            let mut absent = vec![Tag::LABEL, Tag::PRIORITY, Tag::KERNEL_ID];
            absent.extend(seen.select.map(|_| Tag::PDOL));
            absent.retain(|tag| base.tag(*tag).is_some() && card.tag(*tag).is_none());
            card.without = absent;
        }
    }
    if let Some(select) = seen.select {
        match_fci(&mut card, select)?;
    }
    card.interface = None;
    Ok(card)
}

/// An application follows kernel 3 if its cryptogram comes with GET PROCESSING OPTIONS, or would.
fn kernel_of(seen: &SeenApplication<'_>) -> ContactlessKernel {
    let pdol = seen
        .select
        .and_then(|select| select.elements.find(Tag::PDOL));
    let pdol = pdol.and_then(|pdol| Dol::parse(&pdol.value));
    let is_kernel_3 = match (seen.start(), seen.select) {
        (Some(start), _) => start.gives_cryptogram(),
        (None, Some(_)) => pdol.is_some_and(|pdol| pdol.has(Tag::TTQ)),
        (None, None) => default_kernel_id(&seen.name) == Some(3),
    };
    if is_kernel_3 {
        ContactlessKernel::Three
    } else {
        ContactlessKernel::Two
    }
}

/// Gives the card those of these tags that the list has, unless it has them already.
fn take(card: &mut Card, list: &List, tags: &[Tag]) {
    for element in list.walk().filter(|one| tags.contains(&one.tag)) {
        if card.tag(element.tag).is_none() {
            card.set_tag(element.tag, &element.value);
        }
    }
}

fn take_options(card: &mut Card, start: &Exchange, notes: &mut ImportNotes) {
    take(card, &start.elements, &[Tag::AIP, Tag::AFL]);
    if card.kernel != Some(ContactlessKernel::Three) {
        return;
    }
    let given = [IN_KERNEL_3_OPTIONS, &[CTQ]].concat();
    take(card, &start.elements, &given);
    for tag in [Tag::TRACK_2, CTQ, Tag::CRYPTOGRAM_INFORMATION] {
        if start.elements.find(tag).is_none() {
            card.without.push(tag);
        }
    }
    note_other_tags(start, &[&given[..], &[Tag::AIP, Tag::AFL]].concat(), notes);
}

/// The card counts a transaction when it starts one.
fn take_counters(card: &mut Card, seen: &SeenApplication<'_>) {
    let mut has_started = false;
    for exchange in seen.exchanges.iter().filter(|one| one.has_succeeded()) {
        has_started |= exchange.instruction == Instruction::GetProcessingOptions;
        if exchange.instruction == Instruction::ReadRecord {
            continue;
        }
        let counter = exchange.elements.find(Tag::ATC).map(|atc| &atc.value[..]);
        if let Some(&[high, low]) = counter
            && card.tag(Tag::ATC).is_none()
        {
            let before = u16::from_be_bytes([high, low]).saturating_sub(has_started.into());
            card.set_tag(Tag::ATC, &before.to_be_bytes());
        }
        let others = [Tag::LAST_ONLINE_ATC, Tag::PIN_TRY_COUNTER, Tag::LOG_FORMAT];
        take(card, &exchange.elements, &others);
        let with_cryptogram = [Tag::ISSUER_APPLICATION_DATA, Tag::CARDHOLDER_INTERACTION];
        take(card, &exchange.elements, &with_cryptogram);
    }
}

/// The card may grant anything that it was not seen to refuse.
fn take_decisions(
    card: &mut Card,
    seen: &SeenApplication<'_>,
    base: &Card,
    notes: &mut ImportNotes,
) {
    let exchanges = seen.exchanges.iter().filter(|one| one.gives_cryptogram());
    let cryptograms = Vec::from_iter(exchanges.take(2));
    let mut limits = Vec::new();
    for exchange in &cryptograms {
        let asked = exchange.request().map(|(asked, _)| asked);
        let given = exchange.given_cryptogram_type();
        let information = exchange.elements.find(Tag::CRYPTOGRAM_INFORMATION);
        let is_usual = given.is_some_and(|given| {
            asked.is_none_or(|asked| given <= asked)
                && information.is_some_and(|information| *information.value == [given.bits()])
        });
        match information {
            Some(information) if !is_usual && limits.is_empty() => {
                card.set_tag(Tag::CRYPTOGRAM_INFORMATION, &information.value);
            }
            Some(_) if !is_usual => notes.differs("the second 9F27 is a usual one"),
            _ => {}
        }
        let given = given.or_else(|| type_in_issuer_data(exchange));
        limits.push(
            given
                .filter(|given| Some(*given) != asked)
                .unwrap_or(CryptogramType::Tc),
        );
        if exchange.instruction == Instruction::GenerateAc {
            note_other_tags(exchange, &[Tag::CARDHOLDER_INTERACTION], notes);
        }
    }
    if let [_, second @ CryptogramType::Arqc] = &mut limits[..] {
        *second = CryptogramType::Aac;
    }
    if limits.iter().any(|limit| *limit != CryptogramType::Tc) {
        card.decision = Some(limits);
    } else {
        notes.not_shown("a cryptogram that the card refuses, so it grants what it is asked for");
    }
    let issuer_data = Tag::ISSUER_APPLICATION_DATA;
    match (card.tag(issuer_data), base.tag(issuer_data)) {
        (None, _) if !cryptograms.is_empty() => card.without.push(issuer_data),
        (None, Some(shipped)) => card.set_tag(issuer_data, shipped),
        _ => {}
    }
}

/// Without tag 9F27, kernel 3 takes the type from the issuer application data.
fn type_in_issuer_data(exchange: &Exchange) -> Option<CryptogramType> {
    let data = exchange.elements.find(Tag::ISSUER_APPLICATION_DATA)?;
    CryptogramType::of(data.value.get(4)? << 2)
}

/// Notes what an answer with a cryptogram had, beyond the `given` tags and those that are computed.
fn note_other_tags(exchange: &Exchange, given: &[Tag], notes: &mut ImportNotes) {
    let mut others = Vec::from_iter(exchange.elements.walk().map(|element| element.tag));
    others.retain(|tag| {
        let is_usual = matches!(*tag, Tag::RESPONSE_FORMAT_2 | Tag::ISSUER_APPLICATION_DATA);
        !is_usual && !given.contains(tag) && !COMPUTED.contains(tag)
    });
    if !others.is_empty() {
        let name = exchange.instruction;
        notes.differs(format!("the answer to {name} lacks {}", join(others, ", ")));
    }
}

/// Gives as much of the FCI whole as it takes to keep its order and its other tags.
fn match_fci(card: &mut Card, select: &Exchange) -> Result<(), String> {
    for template in [FCI_DISCRETIONARY, Tag::FCI_PROPRIETARY, Tag::FCI] {
        if hex::encode_upper(layout_of(card)?.fci()) == select.response_data() {
            break;
        }
        take(card, &select.elements, &[template]);
    }
    Ok(())
}

/// Returns the layout of a card with one application. Its signatures are zeros.
pub fn layout_of(card: &Card) -> Result<Layout, String> {
    let application = checked(card)?.applications().remove(0);
    Layout::new(application, Signing::Skipped).map_err(|violation| violation.message)
}
