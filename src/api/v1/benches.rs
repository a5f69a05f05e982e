//! The benches and their pools.

use std::collections::BTreeMap;

use axum::{Json, extract::State};
use serde::Deserialize;
use utoipa::IntoParams;

use crate::{
    api::{
        Api, ApiState, JsonReply,
        extract::{ApiPath, ApiQuery, Paging},
    },
    lab::Pool,
    model::{BenchInfo, Page, PoiId, PoolInfo, Problem, ProblemCode, Timestamp},
    store::QuarantineRecord,
    text::excerpt,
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
    api.bench(&id).await.map(Json)
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct QuarantineQuery {
    reason: Option<String>,
}

/// Takes a bench out of its pools. It finishes the test in hand, and still takes runs that name it.
#[utoipa::path(
    post, path = "/api/v1/benches/{poi_id}/quarantine", tag = "benches", params(("poi_id" = PoiId, Path), QuarantineQuery),
    responses((status = OK, description = "The bench", body = BenchInfo))
)]
pub async fn quarantine_bench(
    State(api): ApiState,
    ApiPath(id): ApiPath<PoiId>,
    ApiQuery(query): ApiQuery<QuarantineQuery>,
) -> JsonReply<BenchInfo> {
    api.set_quarantine(
        &id,
        Some(query.reason.as_deref().unwrap_or("taken out by hand")),
    )
    .await
    .map(Json)
}

/// Returns a quarantined bench to its pools.
#[utoipa::path(
    post, path = "/api/v1/benches/{poi_id}/release", tag = "benches", params(("poi_id" = PoiId, Path)),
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
) -> JsonReply<Page<PoolInfo>> {
    let pools = api
        .pools()
        .await?
        .into_iter()
        .map(|pool| (pool.name.clone(), pool));
    Ok(Json(Page::of(
        pools.filter(|(name, _)| Some(name) > page.after.as_ref()),
        page.limit.0,
    )))
}

impl Api {
    async fn bench(&self, id: &PoiId) -> Result<BenchInfo, Problem> {
        let unknown =
            || ProblemCode::NotFound.because(format!("no device has connected as POI {id}"));
        Ok(self.lab.bench(id).ok_or_else(unknown)?.info())
    }

    /// Quarantines a bench for this reason, or releases it if the reason is `None`.
    pub async fn set_quarantine(
        &self,
        id: &PoiId,
        reason: Option<&str>,
    ) -> Result<BenchInfo, Problem> {
        self.bench(id).await?;
        let reason = reason.map(|reason| excerpt(reason, 500).into_owned());
        let record = QuarantineRecord {
            since: Timestamp::now(),
            reason,
        };
        self.store.set_quarantine(id, &record).await?;
        self.lab.known_bench(id).set_quarantine(record.quarantine());
        self.bench(id).await
    }

    pub async fn pools(&self) -> Result<Vec<PoolInfo>, Problem> {
        let describe = |(
            name,
            Pool {
                poi_ids,
                labels,
                ics,
            },
        ): (&String, &Pool)| {
            let mut benches = BTreeMap::new();
            for bench in self.lab.members(name) {
                *benches.entry(bench.state()).or_default() += 1;
            }
            PoolInfo {
                name: name.clone(),
                poi_ids: poi_ids.iter().cloned().collect(),
                labels: labels.clone(),
                ics: ics.clone(),
                benches,
            }
        };
        Ok(self.lab.pools.iter().map(describe).collect())
    }
}
