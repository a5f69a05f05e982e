//! What the handlers of the API and of the dashboard share. The files beside this one add the
//! methods that both use.

use std::{sync::Arc, time::Instant};

use axum::extract::State;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use super::auth::Authenticator;
use crate::{
    emv::apdu::LogMarks, lab::Lab, net::Listen, runs::Runs, store::Store, suite::SuitesFolder,
};

pub struct Api {
    pub store: Store,
    pub lab: Arc<Lab>,
    pub runs: Arc<Runs>,
    pub suites: SuitesFolder,
    pub auth: Authenticator,
    pub listen: Listen,
    pub log_marks: Option<LogMarks>,
    /// Each request that waits for a run holds one of these permits.
    pub followers: Arc<Semaphore>,
    pub started: Instant,
    /// Cancelled when the daemon stops, which ends the requests that wait for a run.
    pub closing: CancellationToken,
}

pub type ApiState = State<Arc<Api>>;
