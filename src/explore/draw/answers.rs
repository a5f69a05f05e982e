//! Changes to what the card answers: status words, responses, signatures and decisions.

use indexmap::IndexSet;

use super::{Draw, TestChange, bytes, set_tag};
use crate::{
    emv::{
        Hex, Tag,
        apdu::{
            CryptogramType::{Aac, Arqc, Tc},
            Instruction,
        },
    },
    model::{CardRule, CommandPattern, Flaw, Spoil, SpoiltItem},
};

pub fn status_word(draw: &mut Draw<'_>) -> Option<TestChange> {
    let (mut rule, command) = rule_for_a_command(draw)?;
    // These are the ones that the books name for each command.
    let usual: &[&str] = match rule.when.command? {
        Instruction::Select => &["6283", "6A81", "6A82"],
        Instruction::ReadRecord => &["6A81", "6A82", "6A83"],
        Instruction::GetData => &["6A81", "6A88"],
        Instruction::Verify => &["63C2", "63C1", "63C0", "6983", "6984"],
        Instruction::ExternalAuthenticate => &["6300", "6985"],
        _ => &["6984", "6985", "6986"],
    };
    let any = draw.one_of(["6200", "6300", "6700", "6985", "6D00", "6F00"]);
    let named = *draw.any_of(usual)?;
    let status = draw.one_of([named, named, any]);
    rule.status = Some(Hex(bytes(status)));
    Some(add_rule(format!("{command} gets {status}"), rule))
}

pub fn malformed_response(draw: &mut Draw<'_>) -> Option<TestChange> {
    let (mut rule, command) = rule_for_a_command(draw)?;
    let (data, what) = draw.one_of([
        ("", "no data"),
        ("7700", "an empty template 77"),
        ("800100", "one byte in template 80"),
        ("E104 DF7E0101", "an unknown template"),
        ("7705 DF7E0101", "less data than its length says"),
    ]);
    rule.response = Some(Hex([bytes(data), vec![0x90, 0]].concat()));
    Some(add_rule(format!("{command} gets {what}"), rule))
}

pub fn spoilt_item(draw: &mut Draw<'_>) -> Option<TestChange> {
    let item = *draw.any_of(SpoiltItem::ALL)?;
    let flaw = *draw.any_of(Flaw::ALL.iter().filter(|flaw| item.can_have(**flaw)))?;
    let spoil = Spoil { item, flaw };
    let words = format!("the {flaw} of the {item} is wrong").replace('_', " ");
    Some(TestChange::new(words, move |draft| {
        draft.card.spoil.push(spoil);
    }))
}

pub fn decision(draw: &mut Draw<'_>) -> Option<TestChange> {
    if draw.random.bool() {
        let kind = draw.one_of([0x00, 0x40, 0x40, 0x80, 0x80, 0xC0]);
        // These are an advice, and the reasons "service not allowed" and "PIN try limit exceeded".
        let reason = draw.one_of([0x00, 0x00, 0x08, 0x01, 0x0A]);
        return Some(set_tag(Tag::CRYPTOGRAM_INFORMATION, vec![kind | reason]));
    }
    let (limits, words) = draw.one_of([
        ([Aac, Aac], "the card declines"),
        ([Arqc, Tc], "the card goes online"),
        ([Arqc, Aac], "the card goes online and then declines"),
    ]);
    Some(TestChange::new(words, move |draft| {
        draft.card.decision = Some(limits.to_vec());
    }))
}

pub fn pin_tries(draw: &mut Draw<'_>) -> Option<TestChange> {
    let (tries, words) = draw.one_of([(0, "the PIN is blocked"), (1, "the PIN has one try")]);
    let change = TestChange::new(words, move |draft| draft.card.pin_tries = Some(tries));
    draw.was_sent(Instruction::Verify).then_some(change)
}

pub fn certificate_expiry(draw: &mut Draw<'_>) -> Option<TestChange> {
    let (is_issuers, whose) = draw.one_of([(true, "issuer's"), (false, "card's")]);
    let (month, when) = draw.one_of([("0530", "before"), ("0630", "of")]);
    let words = format!("the {whose} certificate ends in the month {when} the payment");
    Some(TestChange::new(words, move |draft| {
        let expiry = if is_issuers {
            &mut draft.card.issuer_certificate_expiry
        } else {
            &mut draft.card.icc_certificate_expiry
        };
        *expiry = Some(Hex(bytes(month)));
        super::payment::set_data(draft, Tag::DATE, "300615");
    }))
}

/// Returns a rule without an answer, for a command of the parent's payment, and that in words.
fn rule_for_a_command(draw: &mut Draw<'_>) -> Option<(CardRule, String)> {
    let sent = &draw.parent.commands;
    let kinds = IndexSet::<&Instruction>::from_iter(sent);
    let command = *draw.any_of(kinds).filter(|one| one.header().is_some())?;
    let count = sent.iter().filter(|one| **one == command).count() as u32;
    let instance = draw.random.u32(1..=count);
    let words = format!("{command} number {instance}");
    Some((rule_for(command, instance), words))
}

pub fn rule_for(command: Instruction, instance: u32) -> CardRule {
    CardRule {
        when: CommandPattern {
            command: Some(command),
            ..CommandPattern::default()
        },
        instance: Some(instance),
        ..CardRule::default()
    }
}

fn add_rule(words: String, rule: CardRule) -> TestChange {
    TestChange::new(words, move |draft| draft.card.rules.push(rule.clone()))
}
