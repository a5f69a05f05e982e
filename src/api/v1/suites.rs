//! The suites and cards in the daemon's folder.

use std::collections::BTreeSet;

use axum::{Json, extract::State};
use tokio::task::spawn_blocking;

use crate::{
    api::{
        ApiState, JsonReply,
        extract::{ApiPath, ApiQuery, Paging},
    },
    model::{CardInfo, Page, ProblemCode, SuiteInfo},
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
    page.map(Json)
        .map_err(|error| ProblemCode::Internal.because(error))
}

/// One suite, with its tests.
#[utoipa::path(
    get, path = "/api/v1/suites/{name}", tag = "suites", params(("name" = String, Path)),
    responses((status = OK, description = "The suite", body = SuiteInfo))
)]
pub async fn get_suite(
    State(api): ApiState,
    ApiPath(name): ApiPath<String>,
) -> JsonReply<SuiteInfo> {
    let suite = spawn_blocking(move || api.suites.describe(&name)).await?;
    suite
        .map(Json)
        .map_err(|unknown| ProblemCode::NotFound.because(unknown))
}

/// The software cards that any test can name: the shipped ones, and those in the suites folder's
/// `cards`.
#[utoipa::path(
    get, path = "/api/v1/cards", tag = "suites", params(Paging<String>),
    responses((status = OK, description = "A page of cards", body = Page<CardInfo>))
)]
pub async fn list_cards(
    State(api): ApiState,
    ApiQuery(page): ApiQuery<Paging<String>>,
) -> JsonReply<Page<CardInfo>> {
    let read_names = move || BTreeSet::from_iter(api.suites.cards().names().map(str::to_owned));
    let names = spawn_blocking(read_names).await?;
    let rest = names
        .into_iter()
        .filter(|name| page.after.as_ref().is_none_or(|after| name > after))
        .map(|name| (name.clone(), CardInfo { name }));
    Ok(Json(Page::of(rest, page.limit.0)))
}
