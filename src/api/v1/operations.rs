//! What an operator's tools fetch: health, status, metrics and backups.

use std::time::Duration;

use axum::{
    Json,
    body::Body,
    extract::State,
    http::{
        HeaderMap,
        header::{ACCEPT, CONTENT_LENGTH, CONTENT_TYPE},
    },
    response::IntoResponse,
};
use futures_util::StreamExt;
use prometheus_client::{
    encoding::{prometheus_text, text},
    metrics::{
        family::Family,
        gauge::{ConstGauge, Gauge},
    },
    registry::Registry,
};
use tokio::time::timeout;
use tokio_util::io::ReaderStream;

use crate::{
    api::{Api, ApiState, JsonReply},
    model::{DaemonStatus, Health, Problem, ProblemCode},
    runs::SubmitError,
    store::Backup,
};

const OPEN_METRICS: &str = "application/openmetrics-text";
/// How long `/metrics` waits for the store. The other metrics matter most while the store is
/// unreachable.
const STORE_WAIT: Duration = Duration::from_secs(1);

/// Metrics for Prometheus.
#[utoipa::path(
    get, path = "/metrics", tag = "daemon",
    responses((
        status = OK,
        description = "OpenMetrics text if `Accept` asks for it, and else Prometheus's text format",
        content((String = "application/openmetrics-text"), (String = "text/plain"))
    ))
)]
pub async fn metrics(State(api): ApiState, headers: HeaderMap) -> impl IntoResponse {
    let registry = registry(&api).await;
    let mut body = String::new();
    let accepted = headers
        .get(ACCEPT)
        .and_then(|accept| accept.to_str().ok())
        .unwrap_or_default();
    let media_type = if accepted.contains(OPEN_METRICS) {
        text::encode(&mut body, &registry).expect("a string takes any text");
        format!("{OPEN_METRICS}; version=1.0.0; charset=utf-8")
    } else {
        prometheus_text::encode(&mut body, &registry).expect("a string takes any text");
        prometheus_text::CONTENT_TYPE.to_owned()
    };
    ([(CONTENT_TYPE, media_type)], body)
}

async fn registry(api: &Api) -> Registry {
    let mut registry = Registry::with_prefix("swittest");
    if let Ok(Ok(runs)) = timeout(STORE_WAIT, api.store.runs.counts()).await {
        let runs = runs.into_iter().map(|(state, count)| (state.name(), count));
        registry.register("runs", "Stored runs", by_state(runs));
    }
    let benches = api.lab.bench_counts().into_iter();
    let benches = benches.map(|(state, count)| (state.name(), count));
    registry.register("benches", "Benches", by_state(benches));
    let writable = ConstGauge::new(i64::from(api.store.health().is_ok()));
    registry.register("store_writable", "1 while results can be stored", writable);
    let uptime = ConstGauge::new(api.started.elapsed().as_secs_f64());
    registry.register("uptime_seconds", "Since the daemon started", uptime);
    api.store.metrics.register(&mut registry);
    registry
}

fn by_state(
    counts: impl Iterator<Item = (&'static str, u64)>,
) -> Family<[(&'static str, &'static str); 1], Gauge> {
    let family = Family::<_, Gauge>::default();
    for (state, count) in counts {
        family
            .get_or_create(&[("state", state)])
            .set(count.cast_signed());
    }
    family
}

/// A copy of the store as it is now, while runs go on.
#[utoipa::path(
    post, path = "/api/v1/backup", tag = "daemon",
    responses((
        status = OK, description = "An SQLite database", content_type = "application/vnd.sqlite3"
    ))
)]
pub async fn back_up(State(api): ApiState) -> Result<impl IntoResponse, Problem> {
    let failed = |cause: std::io::Error| {
        ProblemCode::StoreUnavailable.because(format!("cannot make the copy: {cause}"))
    };
    let Some(Backup { file, permit }) = api.store.back_up().await? else {
        let message = "the store is on PostgreSQL; back it up with pg_dump";
        return Err(ProblemCode::Conflict.because(message));
    };
    let file = tokio::fs::File::from_std(file);
    let length = file.metadata().await.map_err(failed)?.len();
    let headers = [
        (CONTENT_TYPE, "application/vnd.sqlite3".to_owned()),
        (CONTENT_LENGTH, length.to_string()),
    ];
    // The closure owns the permit, so that it is held until the whole copy has been sent.
    let pieces = ReaderStream::with_capacity(file, 1 << 18).inspect(move |_| {
        let _held = &permit;
    });
    Ok((headers, Body::from_stream(pieces)))
}

/// Whether the daemon can take runs and store results; 503 if not.
#[utoipa::path(
    get, path = "/health", tag = "daemon", security(()),
    responses((status = OK, description = "It can", body = Health))
)]
pub async fn health(State(api): ApiState) -> JsonReply<Health> {
    api.store.health()?;
    if api.runs.is_stopping() {
        return Err(SubmitError::Stopping.into());
    }
    Ok(Json(Health { status: "ok" }))
}

/// The version, the uptime, and how many benches and runs are in each state.
#[utoipa::path(
    get, path = "/api/v1/status", tag = "daemon",
    responses((status = OK, description = "The status", body = DaemonStatus))
)]
pub async fn status(State(api): ApiState) -> JsonReply<DaemonStatus> {
    Ok(Json(DaemonStatus {
        version: env!("CARGO_PKG_VERSION"),
        uptime_seconds: api.started.elapsed().as_secs(),
        benches: api.lab.bench_counts(),
        runs: api.store.runs.counts().await?,
    }))
}
