//! Checks that what a test set up has happened. Otherwise its checks may hold without the terminal
//! having met the case that the test is about.

mod card;
mod cardholder;

use card::check_card;
use cardholder::check_cardholder;

use crate::{
    emv::apdu::{Instruction, Trace, TraceSource},
    model::{
        ArqcStatus, Assertion, Card, CardField, Cardholder, Check, CheckField, CheckResult,
        Evidence, Expectations, Expected, FieldPath, ReasonCode, Row, Test,
    },
};

/// What must happen in one payment.
#[derive(Default)]
pub struct SetUp<'a> {
    /// Whether the terminal must send the card something.
    needs_exchange: bool,
    /// The card whose rules must all have applied by the end of this payment.
    ruled_card: Option<&'a Card>,
    /// The card whose spoilt items and second tap the terminal must get.
    used_card: Option<&'a Card>,
    /// The cardholder whose answers the terminal must ask for.
    cardholder: Option<&'a Cardholder>,
    /// Whether the terminal must ask the issuer, and wait for its answer.
    needs_issuer: bool,
    /// Whether the test says that the terminal may ask no issuer.
    pub allows_no_request: bool,
}

impl<'a> SetUp<'a> {
    /// A card's rules are due in the last payment that is made with that card.
    pub fn of_test(test: &'a Test, index: usize) -> Self {
        let payment = &test.payments[index];
        let card = test.card(index);
        let is_last_use = (index + 1..test.payments.len()).all(|later| test.card(later) != card);
        let has_card = card.is_some() || test.vcard(index).is_some();
        let Expectations {
            card: of_card,
            issuer: of_issuer,
            ..
        } = &payment.expectations;
        let expects_no_exchange = of_card
            .as_ref()
            .is_some_and(|card| card.expects_no_exchange());
        let allows_no_request = of_issuer
            .as_ref()
            .and_then(|issuer| issuer.arqc.as_ref())
            .is_some_and(|arqc| arqc.contains(&ArqcStatus::None));
        // A payment that is only expected not to be reversed may stay offline.
        let expects_request = of_issuer
            .as_ref()
            .is_some_and(|issuer| issuer.arqc.is_some() || issuer.reversal == Some(true));
        let is_required = payment
            .issuer
            .as_ref()
            .map_or(expects_request, |issuer| !issuer.optional);
        Self {
            needs_exchange: has_card && !expects_no_exchange,
            ruled_card: card.filter(|_| is_last_use),
            used_card: card.filter(|_| !expects_no_exchange),
            cardholder: payment.cardholder.as_ref(),
            needs_issuer: is_required && !allows_no_request,
            allows_no_request,
        }
    }

    /// A payment of a wiki page or a script stands alone, so its card's rules are due in it.
    pub fn of_row(row: &'a Row) -> Self {
        let card = row.payment.card.as_ref().map(|card| &*card.0);
        let has_card = card.is_some() || row.card.is_some();
        let expects_no_exchange = row.assertions.iter().any(expects_no_select);
        Self {
            needs_exchange: has_card && !expects_no_exchange,
            ruled_card: card,
            used_card: card.filter(|_| !expects_no_exchange),
            cardholder: row.payment.cardholder.as_ref(),
            needs_issuer: row.assertions.iter().any(expects_request),
            allows_no_request: !row.assertions.iter().any(expects_request),
        }
    }

    /// Returns an unchecked check for each thing that has not happened. `expected` has the checks
    /// of the test's expectations: if one failed, that explains why the terminal did not get as far
    /// as a rule, a spoilt item, the cardholder or the issuer.
    pub fn check(&self, evidence: &Evidence, expected: &[Check]) -> Vec<Check> {
        if evidence.fault.is_some() {
            return Vec::new();
        }
        let is_recorded = evidence.exchanges_source == Some(TraceSource::Probe);
        let trace = evidence.trace();
        let mut exchanges = trace.iter().flat_map(Trace::exchanges);
        let has_no_command = exchanges.all(|one| one.is_unintelligible());
        if self.needs_exchange && is_recorded && has_no_command {
            let why = "the terminal sent the card nothing; if that is meant, \
                       expect `never: [{command: SELECT}]`";
            return vec![unmet(CheckField::CardUsed, "an exchange", why)];
        }
        if expected.iter().any(Check::has_failed) {
            return Vec::new();
        }
        let mut checks = self.check_rules(evidence);
        if let Some(card) = self.used_card {
            let taps = trace.as_ref().map_or(&[][..], |trace| &trace.taps);
            checks.extend(check_card(card, taps));
        }
        if let Some(cardholder) = self.cardholder {
            let recorded = trace.as_ref().filter(|_| is_recorded);
            checks.extend(check_cardholder(cardholder, evidence, recorded));
        }
        checks.extend(self.check_issuer(evidence));
        checks
    }

    fn check_rules(&self, evidence: &Evidence) -> Vec<Check> {
        let Some(card) = self.ruled_card else {
            return Vec::new();
        };
        let mut checks = Vec::new();
        for ((_, rule), number) in card.all_rules().into_iter().zip(0..) {
            if rule.optional || evidence.applied_rules.contains(&number) {
                continue;
            }
            let name = rule
                .when
                .command
                .map_or(String::new(), |command| format!(", for {command},"));
            let why = if evidence.is_of_current_revision() {
                format!(
                    "the card's rule {number}{name} never applied; \
                     if it need not, give it `optional: true`"
                )
            } else {
                format!("the evidence does not say whether the card's rule {number} applied")
            };
            checks.push(unmet(CheckField::CardRule(number), "applied", why));
        }
        checks
    }

    fn check_issuer(&self, evidence: &Evidence) -> Option<Check> {
        let issuer = evidence.issuer.as_ref().filter(|_| self.needs_issuer)?;
        let what = if issuer.arqc == ArqcStatus::None {
            "did not ask the issuer"
        } else if issuer.not_awaited {
            "ended the payment in the write that asked the issuer, \
             so it did not wait for the answer"
        } else {
            return None;
        };
        let why = format!("the terminal {what}; if it need not, give the issuer `optional: true`");
        Some(unmet(CheckField::IssuerAsked, "asked and waited for", why))
    }
}

fn expects_no_select(assertion: &Assertion) -> bool {
    let is_zero = match &assertion.expected {
        Expected::Numbers(numbers) => numbers[..] == [0],
        Expected::AtMost(most) => *most == 0,
        _ => false,
    };
    let counts_use = matches!(
        assertion.field,
        FieldPath::Card(CardField::Count(Instruction::Select) | CardField::Taps)
    );
    counts_use && is_zero && !assertion.negated
}

fn expects_request(assertion: &Assertion) -> bool {
    let (FieldPath::Arqc, Expected::Names(names)) = (assertion.field, &assertion.expected) else {
        return false;
    };
    let names_none = names.iter().any(|name| name == ArqcStatus::None.name());
    names_none == assertion.negated
}

fn unmet(field: CheckField, expected: &str, why: impl Into<String>) -> Check {
    let reason = ReasonCode::NotChecked.because(why);
    Check::new(field, expected, CheckResult::Unchecked(reason))
}
