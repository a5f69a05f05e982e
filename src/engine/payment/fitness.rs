//! Whether a bench's devices can make a payment as its test describes it. No I/O.

use super::request::{PaymentRequest, PaymentSource};
use crate::{
    card,
    emv::Tag,
    model::{CardField, Config, FieldPath, Reason, ReasonCode, ScopeKind, TestPayment},
    protocol::DeviceFeatures,
    text::same_name,
};

/// A cash register or a keypad can give a terminal these.
const OF_A_SALE: [Tag; 5] = [
    Tag::AMOUNT,
    Tag::OTHER_AMOUNT,
    Tag::CURRENCY,
    Tag::CURRENCY_EXPONENT,
    Tag::TRANSACTION_TYPE,
];

impl PaymentRequest<'_> {
    /// `is_stepped` says that a person is shown each payment before it starts.
    pub fn why_poi_cannot(&self, poi: &DeviceFeatures, is_stepped: bool) -> Option<Reason> {
        let PaymentSource::Created(payment, config) = self.source else {
            return None;
        };
        let other_config = poi
            .fixed_config
            .as_ref()
            .and_then(|name| other_config(config, name));
        if let Some(need) = other_config
            .or_else(|| change_of_terminal(payment, config))
            .filter(|_| poi.is_fixed())
        {
            let why =
                format!("the test needs {need}, and this terminal's settings and clock are fixed");
            return Some(ReasonCode::NotApplicable.because(why));
        }
        let needs_issuer = payment.authorization_response.is_some()
            || self.issuer().is_some_and(|issuer| !issuer.optional);
        let why = if payment.cardholder.is_some() && !poi.plays_cardholder && !is_stepped {
            "the test has a `cardholder`, and the POI lacks that feature; with --step, a person is \
             shown what to do"
        } else if needs_issuer && poi.reporter.is_some() && !poi.has_host {
            "the test has an issuer, which this terminal reaches only by `swittest poi --host`"
        } else {
            return None;
        };
        Some(ReasonCode::Unsupported.because(why))
    }

    /// A relay stays in the field, and waits for ever for an answer.
    pub fn why_relay_cannot(&self) -> Option<&'static str> {
        let card = card::complete(self.software_card()?)?;
        let card = card.written_out();
        let has_odd_rule = card.all_rules().iter().any(|(_, rule)| {
            rule.mute == Some(true) || rule.leave == Some(true) || rule.tap.is_some()
        });
        let names_tap = self.expectations.card.iter().any(|expected| {
            let mut commands = expected.sequence.iter().chain(&expected.never);
            commands.any(|command| command.tap.is_some())
        });
        let mut assertions = self
            .expectations
            .of_payment()
            .chain(self.assertions.iter().cloned());
        let counts_taps = assertions.any(|assertion| {
            matches!(
                assertion.field,
                FieldPath::Card(CardField::Taps | CardField::TimeInField)
            )
        });
        (has_odd_rule || card.second_tap.is_some() || names_tap || counts_taps).then_some(
            "through a relay, a card cannot leave or stay mute, and taps and times cannot be told",
        )
    }
}

fn other_config(config: &Config, fixed_name: &str) -> Option<String> {
    let written = config
        .poi_config
        .as_ref()
        .and_then(|names| names.emv_config.as_deref());
    for scope in config.scopes() {
        let is_fixed_one = scope.kind() == ScopeKind::Emv
            && [written, Some(scope.name())]
                .iter()
                .flatten()
                .any(|name| same_name(name, fixed_name));
        if !is_fixed_one {
            return Some(format!("the {} `{}`", scope.kind(), scope.name()));
        }
    }
    None
}

/// Names what the payment sets that no sale can.
fn change_of_terminal(payment: &TestPayment, config: &Config) -> Option<String> {
    if config.overrides().is_some() {
        return Some("an override".to_owned());
    }
    if !payment.randoms.is_empty() {
        return Some("its own random numbers".to_owned());
    }
    let is_now = |value: String| value == "YYMMDD" || value == "HHMMSS";
    let mut given = payment.trd.iter();
    let (tag, _) =
        given.find(|(tag, value)| !OF_A_SALE.contains(tag) && !is_now(value.to_string()))?;
    Some(match *tag {
        Tag::DATE => "another date".to_owned(),
        tag => format!("tag {tag} in the transaction data"),
    })
}
