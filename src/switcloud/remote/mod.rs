//! A remote Switcloud, which is called through its published API.

mod client;
mod payment;
mod upload;

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use reqwest::{Method, StatusCode};
use serde::de::IgnoredAny;
use tokio::sync::{Mutex, Semaphore};

pub use payment::RemotePayment;

use super::{Logins, SwitcloudSettings};
use crate::{
    model::{Credentials, PoiId, RunId},
    net::tls::{self, Trust},
    store::{Store, StoreError},
    text::root_cause,
};
use client::{UserClient, UserRole};

/// The most calls that an upload or a clean-up makes at the same time.
const MAX_CONCURRENT_CALLS: usize = 16;

/// The address of a remote Switcloud, and the HTTP client for it.
pub struct Server {
    http: reqwest::Client,
    url: String,
    settings: SwitcloudSettings,
    call_timeout: Duration,
}

impl Server {
    /// Returns `None` if the settings name no remote Switcloud.
    pub fn new(
        settings: &SwitcloudSettings,
        call_timeout: Duration,
    ) -> Result<Option<Arc<Self>>, String> {
        let Some(url) = settings.url.clone() else {
            return Ok(None);
        };
        let trust = if url.starts_with("https") {
            Trust::SystemAnd(settings.ca_file.as_deref())
        } else {
            Trust::Nobody
        };
        let http = tls::http_client(tls::client(trust, None)?)
            .timeout(call_timeout)
            .redirect(reqwest::redirect::Policy::none());
        Ok(Some(Arc::new(Self {
            http: http.build().map_err(|cause| root_cause(&cause))?,
            url,
            settings: settings.clone(),
            call_timeout,
        })))
    }

    /// Checks both logins, and that each POI is registered. Calls `report` with the description and
    /// the result of each check.
    pub async fn check(
        self: &Arc<Self>,
        pois: &[PoiId],
        mut report: impl FnMut(String, SetupCheck),
    ) {
        let [admin, machine] = [UserRole::Admin, UserRole::Machine]
            .map(|role| UserClient::new(self.clone(), role, &self.settings.logins));
        let mut logged_in = None;
        for client in [&admin, &machine] {
            let finding = match client.log_in().await {
                Ok(()) => {
                    logged_in.get_or_insert(client);
                    SetupCheck::Passed
                }
                Err(failure) if failure.is_final => SetupCheck::Failed(failure.to_string()),
                Err(failure) => SetupCheck::Inconclusive(failure.to_string()),
            };
            report(format!("the {}'s login", client.role), finding);
        }
        for poi in pois {
            let finding = match (poi.uuid(), logged_in) {
                (Err(why), _) => SetupCheck::Failed(why),
                (Ok(_), None) => SetupCheck::Inconclusive("it takes a login to ask".to_owned()),
                (Ok(id), Some(logged_in)) => {
                    match logged_in
                        .call(Method::GET, &format!("/api/bom/pois/{id}"), None::<&()>)
                        .await
                    {
                        Ok(IgnoredAny) => SetupCheck::Passed,
                        Err(failure) if failure.status == Some(StatusCode::NOT_FOUND) => {
                            SetupCheck::Failed(failure.to_string())
                        }
                        Err(failure) => SetupCheck::Inconclusive(failure.to_string()),
                    }
                }
            };
            report(format!("the registration of POI {poi}"), finding);
        }
    }
}

pub enum SetupCheck {
    Passed,
    Failed(String),
    /// Switcloud gave no definite answer.
    Inconclusive(String),
}

impl PoiId {
    fn uuid(&self) -> Result<uuid::Uuid, String> {
        self.as_str()
            .parse()
            .map_err(|_| format!("Switcloud knows a POI by a UUID, and {self} is not one"))
    }
}

pub struct Remote {
    pub server: Arc<Server>,
    /// Records each uploaded object until it has been removed from Switcloud.
    pub store: Store,
}

impl Remote {
    pub(super) fn open_session(&self, run: RunId, logins: Option<Logins>) -> Arc<RemoteSession> {
        let logins = logins.unwrap_or_else(|| self.server.settings.logins.clone());
        let [admin, machine] = [UserRole::Admin, UserRole::Machine]
            .map(|role| UserClient::new(self.server.clone(), role, &logins));
        Arc::new(RemoteSession {
            run,
            store: self.store.clone(),
            admin,
            machine,
            uploaded: Mutex::default(),
            calls: Semaphore::new(MAX_CONCURRENT_CALLS),
        })
    }

    pub async fn runs_with_uploads(&self) -> Result<BTreeSet<RunId>, StoreError> {
        Ok(self
            .store
            .uploads(&self.server.url, None)
            .await?
            .iter()
            .map(|upload| upload.run)
            .collect())
    }

    /// Removes the objects that these runs uploaded before the daemon that ran them stopped.
    pub async fn clean_up_after(&self, runs: BTreeSet<RunId>) {
        for run in runs {
            self.open_session(run, None).clean_up().await;
        }
    }
}

/// One run's logins and uploads.
pub struct RemoteSession {
    run: RunId,
    store: Store,
    admin: UserClient,
    machine: UserClient,
    uploaded: Mutex<upload::UploadCache>,
    calls: Semaphore,
}

impl RemoteSession {
    pub(super) fn credentials(&self) -> Option<Credentials> {
        let (Server { url, settings, .. }, login) =
            (&*self.machine.server, self.machine.login.clone()?);
        let (attestation_header_name, attestation_header_value) =
            settings.attestation_header.clone().unzip();
        Some(Credentials {
            switcloud_url: url.clone(),
            client_id: login.name,
            client_secret: login.secret,
            attestation_header_name,
            attestation_header_value,
        })
    }
}
