//! An account holds the credentials, payments and configurations of one run on one bench.

use std::collections::{HashMap, VecDeque};

use parking_lot::Mutex;
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::watch;
use uuid::Uuid;

use super::{catalog::Catalog, record::PaymentRecord};
use crate::{
    model::{PoiId, Redacted},
    secret,
};

/// The contents of an account, which the engine shares with the HTTP handlers.
pub(super) struct AccountState {
    pub client_id: String,
    pub client_secret: SecretString,
    attestation: Option<SecretString>,
    pub organization_id: Uuid,
    pub poi_id: PoiId,
    /// The tokens, which are created at the first login.
    pub tokens: Mutex<Option<Tokens>>,
    /// Each payment is here twice: under its own ID, and under its log's.
    pub payments: Mutex<HashMap<Uuid, watch::Sender<PaymentRecord>>>,
    /// The configurations that were used last, the latest first.
    pub catalogs: Mutex<VecDeque<Catalog>>,
}

#[derive(Clone)]
pub(super) struct Tokens {
    pub access: SecretString,
    pub refresh: SecretString,
}

impl AccountState {
    pub fn new(poi_id: PoiId, attestation: Option<SecretString>) -> Self {
        Self {
            client_id: Uuid::new_v4().simple().to_string(),
            client_secret: secret::random(),
            attestation,
            organization_id: Uuid::new_v4(),
            poi_id,
            tokens: Mutex::default(),
            payments: Mutex::default(),
            catalogs: Mutex::default(),
        }
    }

    /// Removes the secrets that a POI may have copied into a log.
    pub fn redact(&self, text: &str) -> String {
        let tokens = self.tokens.lock().clone();
        let mut secrets = Vec::new();
        if let Some(tokens) = &tokens {
            secrets.push(&tokens.access);
            secrets.push(&tokens.refresh);
        }
        secrets.push(&self.client_secret);
        if let Some(attestation) = &self.attestation {
            secrets.push(attestation);
        }
        let mut text = text.to_owned();
        for secret in secrets {
            text = text.replace(secret.expose_secret(), Redacted::Redacted.name());
        }
        text
    }
}
