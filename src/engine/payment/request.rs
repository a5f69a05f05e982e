//! The description of one payment, whichever kind of test it comes from. No I/O.

use std::{borrow::Cow, sync::Arc};

use crate::{
    card,
    judge::SetUp,
    lab::BenchGuard,
    model::{
        Assertion, BarePayment, Card, Config, Definition, Expectations, FieldPath, Interval,
        IssuerSettings, PaymentId, Pin, PlannedTest, Reason, ReasonCode, Row, TestPayment,
        TestSource, Transport,
    },
    text::join,
};

pub const NEEDS_TRACING_PROBE: &str = "a software card needs a probe that can play it, \
    such as `swittest probe`, and the run has none on this bench";

pub struct PaymentRequest<'a> {
    pub source: PaymentSource<'a>,
    pub card: Option<PaymentCard<'a>>,
    /// What a test or a bare payment expects.
    pub expectations: Cow<'a, Expectations>,
    /// What a wiki row or a script's step expects.
    pub assertions: &'a [Assertion],
    pub set_up: SetUp<'a>,
    /// The capabilities that the test's terminal must lack.
    pub ics_not: &'a [String],
    /// The test states a status code, so no code is a fault.
    pub expects_code: bool,
    pub expects_completion: bool,
    /// Replaces the run's choice of whether to use the probe.
    pub probe: Option<bool>,
    /// Replaces `timeouts.payment`.
    pub timeout: Option<Interval>,
    /// How the test was written, and the payment's index in it.
    pub written: Option<(&'a TestSource, usize)>,
}

#[derive(Clone, Copy)]
pub enum PaymentSource<'a> {
    /// swittest creates the payment in Switcloud.
    Created(&'a TestPayment, &'a Arc<Config>),
    /// The user has created the payment elsewhere.
    Given(Option<&'a PaymentId>),
}

