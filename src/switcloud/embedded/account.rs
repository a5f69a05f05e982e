//! An account holds the credentials, payments and configurations of one run on one bench.

use std::{
    collections::{HashMap, VecDeque},
    net::SocketAddr,
    sync::Arc,
};

use parking_lot::Mutex;
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::watch;
use uuid::Uuid;

use super::{Embedded, catalog::Catalog, record::PaymentRecord};
use crate::{
    model::{Config, Credentials, PoiId, Redacted},
    net::DeviceTrust,
    secret,
};

/// A POI needs only the configuration of its payment. A few more are kept, so that their IDs stay
/// the same.
const CATALOGS_KEPT: usize = 8;

/// The engine's handle to an account. Dropping it closes the account.
pub struct EmbeddedAccount {
    switcloud: Arc<Embedded>,
    pub(super) state: Arc<AccountState>,
}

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
    /// Removes the secrets that a POI may have copied into a log.
    pub fn redact(&self, text: &str) -> String {
        let tokens = self
            .tokens
            .lock()
            .clone()
            .into_iter()
            .flat_map(|tokens| [tokens.access, tokens.refresh]);
        let secrets = tokens
            .chain([self.client_secret.clone()])
            .chain(self.attestation.clone());
        secrets.fold(text.to_owned(), |text, secret| {
            text.replace(secret.expose_secret(), Redacted::Redacted.name())
        })
    }
}

impl EmbeddedAccount {
    pub(super) fn open(switcloud: Arc<Embedded>, poi_id: PoiId) -> Self {
        let organization_id = Uuid::new_v4();
        let state = Arc::new(AccountState {
            client_id: Uuid::new_v4().simple().to_string(),
            client_secret: secret::random(),
            attestation: switcloud
                .settings
                .attestation_header
                .clone()
                .map(|(_, value)| value),
            organization_id,
            poi_id,
            tokens: Mutex::default(),
            payments: Mutex::default(),
            catalogs: Mutex::default(),
        });
        switcloud
            .accounts
            .lock()
            .insert(state.client_id.clone(), state.clone());
        Self { switcloud, state }
    }

    /// Returns the credentials for a POI that reached the daemon at `reached_at`. Only a trusted
    /// POI is sent the attestation header.
    pub fn credentials(&self, reached_at: SocketAddr, trust: DeviceTrust) -> Credentials {
        let (attestation_header_name, attestation_header_value) = self
            .switcloud
            .settings
            .attestation_header
            .clone()
            .filter(|_| trust == DeviceTrust::Trusted)
            .unzip();
        Credentials {
            switcloud_url: self.switcloud.url_for(reached_at),
            client_id: self.state.client_id.clone(),
            client_secret: self.state.client_secret.clone(),
            attestation_header_name,
            attestation_header_value,
        }
    }

    /// Serves a configuration to the POI, and returns its ID.
    pub(super) fn publish(&self, config: &Arc<Config>) -> Uuid {
        let mut catalogs = self.state.catalogs.lock();
        let known = catalogs
            .iter()
            .position(|known| Arc::ptr_eq(&known.config, config));
        let catalog = known
            .and_then(|index| catalogs.remove(index))
            .unwrap_or_else(|| Catalog::new(self.state.organization_id, config.clone()));
        catalogs.truncate(CATALOGS_KEPT - 1);
        catalogs.push_front(catalog);
        catalogs[0].id
    }
}

impl Drop for EmbeddedAccount {
    fn drop(&mut self) {
        self.switcloud.accounts.lock().remove(&self.state.client_id);
    }
}
