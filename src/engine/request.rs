//! The description of one payment, whichever kind of test it comes from. No I/O.

use std::{borrow::Cow, sync::Arc};

use indexmap::IndexMap;
use jiff::civil::DateTime;

use crate::{
    emv::{Hex, Tag, tlv},
    judge::SetUp,
    lab::BenchGuard,
    model::{
        Assertion, BarePayment, Card, Config, Definition, Expectations, FieldPath, Interval,
        IssuerSettings, PaymentId, PlannedTest, Reason, ReasonCode, Row, TestPayment, Transport,
    },
};

pub const NEEDS_TRACING_PROBE: &str = "a software card needs a probe that can play it, such as `swittest probe`, and the run has none on this bench";

pub struct PaymentRequest<'a> {
    pub source: PaymentSource<'a>,
    pub card: Option<PaymentCard<'a>>,
    pub expectations: Cow<'a, Expectations>,
    pub assertions: &'a [Assertion],
    pub set_up: SetUp<'a>,
    /// The test states a status code, so no code is a fault.
    pub expects_code: bool,
    pub expects_completion: bool,
    /// Replaces the run's choice of whether to use the probe.
    pub probe: Option<bool>,
    /// Replaces `timeouts.payment`.
    pub timeout: Option<Interval>,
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
                let request = |(index, payment): (usize, &'a TestPayment)| Self {
                    timeout: test.timeout,
                    set_up: SetUp::of_test(test, index),
                    ..Self::new(
                        PaymentSource::Created(payment, &planned.config),
                        PaymentCard::of(test.card(index), test.vcard(index)),
                        Cow::Borrowed(&payment.expectations),
                    )
                };
                test.payments.iter().enumerate().map(request).collect()
            }
            Definition::Row(row) => vec![Self::of_row(row, &planned.config)],
            // A script's payments are not known beforehand.
            Definition::Case(_) => Vec::new(),
        }
    }

    pub fn of_row(row: &'a Row, config: &'a Arc<Config>) -> Self {
        let source = row
            .payment_id
            .as_ref()
            .map_or(PaymentSource::Created(&row.payment, config), |id| {
                PaymentSource::Given(Some(id))
            });
        Self {
            assertions: &row.assertions,
            set_up: SetUp::of_row(row),
            expects_code: row.expects_code,
            expects_completion: row.expects_completion,
            probe: row.probe,
            ..Self::new(
                source,
                PaymentCard::of(
                    row.payment.card.as_ref().map(|card| &*card.0),
                    row.card.as_deref(),
                ),
                Cow::default(),
            )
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
        let why = if lacks_uuid && guard.poi.connection.transport == Transport::WebSocket {
            "a WebSocket POI is only sent a payment whose payment_id is a UUID"
        } else if self.software_card().is_some()
            && !guard.probe.as_ref().is_some_and(|probe| probe.traces)
        {
            NEEDS_TRACING_PROBE
        } else {
            return None;
        };
        Some(ReasonCode::Unsupported.because(why))
    }

    pub fn software_card(&self) -> Option<&'a Card> {
        if let PaymentCard::Software(card) = self.card? {
            Some(card)
        } else {
            None
        }
    }

    /// A wiki row that checks the ARQC has an issuer that approves, as a test does.
    pub fn issuer(&self) -> Option<IssuerSettings> {
        let checks_arqc = self
            .assertions
            .iter()
            .any(|assertion| assertion.field == FieldPath::Arqc);
        self.described()?
            .issuer()
            .or_else(|| checks_arqc.then(IssuerSettings::default))
    }

    fn new(
        source: PaymentSource<'a>,
        card: Option<PaymentCard<'a>>,
        expectations: Cow<'a, Expectations>,
    ) -> Self {
        let (expects_code, expects_completion) = (
            expectations.status_code.is_some(),
            expectations.completion.is_some(),
        );
        Self {
            source,
            card,
            expectations,
            assertions: &[],
            set_up: SetUp::default(),
            expects_code,
            expects_completion,
            probe: None,
            timeout: None,
        }
    }

    pub fn prompt(&self) -> Option<String> {
        self.described()?.prompt.clone()
    }

    /// The payment as its test describes it, if we are the ones to create it.
    pub fn described(&self) -> Option<&'a TestPayment> {
        match self.source {
            PaymentSource::Created(payment, _) => Some(payment),
            PaymentSource::Given(_) => None,
        }
    }
}

/// The transaction data at this local time: the tags that the amount stands for, the payment's own,
/// and its randoms.
pub fn transaction_data(payment: &TestPayment, randoms_tag: Option<Tag>, now: DateTime) -> Hex {
    let mut tags = IndexMap::new();
    if let Some(amount) = &payment.amount {
        let currency = payment.currency.unwrap_or_default();
        let digits = |format| {
            hex::decode(now.strftime(format).to_string()).expect("pairs of decimal digits are hex")
        };
        tags.extend([
            (
                Tag::AMOUNT,
                amount
                    .encode(currency)
                    .expect("a test's amounts are checked when it is read"),
            ),
            (Tag::CURRENCY, currency.encode()),
            (Tag::CURRENCY_EXPONENT, vec![currency.exponent]),
            (Tag::DATE, digits("%y%m%d")),
            (Tag::TIME, digits("%H%M%S")),
            (Tag::TRANSACTION_TYPE, vec![0]),
        ]);
        tags.retain(|tag, _| !payment.trd.contains_key(tag));
    }
    tags.extend(
        payment
            .trd
            .iter()
            .map(|(&tag, value)| (tag, value.bytes(tag, now))),
    );
    let randoms = randoms_tag.filter(|_| !payment.randoms.is_empty());
    let randoms = randoms.map(|tag| {
        (
            tag,
            payment
                .randoms
                .iter()
                .flat_map(|random| random.iter().copied())
                .collect(),
        )
    });
    Hex(tlv::encode(tags.into_iter().chain(randoms)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn trd(json: &str) -> String {
        let now = jiff::civil::datetime(2031, 7, 9, 8, 5, 3, 0);
        transaction_data(
            &serde_json::from_str(json).unwrap(),
            "DF7F".parse().ok(),
            now,
        )
        .to_string()
    }

    #[test]
    fn an_amount_stands_for_six_tags_and_the_tests_own_win() {
        assert_eq!(
            trd(r#"{"amount": "15.00"}"#),
            "9F02060000000015005F2A0209785F3601029A033107099F21030805039C0100"
        );
        assert_eq!(
            trd(r#"{"amount": "7", "currency": "JPY", "trd": {"9C": "20", "9A": "YY1231"}}"#),
            "9F02060000000000075F2A0203925F3601009F21030805039C01209A03311231"
        );
    }

    #[test]
    fn trd_alone_is_sent_as_written_with_the_randoms_after_it() {
        assert_eq!(
            trd(r#"{"trd": {"9F03": "", "9C": "00"}, "randoms": ["0102", "03"]}"#),
            "9F03009C0100DF7F03010203"
        );
    }
}
