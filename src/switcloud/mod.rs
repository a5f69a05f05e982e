//! The backend from which a POI reads its payment and configuration, and to which it writes its
//! result. It is embedded or remote, and only this room knows which.

mod embedded;
mod payment;
pub mod remote;
mod settings;

use std::{net::SocketAddr, sync::Arc};

pub use embedded::{Account as EmbeddedAccount, Embedded, router};
pub use payment::{Payment, Snapshot, Stage};
pub use settings::{Login, Logins, SwitcloudSettings, SwitcloudToml};

use crate::{
    emv::Hex,
    model::{Config, Credentials, PoiId, Reason, ReasonCode, RunId},
};
use remote::{Remote, RemoteSession};

pub struct Switcloud {
    pub embedded: Arc<Embedded>,
    pub remote: Option<Arc<Remote>>,
    pub trusts_any_device: bool,
}

/// Secrets that came with a run. They serve it alone, and are never stored.
#[derive(Default)]
pub struct RunSecrets {
    /// To pass on to the POI as they are.
    pub credentials: Option<Credentials>,
    /// For a remote Switcloud, in place of the settings'.
    pub logins: Option<Logins>,
}

/// All that one run has in the backend.
#[derive(Clone)]
pub struct BackendSession {
    switcloud: Arc<Switcloud>,
    credentials: Option<Credentials>,
    remote_session: Option<Arc<RemoteSession>>,
}

/// What a POI is to log in with.
pub struct PoiCredentials {
    pub credentials: Credentials,
    /// They came with the run, so not even the URL may be stored.
    pub is_users: bool,
}

impl Switcloud {
    pub fn open_session(
        self: &Arc<Self>,
        run: RunId,
        RunSecrets { credentials, logins }: RunSecrets,
    ) -> BackendSession {
        BackendSession {
            switcloud: self.clone(),
            credentials,
            remote_session: self.remote.as_ref().map(|remote| remote.open_session(run, logins)),
        }
    }
}

impl BackendSession {
    pub fn account(&self, poi: &PoiId) -> BenchAccount {
        BenchAccount {
            open_session: self.clone(),
            poi: poi.clone(),
            embedded: self.switcloud.embedded.open_account(poi.clone()),
        }
    }

    /// Removes what the run has uploaded.
    pub async fn end(self) {
        if let Some(remote_session) = self.remote_session {
            remote_session.clean_up().await;
        }
    }
}

/// One bench's part of a tenancy.
pub struct BenchAccount {
    open_session: BackendSession,
    poi: PoiId,
    embedded: embedded::Account,
}

impl BenchAccount {
    /// For a POI that reached the daemon at this address, and has passed a check or has not.
    pub fn poi_credentials(
        &self,
        reached_at: SocketAddr,
        is_trusted: bool,
    ) -> Result<PoiCredentials, Reason> {
        let BackendSession { switcloud, credentials: given, remote_session } = &self.open_session;
        let is_trusted = is_trusted || switcloud.trusts_any_device;
        let credentials = match (given, remote_session) {
            (None, None) => Ok(self.embedded.credentials(reached_at, is_trusted)),
            _ if !is_trusted => Err(
                "a Switcloud's credentials are not sent to a POI that has passed no check; set devices.allow, \
                                     devices.secret or tls.device_ca_file, or else switcloud.trust_any_device",
            ),
            (Some(given), _) => Ok(given.clone()),
            (None, Some(remote_session)) => remote_session.credentials().ok_or(
                "there are no credentials to send; set switcloud.client_id and switcloud.client_secret",
            ),
        };
        let credentials = credentials.map_err(|why| ReasonCode::CredentialsRefused.because(why))?;
        Ok(PoiCredentials { credentials, is_users: given.is_some() })
    }

    pub async fn create_payment(&mut self, config: &Arc<Config>, trd: &Hex) -> Result<Payment, Reason> {
        Ok(match &self.open_session.remote_session {
            Some(remote_session) => Payment::Remote(Box::new(
                Box::pin(remote_session.create_payment(&self.poi, config, trd)).await?,
            )),
            None => Payment::Embedded(self.embedded.create_payment(config, trd)),
        })
    }
}
