//! The embedded Switcloud: POIs reach it over HTTP, and the engine in-process.

mod account;
mod catalog;
mod payment;
mod refusal;
mod refused_writes;
mod routes;
mod tokens;

use std::{collections::HashMap, net::SocketAddr, sync::Arc};

use parking_lot::Mutex;

pub use account::Account;
pub use payment::Payment;
pub use routes::router;

use super::SwitcloudSettings;
use crate::model::PoiId;
use account::Books;

pub struct Embedded {
    settings: SwitcloudSettings,
    /// The port of `listen.device_http`.
    port: u16,
    is_encrypted: bool,
    /// The open accounts, by client ID.
    accounts: Mutex<HashMap<String, Arc<Books>>>,
}

impl Embedded {
    pub fn new(settings: SwitcloudSettings, port: u16, is_encrypted: bool) -> Arc<Self> {
        Arc::new(Self { settings, port, is_encrypted, accounts: Mutex::default() })
    }

    /// Makes credentials for one run on one bench. They die with the account.
    pub fn open_account(self: &Arc<Self>, poi_id: PoiId) -> Account {
        Account::open(self.clone(), poi_id)
    }

    /// The URL that works for a POI that reached the daemon at this address.
    fn url_for(&self, reached_at: SocketAddr) -> String {
        let scheme = if self.is_encrypted { "https" } else { "http" };
        let direct = || format!("{scheme}://{}", SocketAddr::new(reached_at.ip().to_canonical(), self.port));
        self.settings.public_url.clone().unwrap_or_else(direct)
    }
}
