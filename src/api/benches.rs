//! The benches.

use axum::{Json, extract::State};

use super::{
    Reply, Shared,
    extract::{Paging, Path, Query},
};
use crate::model::{BenchInfo, Page, PoiId, ProblemCode};

/// The benches that have connected since the daemon started, or that a run waits for, in order of ID.
#[utoipa::path(
    get, path = "/api/v1/benches", tag = "benches", params(Paging<PoiId>),
    responses((status = OK, description = "A page of benches", body = Page<BenchInfo>))
)]
pub async fn list_benches(State(api): Shared, Query(page): Query<Paging<PoiId>>) -> Json<Page<BenchInfo>> {
    Json(api.lab.benches(page.after.as_ref(), page.limit.0))
}

/// One bench.
#[utoipa::path(
    get, path = "/api/v1/benches/{poi_id}", tag = "benches", params(("poi_id" = PoiId, Path)),
    responses((status = OK, description = "The bench", body = BenchInfo))
)]
pub async fn get_bench(State(api): Shared, Path(id): Path<PoiId>) -> Reply<BenchInfo> {
    let unknown = || ProblemCode::NotFound.because(format!("no device has connected as POI {id}"));
    Ok(Json(api.lab.bench(&id).ok_or_else(unknown)?.info()))
}
