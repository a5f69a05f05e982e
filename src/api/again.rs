//! New runs that are made from an old one.

use axum::{extract::State, response::IntoResponse};

use super::{
    Shared,
    extract::{RunPath, Text},
    runs::created,
};
use crate::model::{Problem, RerunRequest, Run, RunRequest};

/// Runs the stored definitions of a run's tests again.
#[utoipa::path(
    post, path = "/api/v1/runs/{id}/rerun", tag = "runs", params(RunPath), request_body = Option<RerunRequest>,
    responses((status = CREATED, description = "The new run", body = Run, headers(("Location" = String))))
)]
pub async fn rerun(State(api): Shared, run: Run, Text(json): Text) -> Result<impl IntoResponse, Problem> {
    created(&api, api.runs.rerun(&run, &json).await?).await
}

/// Judges a run's evidence against the `suite` or the `tests` of the request, which names no POI or pool.
#[utoipa::path(
    post, path = "/api/v1/runs/{id}/rejudge", tag = "runs", params(RunPath), request_body = RunRequest,
    responses((status = CREATED, description = "The new run, which has ended", body = Run, headers(("Location" = String))))
)]
pub async fn rejudge(State(api): Shared, run: Run, Text(json): Text) -> Result<impl IntoResponse, Problem> {
    created(&api, api.runs.rejudge(run, json).await?).await
}
