//! Changes to the payment: its amount and type, the issuer's answer, and the cardholder.

use super::{Draw, TestChange, answers::rule_for, bytes};
use crate::{
    card::tags::tags,
    emv::{Amount, Currency, Hex, Tag, apdu::Instruction},
    explore::{start::USUAL_AMOUNT, variation::TestDraft},
    model::{
        Arpc, CardRule, Cardholder, IssuerDecision, IssuerScript, ResponseCode, ScriptCommand,
        ScriptCommands, TransactionType,
    },
    text::plural,
};

const BINARY_FLOOR_LIMIT: Tag = Tag::new(0x9F1B);
/// The limits of Entry Point and of kernel 2, which are decimal.
const LIMITS: [Tag; 7] = tags([
    0x9F820D, 0x9F820E, 0xDFA020, 0xDF8123, 0xDF8124, 0xDF8125, 0xDF8126,
]);
/// A terminal may refuse a larger amount before it reads the card.
const MAX_AMOUNT: u64 = 1_000_000;

/// The amount is at a limit of the configuration, or one minor unit beside it.
pub fn amount(draw: &mut Draw<'_>) -> Option<TestChange> {
    let number = |value: &[u8], radix| u64::from_str_radix(&hex::encode(value), radix).ok();
    let binary = draw.start.settings_of(BINARY_FLOOR_LIMIT);
    let decimal = LIMITS.iter().flat_map(|tag| draw.start.settings_of(*tag));
    let mut limits = Vec::from_iter(binary.filter_map(|value| number(value, 16)));
    limits.extend(decimal.filter_map(|value| number(value, 10)));
    limits.retain(|limit| (2..MAX_AMOUNT).contains(limit));
    let limit = draw.any_of(limits).unwrap_or(USUAL_AMOUNT * 100);
    let units = draw.random.u64(limit - 1..=limit + 1);
    let amount = Amount::of_minor_units(units, Currency::default());
    Some(TestChange::new(
        format!("the amount is {amount}"),
        move |draft| {
            draft.payment.amount = Some(amount.clone());
        },
    ))
}

pub fn transaction_type(draw: &mut Draw<'_>) -> Option<TestChange> {
    let others = draw.start.types.iter().copied();
    let kind = draw.any_of(others.filter(|kind| *kind != TransactionType::Purchase))?;
    let words = match Tag::TRANSACTION_TYPE.meaning(&bytes(kind.name())) {
        Some(meaning) => format!("the type is {meaning}"),
        None => format!("the type is {kind}"),
    };
    Some(TestChange::new(words, move |draft| {
        set_data(draft, Tag::TRANSACTION_TYPE, kind.name());
        if kind == TransactionType::Cashback {
            set_data(draft, Tag::OTHER_AMOUNT, "000000000001");
        }
    }))
}

pub fn issuer_answer(draw: &mut Draw<'_>) -> Option<TestChange> {
    if !draw.parent.went_online || !draw.start.is_contact() {
        return None;
    }
    let decide = |words: &str, decision, code| {
        TestChange::new(words, move |draft| {
            draft.issuer().decision = decision;
            draft.issuer().response_code = code;
        })
    };
    let authenticate =
        |words, arpc| TestChange::new(words, move |draft| draft.issuer().arpc = Some(arpc));
    let code = ResponseCode(*draw.one_of([b"51", b"91", b"14"]));
    Some(draw.one_of([
        decide("the issuer declines", Some(IssuerDecision::Decline), None),
        decide(
            "the issuer is unreachable",
            Some(IssuerDecision::Unreachable),
            None,
        ),
        decide(&format!("the issuer answers {code}"), None, Some(code)),
        authenticate("the ARPC is wrong", Arpc::Wrong),
        authenticate("the issuer sends no ARPC", Arpc::None),
    ]))
}

pub fn script(draw: &mut Draw<'_>) -> Option<TestChange> {
    if !draw.parent.went_online || !draw.start.is_contact() {
        return None;
    }
    let right = ScriptCommand::Named(Instruction::PinChangeUnblock);
    let count = draw.random.usize(1..=2);
    let commands = vec![right; count];
    // A warning lets a script go on, and an error does not.
    let status = draw.one_of([None, Some("6200"), Some("6300"), Some("6985"), Some("6A88")]);
    let (before, when) = draw.one_of([(true, "before"), (false, "after")]);
    let script = IssuerScript::Commands(ScriptCommands {
        before,
        command: commands.try_into().ok()?,
    });
    let mut words = format!(
        "a script {when} the last cryptogram has {}",
        plural(count, "command")
    );
    words.extend(status.map(|status| format!(", and the first gets {status}")));
    let rule = status.map(|status| CardRule {
        status: Some(Hex(bytes(status))),
        ..rule_for(Instruction::PinChangeUnblock, 1)
    });
    Some(TestChange::new(words, move |draft| {
        draft.issuer().scripts.push(script.clone());
        draft.card.rules.extend(rule.clone());
    }))
}

pub fn cardholder(draw: &mut Draw<'_>) -> Option<TestChange> {
    if !draw.was_sent(Instruction::Verify) {
        return None;
    }
    let wrong = "0000".parse().expect("this is a PIN");
    let (pin, cancel, words) = draw.one_of([
        (vec![wrong], false, "the cardholder keeps entering 0000"),
        (Vec::new(), true, "the cardholder cancels"),
    ]);
    let cardholder = Cardholder {
        pin,
        cancel,
        ..Cardholder::default()
    };
    Some(TestChange::new(words, move |draft| {
        draft.payment.cardholder = Some(cardholder.clone());
    }))
}

pub fn twice(_: &mut Draw<'_>) -> Option<TestChange> {
    Some(TestChange::new("the card pays twice", |draft| {
        draft.payments = 2
    }))
}

pub fn set_data(draft: &mut TestDraft<'_>, tag: Tag, digits: &str) {
    let value = digits.parse().expect("these are hex digits");
    draft.payment.trd.insert(tag, value);
}
