//! The benches and their pools.

use axum::{Json, extract::State};
use serde::Deserialize;
use utoipa::IntoParams;

use crate::{
    api::{
        ApiState, JsonReply,
        extract::{ApiPath, ApiQuery, Paging},
    },
    model::{BenchInfo, Page, PoiId, PoolInfo},
};

/// The benches that have connected since the daemon started, or that a pool names or a run waits
/// for, in order of ID.
#[utoipa::path(
    get, path = "/api/v1/benches", tag = "benches", params(Paging<PoiId>),
    responses((status = OK, description = "A page of benches", body = Page<BenchInfo>))
)]
pub async fn list_benches(
    State(api): ApiState,
    ApiQuery(page): ApiQuery<Paging<PoiId>>,
) -> Json<Page<BenchInfo>> {
    Json(api.lab.benches(page.after.as_ref(), page.limit.0))
}

/// One bench.
#[utoipa::path(
    get, path = "/api/v1/benches/{poi_id}", tag = "benches", params(("poi_id" = PoiId, Path)),
    responses((status = OK, description = "The bench", body = BenchInfo))
)]
pub async fn get_bench(State(api): ApiState, ApiPath(id): ApiPath<PoiId>) -> JsonReply<BenchInfo> {
    api.bench(&id).map(Json)
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct QuarantineQuery {
    reason: Option<String>,
}

/// Takes a bench out of its pools. It finishes the test in hand, and still takes runs that name it.
#[utoipa::path(
    post, path = "/api/v1/benches/{poi_id}/quarantine", tag = "benches",
    params(("poi_id" = PoiId, Path), QuarantineQuery),
    responses((status = OK, description = "The bench", body = BenchInfo))
)]
pub async fn quarantine_bench(
    State(api): ApiState,
    ApiPath(id): ApiPath<PoiId>,
    ApiQuery(query): ApiQuery<QuarantineQuery>,
) -> JsonReply<BenchInfo> {
    let reason = query.reason.as_deref().unwrap_or("taken out by hand");
    api.set_quarantine(&id, Some(reason)).await.map(Json)
}

/// Returns a quarantined bench to its pools.
#[utoipa::path(
    post, path = "/api/v1/benches/{poi_id}/release", tag = "benches",
    params(("poi_id" = PoiId, Path)),
    responses((status = OK, description = "The bench", body = BenchInfo))
)]
pub async fn release_bench(
    State(api): ApiState,
    ApiPath(id): ApiPath<PoiId>,
) -> JsonReply<BenchInfo> {
    api.set_quarantine(&id, None).await.map(Json)
}

/// The pools of the settings.
#[utoipa::path(
    get, path = "/api/v1/pools", tag = "benches", params(Paging<String>),
    responses((status = OK, description = "A page of pools", body = Page<PoolInfo>))
)]
pub async fn list_pools(
    State(api): ApiState,
    ApiQuery(page): ApiQuery<Paging<String>>,
) -> Json<Page<PoolInfo>> {
    let rest = api
        .pools()
        .into_iter()
        .filter(|pool| Some(&pool.name) > page.after.as_ref())
        .map(|pool| (pool.name.clone(), pool));
    Json(Page::of(rest, page.limit.0))
}
