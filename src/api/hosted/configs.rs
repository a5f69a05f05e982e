//! Lists and loads the configuration scopes that suites share.

use std::path::PathBuf;

use axum::{
    Json,
    extract::{Query, State, rejection::QueryRejection},
};
use serde::Deserialize;
use tokio::task::spawn_blocking;

use super::error::{HostedError, HostedReply, query};
use crate::{api::ApiState, model::Scope, suite::Listing};

#[derive(Deserialize)]
pub struct ScopePathQuery {
    #[serde(default)]
    path: PathBuf,
}

pub async fn list(
    State(api): ApiState,
    given: Result<Query<ScopePathQuery>, QueryRejection>,
) -> HostedReply<Listing> {
    let path = query(given)?.path;
    spawn_blocking(move || api.suites.list_configs(&path))
        .await?
        .map(Json)
        .map_err(|why| HostedError::at(&["query", "path"], why))
}

pub async fn load(
    State(api): ApiState,
    given: Result<Query<ScopePathQuery>, QueryRejection>,
) -> HostedReply<Scope> {
    let path = query(given)?.path;
    spawn_blocking(move || api.suites.load_config(&path))
        .await?
        .map(Json)
        .map_err(|why| HostedError::at(&["query", "path"], why))
}
