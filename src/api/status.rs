//! How the daemon is doing.

use axum::{Json, extract::State};

use super::{Reply, Shared};
use crate::{
    model::{DaemonStatus, Health},
    runs::SubmitError,
};

/// Whether the daemon can take runs and store results; 503 if not.
#[utoipa::path(get, path = "/health", tag = "daemon", security(()), responses((status = OK, description = "It can", body = Health)))]
pub async fn health(State(api): Shared) -> Reply<Health> {
    api.store.health()?;
    if api.runs.is_stopping() {
        return Err(SubmitError::Stopping.into());
    }
    Ok(Json(Health { status: "ok" }))
}

/// The version, the uptime, and how many benches and runs are in each state.
#[utoipa::path(get, path = "/api/v1/status", tag = "daemon", responses((status = OK, description = "The status", body = DaemonStatus)))]
pub async fn status(State(api): Shared) -> Reply<DaemonStatus> {
    Ok(Json(DaemonStatus {
        version: env!("CARGO_PKG_VERSION"),
        uptime_seconds: api.started.elapsed().as_secs(),
        benches: api.lab.bench_counts(),
        runs: api.store.run_counts().await?,
    }))
}
