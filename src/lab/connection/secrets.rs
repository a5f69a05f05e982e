//! Keeping what a device repeats of our secrets out of logs and results.

use secrecy::{ExposeSecret, SecretString};

use crate::{emv::mask_device_text, model::Redacted, protocol::Request, text::excerpt};

/// How much of a device's own words is kept.
const MAX_WORDS: usize = 1000;

/// What this device was last told in confidence.
pub struct Secrets {
    own: Option<String>,
    credentials: Vec<String>,
    card: Vec<String>,
}

impl Secrets {
    /// `own` is what the device proves itself with.
    pub fn of(own: Option<&SecretString>) -> Self {
        Self {
            own: own.map(|secret| secret.expose_secret().to_owned()),
            credentials: Vec::new(),
            card: Vec::new(),
        }
    }

    pub fn learn(&mut self, request: &Request) {
        let slot = match request {
            Request::Identify => return,
            Request::Credentials(_) => &mut self.credentials,
            Request::StartPayment(_) => &mut self.card,
        };
        // Anything shorter would be found in ordinary words.
        *slot = request.secrets().into_iter().filter(|secret| secret.len() > 3).map(str::to_owned).collect();
    }

    /// A device's own words, without the secrets and card data that it may have put in them.
    pub fn scrub(&self, words: &str) -> String {
        let secrets = self.credentials.iter().chain(&self.card).chain(&self.own);
        let words =
            secrets.fold(words.to_owned(), |words, secret| words.replace(secret, Redacted::Redacted.name()));
        excerpt(&mask_device_text(&words), MAX_WORDS).into_owned()
    }
}