#[derive(Clone, Copy)]
pub enum PaymentCard<'a> {
    Opaque(&'a str),
    Software(&'a Card),
}

impl<'a> PaymentCard<'a> {
    fn of(software: Option<&'a Card>, opaque: Option<&'a str>) -> Option<Self> {
        software.map(Self::Software).or(opaque.map(Self::Opaque))
    }
}

impl<'a> PaymentRequest<'a> {
    /// Returns the test's payments, in order.
    pub fn all_of(planned: &'a PlannedTest) -> Vec<Self> {
        match &planned.definition {
            Definition::Payment(BarePayment {
                payment_id,
                vcard_data,
                status_code,
            }) => {
                let expectations = Expectations {
                    status_code: *status_code,
                    ..Expectations::default()
                };
                vec![Self::new(
                    PaymentSource::Given(payment_id.as_ref()),
                    vcard_data.as_deref().map(PaymentCard::Opaque),
                    Cow::Owned(expectations),
                )]
            }
            Definition::Test(test) => {
                let mut requests = Vec::new();
                for (index, payment) in test.payments.iter().enumerate() {
                    let source = PaymentSource::Created(payment, &planned.config);
                    let card = PaymentCard::of(test.card(index), test.vcard(index));
                    requests.push(Self {
                        timeout: test.timeout,
                        written: planned.source.as_deref().map(|source| (source, index)),
                        ics_not: &test.ics_not,
                        set_up: SetUp::of_test(test, index),
                        ..Self::new(source, card, Cow::Borrowed(&payment.expectations))
                    });
                }
                requests
            }
            Definition::Row(row) => vec![Self::of_row(row, &planned.config)],
            // A script's payments are not known beforehand.
            Definition::Case(_) => Vec::new(),
        }
    }

    pub fn of_row(row: &'a Row, config: &'a Arc<Config>) -> Self {
        let source = match &row.payment_id {
            Some(id) => PaymentSource::Given(Some(id)),
            None => PaymentSource::Created(&row.payment, config),
        };
        let software_card = row.payment.card.as_ref().map(|card| &*card.0);
        let card = PaymentCard::of(software_card, row.card.as_deref());
        Self {
            assertions: &row.assertions,
            set_up: SetUp::of_row(row),
            expects_code: row.expects_code,
            expects_completion: row.expects_completion,
            probe: row.probe,
            ..Self::new(source, card, Cow::default())
        }
    }

    /// Leaves only the payment itself, for a run that has `check_expectations: false`.
    pub fn drop_checks(&mut self) {
        self.expectations = Cow::default();
        self.assertions = &[];
        self.set_up = SetUp::default();
    }

    /// Why the devices that are connected now cannot make this payment.
    pub fn why_unsendable(&self, guard: &BenchGuard) -> Option<Reason> {
        // A start-payment message without a UUID stops the known WebSocket terminals for good.
        let lacks_uuid =
            matches!(self.source, PaymentSource::Given(id) if !id.is_some_and(|id| id.is_uuid()));
        let probe = guard.probe.as_ref().map(|probe| &probe.features);
        let why = if lacks_uuid && guard.poi.connection.transport == Transport::WebSocket {
            "a WebSocket POI is only sent a payment whose payment_id is a UUID"
        } else if self.software_card().is_some() && !probe.is_some_and(|probe| probe.traces) {
            NEEDS_TRACING_PROBE
        } else if probe.is_some_and(|probe| probe.uses_relay) {
            self.why_relay_cannot()?
        } else {
            return None;
        };
        Some(ReasonCode::Unsupported.because(why))
    }

    pub fn software_card(&self) -> Option<&'a Card> {
        match self.card? {
            PaymentCard::Software(card) => Some(card),
            PaymentCard::Opaque(_) => None,
        }
    }

    pub fn opaque_card(&self) -> Option<&'a str> {
        match self.card? {
            PaymentCard::Opaque(text) => Some(text),
            PaymentCard::Software(_) => None,
        }
    }

    /// A wiki row that checks the ARQC has an issuer that approves, as a test does.
    pub fn issuer(&self) -> Option<IssuerSettings> {
        let checks_arqc = self
            .assertions
            .iter()
            .any(|assertion| matches!(assertion.field, FieldPath::Arqc | FieldPath::Reversal));
        self.described()?
            .issuer()
            .or_else(|| checks_arqc.then(IssuerSettings::default))
    }

    fn new(
        source: PaymentSource<'a>,
        card: Option<PaymentCard<'a>>,
        expectations: Cow<'a, Expectations>,
    ) -> Self {
        let expects_code = expectations.status_code.is_some();
        let expects_completion = expectations.completion.is_some();
        Self {
            source,
            card,
            expectations,
            assertions: &[],
            set_up: SetUp::default(),
            ics_not: &[],
            expects_code,
            expects_completion,
            probe: None,
            timeout: None,
            written: None,
        }
    }

    /// Returns what a person must do. It is stored, so it has no PIN's digits.
    pub fn prompt(&self) -> Option<String> {
        let payment = self.described()?;
        let Some(cardholder) = &payment.cardholder else {
            return payment.prompt.clone();
        };
        let card = self.software_card().and_then(card::complete);
        let pins = card
            .map(|card| card::secrets(&card).pins)
            .unwrap_or_default();
        let name = |pin: &Pin| match pins.contains(&pin.to_string()) {
            _ if pins.is_empty() => "the PIN in the test".to_owned(),
            true => "the card's PIN".to_owned(),
            false => "a wrong PIN".to_owned(),
        };
        let words = cardholder.in_words(name);
        Some(join(payment.prompt.iter().chain([&words]), " "))
    }

    /// The payment as its test describes it, if we are the ones to create it.
    pub fn described(&self) -> Option<&'a TestPayment> {
        match self.source {
            PaymentSource::Created(payment, _) => Some(payment),
            PaymentSource::Given(_) => None,
        }
    }
}
