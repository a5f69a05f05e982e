//! The suites in the daemon's folder.

use axum::{Json, extract::State};
use tokio::task::spawn_blocking;

use crate::{
    api::{
        ApiState, JsonReply,
        extract::{ApiPath, ApiQuery, Paging},
    },
    model::{Page, ProblemCode, SuiteInfo},
};

/// The suites as they are on disk now. A broken one is listed with its error.
#[utoipa::path(
    get, path = "/api/v1/suites", tag = "suites", params(Paging<String>),
    responses((status = OK, description = "A page of suites", body = Page<SuiteInfo>))
)]
pub async fn list_suites(
    State(api): ApiState,
    ApiQuery(page): ApiQuery<Paging<String>>,
) -> JsonReply<Page<SuiteInfo>> {
    let page = spawn_blocking(move || api.suites.page(page.after.as_deref(), page.limit.0)).await?;
    page.map(Json).map_err(|error| ProblemCode::Internal.because(error))
}

/// One suite, with its tests.
#[utoipa::path(
    get, path = "/api/v1/suites/{name}", tag = "suites", params(("name" = String, Path)),
    responses((status = OK, description = "The suite", body = SuiteInfo))
)]
pub async fn get_suite(State(api): ApiState, ApiPath(name): ApiPath<String>) -> JsonReply<SuiteInfo> {
    let suite = spawn_blocking(move || api.suites.describe(&name)).await?;
    suite.map(Json).map_err(|unknown| ProblemCode::NotFound.because(unknown))
}
