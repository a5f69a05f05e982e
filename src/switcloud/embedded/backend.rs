//! The address of the embedded Switcloud, and its open accounts.

use std::{collections::HashMap, net::SocketAddr, sync::Arc};

use axum::http::uri::Scheme;
use parking_lot::Mutex;

use super::account_state::AccountState;
use crate::switcloud::settings::SwitcloudSettings;

pub struct Embedded {
    pub(super) settings: SwitcloudSettings,
    /// The port of `listen.device_http`.
    port: u16,
    scheme: Scheme,
    /// The open accounts, by client ID.
    pub(super) accounts: Mutex<HashMap<String, Arc<AccountState>>>,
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

    /// Returns the Switcloud URL for a POI that reached the daemon at `reached_at`.
    pub(super) fn url_for(&self, reached_at: SocketAddr) -> String {
        if let Some(url) = &self.settings.public_url {
            return url.clone();
        }
        let address = SocketAddr::new(reached_at.ip().to_canonical(), self.port);
        format!("{}://{address}", self.scheme)
    }
}
