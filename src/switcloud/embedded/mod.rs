//! The embedded Switcloud. POIs call it over HTTP, and the engine calls it directly.

mod account;
mod catalog;
mod error;
mod payment;
mod record;
mod refused_writes;
mod routes;
mod tokens;

use std::{collections::HashMap, net::SocketAddr, sync::Arc};

use axum::http::uri::Scheme;
use parking_lot::Mutex;

pub use account::EmbeddedAccount;
pub use payment::EmbeddedPayment;
pub use routes::router;

use super::SwitcloudSettings;
use crate::model::PoiId;
use account::AccountState;

pub struct Embedded {
    settings: SwitcloudSettings,
    /// The port of `listen.device_http`.
    port: u16,
    scheme: Scheme,
    /// The open accounts, by client ID.
    accounts: Mutex<HashMap<String, Arc<AccountState>>>,
}

impl Embedded {
    pub fn new(settings: SwitcloudSettings, port: u16, scheme: Scheme) -> Arc<Self> {
        Arc::new(Self {
            settings,
            port,
            scheme,
            accounts: Mutex::default(),
        })
    }

    /// Opens an account for one run on one bench. Its credentials are valid until the account is
    /// dropped.
    pub fn open_account(self: &Arc<Self>, poi_id: PoiId) -> EmbeddedAccount {
        EmbeddedAccount::open(self.clone(), poi_id)
    }

    /// Returns the Switcloud URL for a POI that reached the daemon at `reached_at`.
    fn url_for(&self, reached_at: SocketAddr) -> String {
        let scheme = &self.scheme;
        let direct = || {
            format!(
                "{scheme}://{}",
                SocketAddr::new(reached_at.ip().to_canonical(), self.port)
            )
        };
        self.settings.public_url.clone().unwrap_or_else(direct)
    }
}
