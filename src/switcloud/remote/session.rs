//! What one run keeps while it uses a remote Switcloud.

use std::sync::Arc;

use tokio::sync::{Mutex, Semaphore};
use uuid::Uuid;

use super::{
    client::{UserClient, UserRole},
    error::CallResult,
    server::Server,
};
use crate::{
    model::{Config, Credentials, Reason, ReasonCode, RunId, Scope},
    store::Store,
    switcloud::settings::Logins,
};

/// The most calls that an upload or a clean-up makes at the same time.
const MAX_CONCURRENT_CALLS: usize = 16;

/// One run's logins and uploads.
pub struct RemoteSession {
    pub(super) run: RunId,
    pub(super) store: Store,
    pub(super) admin: UserClient,
    pub(super) machine: UserClient,
    pub(super) uploaded: Mutex<UploadCache>,
    pub(super) calls: Semaphore,
}

/// The configurations and scopes that a run has already uploaded, with their IDs in Switcloud.
#[derive(Default)]
pub struct UploadCache {
    pub configs: Vec<(Arc<Config>, CallResult<Uuid>)>,
    pub scopes: Vec<(Scope, Uuid)>,
}

impl RemoteSession {
    pub(super) fn new(run: RunId, store: Store, server: &Arc<Server>, logins: &Logins) -> Self {
        Self {
            run,
            store,
            admin: UserClient::new(server.clone(), UserRole::Admin, logins),
            machine: UserClient::new(server.clone(), UserRole::Machine, logins),
            uploaded: Mutex::default(),
            calls: Semaphore::new(MAX_CONCURRENT_CALLS),
        }
    }

    /// Returns the credentials to send to a POI.
    pub(in crate::switcloud) fn credentials(&self) -> Result<Credentials, Reason> {
        let Some(login) = self.machine.login.clone() else {
            return Err(ReasonCode::CredentialsRefused.because(
                "there are no credentials to send; set switcloud.client_id and \
                 switcloud.client_secret",
            ));
        };
        let server = &self.machine.server;
        let header = server.settings.attestation_header.clone();
        let (attestation_header_name, attestation_header_value) = header.unzip();
        Ok(Credentials {
            switcloud_url: server.url.clone(),
            client_id: login.name,
            client_secret: login.secret,
            attestation_header_name,
            attestation_header_value,
        })
    }
}
