//! Opens and closes the account of one run on one bench.

use std::{net::SocketAddr, sync::Arc};

use uuid::Uuid;

use super::{account_state::AccountState, backend::Embedded, catalog::Catalog};
use crate::{
    model::{Config, Credentials, PoiId},
    net::DeviceTrust,
};

/// A POI needs only the configuration of its payment. A few more are kept, so that their IDs stay
/// the same.
const CATALOGS_KEPT: usize = 8;

/// The engine's handle to an account. Dropping it closes the account.
pub struct EmbeddedAccount {
    switcloud: Arc<Embedded>,
    pub(super) state: Arc<AccountState>,
}

impl Embedded {
    /// Opens an account for one run on one bench. Its credentials are valid until the account is
    /// dropped.
    pub fn open_account(self: &Arc<Self>, poi_id: PoiId) -> EmbeddedAccount {
        let header = self.settings.attestation_header.clone();
        let attestation = header.map(|(_, value)| value);
        let state = Arc::new(AccountState::new(poi_id, attestation));
        self.accounts
            .lock()
            .insert(state.client_id.clone(), state.clone());
        EmbeddedAccount {
            switcloud: self.clone(),
            state,
        }
    }
}

impl EmbeddedAccount {
    /// Returns the credentials for a POI that reached the daemon at `reached_at`. Only a trusted
    /// POI is sent the attestation header.
    pub fn credentials(&self, reached_at: SocketAddr, trust: DeviceTrust) -> Credentials {
        let header = match trust {
            DeviceTrust::Trusted => self.switcloud.settings.attestation_header.clone(),
            DeviceTrust::Untrusted => None,
        };
        let (attestation_header_name, attestation_header_value) = header.unzip();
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
        let catalog = match known.and_then(|index| catalogs.remove(index)) {
            Some(catalog) => catalog,
            None => Catalog::new(self.state.organization_id, config.clone()),
        };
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
