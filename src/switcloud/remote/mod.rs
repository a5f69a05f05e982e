//! A Switcloud elsewhere, through its published API.

mod caller;
mod payment;
mod upload;

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use reqwest::{Method, StatusCode};
use serde::de::IgnoredAny;
use tokio::sync::{Mutex, Semaphore};

pub use payment::Payment;

use super::{Logins, SwitcloudSettings};
use crate::{
    model::{Credentials, PoiId, RunId},
    net::tls::{self, Trust},
    store::{Store, StoreError},
    text::root_cause,
};
use caller::{Caller, Failure, Role};

/// How many calls an upload or a clean-up has under way.
const AT_ONCE: usize = 16;

/// Where a remote Switcloud is, and how to speak to it.
pub struct Server {
    http: reqwest::Client,
    url: String,
    settings: SwitcloudSettings,
    /// The time for each call.
    patience: Duration,
}

impl Server {
    /// `None` if the settings name none.
    pub fn new(settings: &SwitcloudSettings, patience: Duration) -> Result<Option<Arc<Self>>, String> {
        let Some(url) = settings.url.clone() else { return Ok(None) };
        let trust = if url.starts_with("https") {
            Trust::SystemAnd(settings.ca_file.as_deref())
        } else {
            Trust::Nobody
        };
        let http = tls::http_client(tls::client(trust, None)?)
            .timeout(patience)
            .redirect(reqwest::redirect::Policy::none());
        Ok(Some(Arc::new(Self {
            http: http.build().map_err(|cause| root_cause(&cause))?,
            url,
            settings: settings.clone(),
            patience,
        })))
    }

    /// Tries both logins, and whether each POI is registered. Tells of each what was tried, and how it went.
    pub async fn check(self: &Arc<Self>, pois: &[PoiId], mut tell: impl FnMut(String, Finding)) {
        let [admin, machine] =
            [Role::Admin, Role::Machine].map(|role| Caller::new(self.clone(), role, &self.settings.logins));
        let mut asker = None;
        for caller in [&admin, &machine] {
            let finding = match caller.log_in().await {
                Ok(()) => {
                    asker.get_or_insert(caller);
                    Finding::Right
                }
                Err(failure) if failure.is_final => Finding::Wrong(failure.to_string()),
                Err(failure) => Finding::Unsure(failure.to_string()),
            };
            tell(format!("the {}'s login", caller.role), finding);
        }
        for poi in pois {
            let finding = match (poi.uuid(), asker) {
                (Err(why), _) => Finding::Wrong(why),
                (Ok(_), None) => Finding::Unsure("it takes a login to ask".to_owned()),
                (Ok(id), Some(asker)) => {
                    match asker.call(Method::GET, &format!("/api/bom/pois/{id}"), None::<&()>).await {
                        Ok(IgnoredAny) => Finding::Right,
                        Err(failure) if failure.status == Some(StatusCode::NOT_FOUND) => {
                            Finding::Wrong(failure.to_string())
                        }
                        Err(failure) => Finding::Unsure(failure.to_string()),
                    }
                }
            };
            tell(format!("the registration of POI {poi}"), finding);
        }
    }
}

pub enum Finding {
    Right,
    Wrong(String),
    /// Switcloud did not say.
    Unsure(String),
}

impl PoiId {
    fn uuid(&self) -> Result<uuid::Uuid, String> {
        self.as_str().parse().map_err(|_| format!("Switcloud knows a POI by a UUID, and {self} is not one"))
    }
}

pub struct Remote {
    pub server: Arc<Server>,
    /// Where what is uploaded is noted, until it has been removed.
    pub store: Store,
}

impl Remote {
    pub(super) fn open_session(&self, run: RunId, logins: Option<Logins>) -> Arc<RemoteSession> {
        let logins = logins.unwrap_or_else(|| self.server.settings.logins.clone());
        let [admin, machine] =
            [Role::Admin, Role::Machine].map(|role| Caller::new(self.server.clone(), role, &logins));
        Arc::new(RemoteSession {
            run,
            store: self.store.clone(),
            admin,
            machine,
            uploaded: Mutex::default(),
            calls: Semaphore::new(AT_ONCE),
        })
    }

    pub async fn runs_with_uploads(&self) -> Result<BTreeSet<RunId>, StoreError> {
        Ok(self.store.uploads(&self.server.url, None).await?.iter().map(|upload| upload.run).collect())
    }

    /// Removes what these runs of an earlier daemon have left.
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
    admin: Caller,
    machine: Caller,
    uploaded: Mutex<upload::Uploaded>,
    calls: Semaphore,
}

impl RemoteSession {
    pub(super) fn credentials(&self) -> Option<Credentials> {
        let (Server { url, settings, .. }, login) = (&*self.machine.server, self.machine.login.clone()?);
        let (attestation_header_name, attestation_header_value) = settings.attestation_header.clone().unzip();
        Some(Credentials {
            switcloud_url: url.clone(),
            client_id: login.name,
            client_secret: login.secret,
            attestation_header_name,
            attestation_header_value,
        })
    }
}

type Result<T, E = Failure> = std::result::Result<T, E>;
