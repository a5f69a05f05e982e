//! Removing our secrets from the text that a device sends, since it may repeat them.

use secrecy::{ExposeSecret, SecretString};

use crate::{
    emv::{hide_pin_in_text, mask_device_text},
    model::Redacted,
    protocol::Request,
    text::excerpt,
};

/// How many characters of a device's text are kept.
const MAX_TEXT_CHARS: usize = 1000;

/// The secrets and the card that this device was last sent.
pub struct SentSecrets {
    own: Option<String>,
    credentials: Vec<String>,
    card: Vec<String>,
    pins: Vec<String>,
}

impl SentSecrets {
    /// `own` is the secret with which devices are admitted.
    pub fn of(own: Option<&SecretString>) -> Self {
        Self {
            own: own.map(|secret| secret.expose_secret().to_owned()),
            credentials: Vec::new(),
            card: Vec::new(),
            pins: Vec::new(),
        }
    }

    pub fn learn(&mut self, request: &Request) {
        let slot = match request {
            Request::Identify | Request::RemoveCard => return,
            Request::Credentials(_) => &mut self.credentials,
            Request::StartPayment(payment) => {
                self.pins.clone_from(&payment.card_pins);
                &mut self.card
            }
        };
        // Anything shorter would be found in ordinary words.
        *slot = request
            .secrets()
            .into_iter()
            .filter(|secret| secret.len() > 3)
            .map(str::to_owned)
            .collect();
    }

    /// Returns a device's text without the secrets and card data that it may contain.
    pub fn scrub(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for secret in self.credentials.iter().chain(&self.card).chain(&self.own) {
            text = text.replace(secret, Redacted::Redacted.name());
        }
        let mut text = mask_device_text(&text);
        for pin in &self.pins {
            text = hide_pin_in_text(pin, &text);
        }
        excerpt(&text, MAX_TEXT_CHARS).into_owned()
    }
}
