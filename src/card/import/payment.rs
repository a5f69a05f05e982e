//! Makes a test of a payment's exchanges: the card, and the transaction as the card was told it.

use super::{ImportNotes, import_card};
use crate::{
    emv::{
        Amount, Currency, Tag,
        apdu::{CryptogramType, Exchange, Instruction, LoggedPayment},
    },
    model::{
        Arpc, Card, CardRule, CommandPattern, EmvExpectation, Expectations, Interval,
        IssuerDecision, IssuerSettings, ResponseCode, Test, TestPayment,
    },
};

/// The test has no name and no configuration.
pub fn import_test(logged: &LoggedPayment<'_>) -> Result<(Test, ImportNotes), String> {
    let (mut card, mut notes) = import_card(logged)?;
    let is_start = |one: &&Exchange| one.instruction == Instruction::GetProcessingOptions;
    if logged.exchanges.iter().any(is_start) {
        require_a_transaction(&mut card);
    }
    let mut payment = TestPayment {
        issuer: issuer(logged, &mut notes),
        expectations: Expectations {
            emv: Some(EmvExpectation::Whole(true)),
            ..Expectations::default()
        },
        ..TestPayment::default()
    };
    take_transaction_data(&mut payment, logged, &mut notes);
    notes.not_shown("the terminal's configuration, which must list the card's AID");
    let test = Test {
        card: Some(card.into()),
        payments: vec![payment],
        ..Test::default()
    };
    Ok((test, notes))
}

/// A terminal that does not know the AID rightly starts no transaction. The test is then NON
/// CONCLUSIVE, because this rule has not applied.
fn require_a_transaction(card: &mut Card) {
    let when = CommandPattern {
        command: Some(Instruction::GetProcessingOptions),
        ..CommandPattern::default()
    };
    let mut has_rule = false;
    for part in card.parts_mut() {
        has_rule |= require_first(&mut part.rules, &when);
    }
    if !has_rule && !require_first(&mut card.rules, &when) {
        card.rules.push(CardRule {
            when,
            delay: Some(Interval::default()),
            ..CardRule::default()
        });
    }
}

/// Returns whether there is such a rule.
fn require_first(rules: &mut [CardRule], when: &CommandPattern) -> bool {
    let first = rules.iter_mut().find(|rule| rule.when == *when);
    first.map(|rule| rule.optional = false).is_some()
}

fn take_transaction_data(
    payment: &mut TestPayment,
    logged: &LoggedPayment<'_>,
    notes: &mut ImportNotes,
) {
    let amount = sent(logged, Tag::AMOUNT);
    let currency = sent(logged, Tag::CURRENCY).and_then(|code| code.parse::<Currency>().ok());
    if currency.is_none() {
        notes.not_shown("the currency, so it is EUR");
    }
    let currency = currency.unwrap_or_default();
    let amount =
        amount.and_then(|digits| Some(Amount::of_minor_units(digits.parse().ok()?, currency)));
    if amount.is_none() {
        notes.not_shown("the amount, so it is 1000 of the currency's minor unit");
    }
    payment.amount = amount.or(Some(Amount::of_minor_units(1000, currency)));
    payment.currency = Some(currency);
    let date = sent(logged, Tag::DATE).filter(|digits| is_filled(digits));
    if date.is_none() {
        notes.not_shown("the date, so it is the day of the run");
    }
    let kind = sent(logged, Tag::TRANSACTION_TYPE);
    if kind.is_none() {
        notes.not_shown("the type, so it is a purchase");
    }
    let cashback = sent(logged, Tag::OTHER_AMOUNT).filter(|digits| is_filled(digits));
    for (tag, digits) in [
        (Tag::DATE, date),
        (Tag::TRANSACTION_TYPE, kind),
        (Tag::OTHER_AMOUNT, cashback),
    ] {
        if let Some(value) = digits.and_then(|digits| digits.parse().ok()) {
            payment.trd.insert(tag, value);
        }
    }
}

/// Returns the last value that the card was sent in its usual length, in hex.
fn sent(logged: &LoggedPayment<'_>, tag: Tag) -> Option<String> {
    let lists = logged.exchanges.iter().rev().flat_map(|one| &one.fields);
    let mut values = lists.filter_map(|fields| fields.find(tag));
    let value = values.find(|one| !one.is_masked() && tag.check_length(one.value.len()).is_ok())?;
    Some(value.hex())
}

/// What the terminal asks of the card the second time shows how the issuer answered.
fn issuer(logged: &LoggedPayment<'_>, notes: &mut ImportNotes) -> Option<IssuerSettings> {
    let mut cryptograms = logged.exchanges.iter().filter_map(|one| one.request());
    let (asked, _) = cryptograms.nth(1)?;
    let mut issuer = IssuerSettings {
        optional: true,
        ..IssuerSettings::default()
    };
    let code = sent(logged, Tag::RESPONSE_CODE).and_then(|digits| hex::decode(digits).ok());
    match String::from_utf8_lossy(&code.unwrap_or_default()).parse() {
        Ok(code @ ResponseCode([b'0'..=b'9', _])) => issuer.response_code = Some(code),
        Ok(_) => issuer.decision = Some(IssuerDecision::Unreachable),
        Err(_) => {
            notes.not_shown("the issuer's response code, so it follows the second GENERATE AC");
            issuer.decision = Some(match asked {
                CryptogramType::Tc => IssuerDecision::Approve,
                _ => IssuerDecision::Decline,
            });
        }
    }
    let mut instructions = logged.exchanges.iter().map(|one| one.instruction);
    let arpc = sent(logged, Tag::ISSUER_AUTHENTICATION_DATA).filter(|digits| is_filled(digits));
    let has_arpc =
        arpc.is_some() || instructions.any(|one| one == Instruction::ExternalAuthenticate);
    if !has_arpc && issuer.decision != Some(IssuerDecision::Unreachable) {
        issuer.arpc = Some(Arpc::None);
    }
    if logged.exchanges.iter().any(|one| has_secure_messaging(one)) {
        notes.differs("the issuer sends no scripts, since those had the real card's MACs");
    }
    Some(issuer)
}

fn is_filled(digits: &str) -> bool {
    digits.contains(|digit| digit != '0')
}

fn has_secure_messaging(exchange: &Exchange) -> bool {
    matches!(
        exchange.command_bytes()[..],
        [0x04 | 0x0C | 0x84 | 0x8C, ..]
    )
}
