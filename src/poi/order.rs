//! What a command or a person is told about a payment.

use serde::Serialize;
use serde_json::value::RawValue;

use crate::{
    device::FetchedPayment,
    emv::{Amount, Currency, List, Tag, Tlv, tlv},
    model::Cardholder,
    protocol::StartPayment,
};

/// It is serialized as a command's standard input.
#[derive(Serialize)]
pub struct PaymentOrder<'a> {
    payment: &'a RawValue,
    poi_config: &'a RawValue,
    pub cardholder: Option<&'a Cardholder>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prompt: Option<&'a str>,
    /// The test's opaque card, if the bench has no probe.
    #[serde(skip_serializing_if = "Option::is_none")]
    vcard_data: Option<&'a str>,
    #[serde(skip)]
    pub id: String,
    #[serde(skip)]
    trd: List,
}

impl<'a> PaymentOrder<'a> {
    pub fn new(payment: &'a FetchedPayment, start: &'a StartPayment) -> Self {
        Self {
            payment: &payment.json,
            poi_config: &payment.config,
            cardholder: start.cardholder.as_ref(),
            prompt: start.prompt.as_deref(),
            vcard_data: start.vcard_data.as_deref(),
            id: payment.id.to_string(),
            trd: tlv::read(&payment.trd),
        }
    }

    /// Reads a value of the transaction data that has decimal digits.
    pub fn number(&self, tag: Tag) -> Option<u64> {
        self.trd.find(tag)?.hex().parse().ok()
    }

    /// Returns the value of tag 9C, in hex.
    pub fn transaction_type(&self) -> Option<String> {
        self.trd.find(Tag::TRANSACTION_TYPE).map(Tlv::hex)
    }

    /// Returns the amount or the other amount, as in `15.00 EUR`.
    pub fn amount_in_words(&self, tag: Tag) -> Option<String> {
        let units = self.number(tag)?;
        let code = self.number(Tag::CURRENCY).map(|code| code.to_string());
        Some(match code.and_then(|code| code.parse::<Currency>().ok()) {
            Some(currency) => format!("{} {currency}", Amount::of_minor_units(units, currency)),
            None => format!("{units} in minor units"),
        })
    }
}
