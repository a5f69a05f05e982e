//! Checks that the terminal asked the cardholder the questions that the test has answers for.

use super::unmet;
use crate::{
    emv::{
        Hex, List, MaskedText, Tag, TvrBit,
        apdu::{Instruction, Trace},
        outcome::{CVM, ONLINE_PIN, OutcomeStatus},
        outcomes_in_list,
    },
    model::{Cardholder, Check, CheckField, Evidence},
};

/// `trace` is the probe's. Without one, nothing shows a choice or an offline PIN.
pub fn check_cardholder(
    cardholder: &Cardholder,
    evidence: &Evidence,
    trace: Option<&Trace>,
) -> Option<Check> {
    let why = missed_cancellation(cardholder, evidence)
        .or_else(|| missed_choice(cardholder, trace?))
        .or_else(|| missed_pin(cardholder, evidence, trace?))?;
    Some(unmet(CheckField::CardholderAsked, "asked", why))
}

/// A cardholder who first enters a right PIN is asked nothing more.
fn missed_cancellation(cardholder: &Cardholder, evidence: &Evidence) -> Option<&'static str> {
    let is_accepted = matches!(
        evidence.outcome_status,
        Some(OutcomeStatus::Approved | OutcomeStatus::OnlineRequest)
    );
    let is_missed = cardholder.cancel && cardholder.pin.is_empty() && is_accepted;
    is_missed.then_some("the test's cardholder cancels, and the terminal accepted the payment")
}

fn missed_choice(cardholder: &Cardholder, trace: &Trace) -> Option<&'static str> {
    let is_missed = !was_used(cardholder.choose.as_ref()?, trace);
    is_missed
        .then_some("the terminal did not use the application that the test's cardholder chooses")
}

/// A SELECT alone may only build the list of candidates, unless a rule of the card has answered it.
fn was_used(aid: &Hex, trace: &Trace) -> bool {
    let aid = aid.to_string();
    let mut is_selected = false;
    for exchange in trace.exchanges() {
        match exchange.instruction {
            Instruction::Select if exchange.data() != aid => is_selected = false,
            Instruction::Select if !exchange.rules.is_empty() => return true,
            Instruction::Select => is_selected = true,
            Instruction::GetProcessingOptions if is_selected => return true,
            _ => {}
        }
    }
    false
}

fn missed_pin(cardholder: &Cardholder, evidence: &Evidence, trace: &Trace) -> Option<&'static str> {
    let parts = [&evidence.authorization, &evidence.completion];
    let reports = Vec::from_iter(parts.into_iter().flatten().filter_map(MaskedText::tlv));
    let has_bit = |bit| {
        trace
            .lists()
            .chain(&reports)
            .any(|list| has_in_tvr(list, bit))
    };
    // A contactless kernel ends before the PIN is entered or bypassed, so only its outcome tells.
    let mut outcomes = reports.iter().flat_map(outcomes_in_list);
    if outcomes.any(|outcome| CVM.read(&outcome).as_deref() == Some(ONLINE_PIN)) {
        return None;
    }
    if cardholder.pin.is_empty() {
        let is_missed = cardholder.bypass_pin && !has_bit(TvrBit::PinNotEntered);
        return is_missed.then_some("nothing shows that the test's cardholder bypassed a PIN");
    }
    let has_verify = trace
        .exchanges()
        .any(|exchange| exchange.instruction == Instruction::Verify);
    let is_entered =
        has_verify || evidence.has_pin_block == Some(true) || has_bit(TvrBit::OnlinePin);
    (!is_entered).then_some("nothing shows that the test's cardholder entered a PIN")
}

fn has_in_tvr(list: &List, bit: TvrBit) -> bool {
    let mut tvrs = list.walk().filter(|element| element.tag == Tag::TVR);
    tvrs.any(|tvr| bit.is_set_in(&tvr.value) == Some(true))
}
