//! Switcloud is the backend from which a POI reads its payment and configuration, and to which it
//! writes its result. It is either embedded in the daemon or remote, and only this module knows
//! which.

mod embedded;
mod payment;
mod progress;
pub mod remote;
mod settings;

use std::{net::SocketAddr, sync::Arc};

pub use embedded::{Embedded, EmbeddedAccount, EmbeddedPayment, router};
pub use payment::Payment;
pub use progress::{Snapshot, Stage};
#[cfg(test)]
pub use settings::SwitcloudSettings;
pub use settings::{Logins, SwitcloudLogin, SwitcloudToml};

use crate::{
    emv::Hex,
    issuer::Issuer,
    model::{Config, Credentials, PoiId, Reason, ReasonCode, RunId},
    net::DeviceTrust,
};
use remote::{Remote, RemoteSession};

pub struct Switcloud {
    pub embedded: Arc<Embedded>,
    pub remote: Option<Arc<Remote>>,
    pub trusts_any_device: bool,
}

/// Secrets that were submitted with a run. Only that run uses them, and they are never stored.
#[derive(Default)]
pub struct RunSecrets {
    /// Credentials to send to the POI unchanged.
    pub credentials: Option<Credentials>,
    /// Logins for a remote Switcloud, which replace those in the settings.
    pub logins: Option<Logins>,
}

/// One run's use of Switcloud: its credentials and what it has uploaded.
#[derive(Clone)]
pub struct BackendSession {
    switcloud: Arc<Switcloud>,
    credentials: Option<Credentials>,
    remote_session: Option<Arc<RemoteSession>>,
}

/// The credentials that a POI logs in to Switcloud with.
pub struct PoiCredentials {
    pub credentials: Credentials,
    /// Whether the user submitted the credentials with the run. If so, not even the URL may be
    /// stored.
    pub came_with_run: bool,
}

impl Switcloud {
    pub fn open_session(self: &Arc<Self>, run: RunId, secrets: RunSecrets) -> BackendSession {
        let remote = self.remote.as_ref();
        let remote_session = remote.map(|remote| remote.open_session(run, secrets.logins));
        BackendSession {
            switcloud: self.clone(),
            credentials: secrets.credentials,
            remote_session,
        }
    }
}

impl BackendSession {
    pub fn account(&self, poi: &PoiId) -> BenchAccount {
        BenchAccount {
            session: self.clone(),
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

/// One bench's part of a [`BackendSession`].
pub struct BenchAccount {
    session: BackendSession,
    poi: PoiId,
    embedded: EmbeddedAccount,
}

impl BenchAccount {
    /// Returns the credentials for a POI that reached the daemon at `reached_at`. A POI is trusted
    /// if it passed an admission check, such as the allow list.
    pub fn poi_credentials(
        &self,
        reached_at: SocketAddr,
        trust: DeviceTrust,
    ) -> Result<PoiCredentials, Reason> {
        let trust = if self.session.switcloud.trusts_any_device {
            DeviceTrust::Trusted
        } else {
            trust
        };
        let credentials = if let Some(given) = &self.session.credentials {
            require_trust(trust)?;
            given.clone()
        } else if let Some(remote_session) = &self.session.remote_session {
            require_trust(trust)?;
            remote_session.credentials()?
        } else {
            self.embedded.credentials(reached_at, trust)
        };
        Ok(PoiCredentials {
            credentials,
            came_with_run: self.session.credentials.is_some(),
        })
    }

    /// Only the embedded Switcloud can pass an authorization to an issuer.
    pub fn takes_an_issuer(&self) -> bool {
        self.session.remote_session.is_none()
    }

    pub async fn create_payment(
        &mut self,
        config: &Arc<Config>,
        trd: &Hex,
        issuer: Option<Issuer>,
    ) -> Result<Payment, Reason> {
        let Some(remote_session) = &self.session.remote_session else {
            let payment = self.embedded.create_payment(config, trd, issuer);
            return Ok(Payment::Embedded(payment));
        };
        let payment = Box::pin(remote_session.create_payment(&self.poi, config, trd)).await?;
        Ok(Payment::Remote(Box::new(payment)))
    }
}

fn require_trust(trust: DeviceTrust) -> Result<(), Reason> {
    match trust {
        DeviceTrust::Trusted => Ok(()),
        DeviceTrust::Untrusted => Err(ReasonCode::CredentialsRefused.because(
            "a Switcloud's credentials are not sent to a POI that has passed no check; set \
             devices.allow, devices.secret or tls.device_ca_file, or else \
             switcloud.trust_any_device",
        )),
    }
}
