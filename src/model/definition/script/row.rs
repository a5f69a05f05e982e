//! A payment that a wiki page or a script asks for, with what is expected of it.

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use utoipa::ToSchema;

use crate::model::{Assertion, Card, FieldPath, Part, PaymentId, TestPayment};

/// The longest card or payment ID. It leaves room for the rest of the message within the protocol's
/// limit.
pub const MAX_CARD_BYTES: usize = 256 << 10;

#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Row {
    /// What to create, unless there is a `payment_id`.
    pub payment: TestPayment,
    /// A payment that was made elsewhere.
    pub payment_id: Option<PaymentId>,
    /// An opaque card. A software card is in `payment`.
    pub card: Option<String>,
    /// Absent: true if the bench has had a probe.
    pub probe: Option<bool>,
    /// The page expects a status code, so any code is an answer and none a fault.
    pub expects_code: bool,
    /// The page asks about the completion.
    pub expects_completion: bool,
    pub assertions: Vec<Assertion>,
    /// Why the page expects more than `assertions`, so that the test cannot pass.
    pub unjudged: Option<String>,
}

impl Row {
    /// Checks that the inputs describe a valid payment.
    pub fn check(&self) -> Result<(), String> {
        let TestPayment {
            amount,
            currency,
            trd,
            ..
        } = &self.payment;
        let id = self
            .payment_id
            .as_ref()
            .map(|id| &id.0)
            .filter(|id| !id.is_empty());
        if id.is_some() == (amount.is_some() || !trd.is_empty()) {
            return Err(
                "a payment needs either an amount or tags, or else a payment id".to_owned(),
            );
        }
        let is_too_long = |text: &String| text.len() > MAX_CARD_BYTES;
        if self.card.as_ref().is_some_and(is_too_long) || id.is_some_and(is_too_long) {
            return Err(format!(
                "a card or a payment id is at most {} KiB",
                MAX_CARD_BYTES >> 10
            ));
        }
        if let Some(amount) = amount {
            amount
                .encode(currency.unwrap_or_default())
                .map_err(|error| error.to_string())?;
        } else if currency.is_some() {
            return Err("a currency goes with an amount; without one, give tag 5F2A".to_owned());
        }
        Ok(())
    }

    /// Replaces the text in `card` with the software card that it names.
    pub fn use_software_card(&mut self, card: Card) {
        self.card = None;
        self.payment.card = Some(card.into());
    }

    /// Records that the page will compare this field.
    pub fn expect(&mut self, field: FieldPath) {
        self.expects_code |= field == FieldPath::StatusCode;
        self.expects_completion |= field.part() == Some(Part::Completion);
    }

    pub fn assert(&mut self, assertion: Assertion) {
        self.expect(assertion.field);
        self.assertions.push(assertion);
    }
}
