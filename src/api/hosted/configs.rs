//! Browsing the shared scopes.

use std::path::PathBuf;

use axum::{
    Json,
    extract::{Query, State, rejection::QueryRejection},
};
use serde::Deserialize;
use tokio::task::spawn_blocking;

use super::{Refusal, Reply, refusal::query};
use crate::{api::Shared, model::Scope, suite::Listing};

#[derive(Deserialize)]
pub struct Place {
    #[serde(default)]
    path: PathBuf,
}

pub async fn list(State(api): Shared, place: Result<Query<Place>, QueryRejection>) -> Reply<Listing> {
    let path = query(place)?.path;
    spawn_blocking(move || api.suites.list_configs(&path))
        .await?
        .map(Json)
        .map_err(|why| Refusal::at(&["query", "path"], why))
}

pub async fn load(State(api): Shared, place: Result<Query<Place>, QueryRejection>) -> Reply<Scope> {
    let path = query(place)?.path;
    spawn_blocking(move || api.suites.load_config(&path))
        .await?
        .map(Json)
        .map_err(|why| Refusal::at(&["query", "path"], why))
}
