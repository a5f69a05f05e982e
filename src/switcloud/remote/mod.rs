//! A remote Switcloud, which is called through its published API.

mod client;
mod error;
mod payment;
mod redactor;
mod response;
mod server;
mod session;
mod setup_check;
mod upload;

use std::{collections::BTreeSet, sync::Arc};

pub use payment::RemotePayment;
pub use server::Server;
pub use session::RemoteSession;
pub use setup_check::SetupCheck;

use super::settings::Logins;
use crate::{
    model::RunId,
    store::{Store, StoreError},
};

pub struct Remote {
    pub server: Arc<Server>,
    /// Records each uploaded object until it has been removed from Switcloud.
    pub store: Store,
}

impl Remote {
    pub(super) fn open_session(&self, run: RunId, logins: Option<Logins>) -> Arc<RemoteSession> {
        let logins = logins.unwrap_or_else(|| self.server.settings.logins.clone());
        Arc::new(RemoteSession::new(
            run,
            self.store.clone(),
            &self.server,
            &logins,
        ))
    }

    pub async fn runs_with_uploads(&self) -> Result<BTreeSet<RunId>, StoreError> {
        let uploads = self.store.uploads.list(&self.server.url, None).await?;
        Ok(uploads.iter().map(|upload| upload.run).collect())
    }

    /// Removes the objects that these runs uploaded before the daemon that ran them stopped.
    pub async fn clean_up_after(&self, runs: BTreeSet<RunId>) {
        for run in runs {
            self.open_session(run, None).clean_up().await;
        }
    }
}
