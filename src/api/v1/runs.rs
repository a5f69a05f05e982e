//! Submitting, finding and cancelling runs.

use axum::{
    Json,
    extract::State,
    http::{HeaderMap, StatusCode, header::LOCATION},
    response::IntoResponse,
};
use serde::Deserialize;
use tokio::time::timeout;
use utoipa::IntoParams;

use crate::{
    api::{
        Api, ApiState, JsonReply,
        extract::{ApiQuery, Limit, RunPath, TextBody},
    },
    model::{
        Interval, Page, PoiId, Problem, ProblemCode, RerunRequest, Run, RunId, RunRequest,
        RunState, Verdict,
    },
    store::RunFilter,
};

const MAX_KEY: usize = 255;

/// Submits a run. It is on disk before this replies.
#[utoipa::path(
    post, path = "/api/v1/runs", tag = "runs", request_body = RunRequest,
    params((
        "Idempotency-Key" = Option<String>, Header,
        description = "A repeated key returns the first run"
    )),
    responses((
        status = CREATED, description = "The run", body = Run, headers(("Location" = String))
    ))
)]
pub async fn create_run(
    State(api): ApiState,
    headers: HeaderMap,
    TextBody(json): TextBody,
) -> Result<impl IntoResponse, Problem> {
    let key = idempotency_key(&headers)?;
    let id = api.runs.submit(json, key, None).await?;
    created(&api, id).await
}

async fn created(api: &Api, id: RunId) -> Result<impl IntoResponse + use<>, Problem> {
    let location = format!("/api/v1/runs/{id}");
    let run = api.run(id).await?;
    Ok((StatusCode::CREATED, [(LOCATION, location)], Json(run)))
}

fn idempotency_key(headers: &HeaderMap) -> Result<Option<String>, Problem> {
    match headers.get("idempotency-key").map(|key| key.to_str()) {
        None => Ok(None),
        Some(Ok(key)) if (1..=MAX_KEY).contains(&key.len()) => Ok(Some(key.to_owned())),
        Some(_) => Err(ProblemCode::BadRequest.because(format!(
            "Idempotency-Key has 1 to {MAX_KEY} ASCII characters"
        ))),
    }
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct RunsQuery {
    poi_id: Option<PoiId>,
    pool: Option<String>,
    suite: Option<String>,
    /// `NAME=VALUE`, or a name with any value.
    label: Option<String>,
    state: Option<RunState>,
    verdict: Option<Verdict>,
    /// The `next` of the page before.
    after: Option<RunId>,
    #[serde(default)]
    #[param(inline)]
    limit: Limit,
}

/// The runs, newest first.
#[utoipa::path(
    get, path = "/api/v1/runs", tag = "runs", params(RunsQuery),
    responses((status = OK, description = "A page of runs", body = Page<Run>))
)]
pub async fn list_runs(
    State(api): ApiState,
    ApiQuery(query): ApiQuery<RunsQuery>,
) -> JsonReply<Page<Run>> {
    let filter = RunFilter {
        poi_id: query.poi_id,
        pool: query.pool,
        suite: query.suite,
        suite_part: None,
        label: query.label,
        state: query.state,
        verdict: query.verdict,
        without_explorations: false,
    };
    let page = api
        .store
        .runs
        .list(filter, query.after, query.limit.0)
        .await?;
    Ok(Json(page))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct WaitQuery {
    /// Holds the reply until the run ends, or for this long.
    wait: Option<Interval>,
}

/// One run.
#[utoipa::path(
    get, path = "/api/v1/runs/{id}", tag = "runs", params(RunPath, WaitQuery),
    responses((status = OK, description = "The run", body = Run))
)]
pub async fn get_run(
    State(api): ApiState,
    run: Run,
    ApiQuery(query): ApiQuery<WaitQuery>,
) -> JsonReply<Run> {
    let Some(wait) = query.wait else {
        return Ok(Json(run));
    };
    if let Ok(Err(refusal)) = timeout(wait.0, api.await_end(&run)).await {
        return Err(refusal);
    }
    Ok(Json(api.run(run.id).await?))
}

/// Starts no further payment. One that is in flight is seen to its end and judged.
#[utoipa::path(
    post, path = "/api/v1/runs/{id}/cancel", tag = "runs", params(RunPath),
    responses((status = OK, description = "The run, which may not have ended yet", body = Run))
)]
pub async fn cancel_run(State(api): ApiState, run: Run) -> JsonReply<Run> {
    if !run.state.has_ended() {
        api.runs.cancel(run.id).await?;
    }
    Ok(Json(api.run(run.id).await?))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ContinueQuery {
    /// The `event` of the run's `held`, so that a repeated request cannot let the next payment go
    /// too.
    held: Option<u64>,
}

/// Lets the payment go that a run with `step` holds.
#[utoipa::path(
    post, path = "/api/v1/runs/{id}/continue", tag = "runs", params(RunPath, ContinueQuery),
    responses((status = OK, description = "The run", body = Run))
)]
pub async fn continue_run(
    State(api): ApiState,
    run: Run,
    ApiQuery(query): ApiQuery<ContinueQuery>,
) -> JsonReply<Run> {
    let held_now = run.held.as_ref().map(|hold| hold.event);
    let Some(held) = query.held.or(held_now) else {
        return Err(ProblemCode::Conflict.because(format!("run {} holds no payment", run.id)));
    };
    api.runs.release_payment(run.id, held).await?;
    Ok(Json(api.run(run.id).await?))
}

/// Runs the stored definitions of a run's tests again.
#[utoipa::path(
    post, path = "/api/v1/runs/{id}/rerun", tag = "runs", request_body = Option<RerunRequest>,
    params(RunPath, (
        "Idempotency-Key" = Option<String>, Header,
        description = "A repeated key returns the first run"
    )),
    responses((
        status = CREATED, description = "The new run", body = Run, headers(("Location" = String))
    ))
)]
pub async fn rerun(
    State(api): ApiState,
    run: Run,
    headers: HeaderMap,
    TextBody(json): TextBody,
) -> Result<impl IntoResponse, Problem> {
    let key = idempotency_key(&headers)?;
    let id = api.runs.rerun(&run, &json, key).await?;
    created(&api, id).await
}

/// Makes a run that carries over every PASS and FAIL of this one, and runs the other tests.
#[utoipa::path(
    post, path = "/api/v1/runs/{id}/resume", tag = "runs", request_body = Option<RerunRequest>,
    params(RunPath, (
        "Idempotency-Key" = Option<String>, Header,
        description = "A repeated key returns the first run"
    )),
    responses((
        status = CREATED, description = "The new run", body = Run, headers(("Location" = String))
    ))
)]
pub async fn resume(
    State(api): ApiState,
    run: Run,
    headers: HeaderMap,
    TextBody(json): TextBody,
) -> Result<impl IntoResponse, Problem> {
    let key = idempotency_key(&headers)?;
    let id = api.runs.resume(run, &json, key).await?;
    created(&api, id).await
}

/// Judges a run's evidence against the `suite` or the `tests` of the request, which names no POI or
/// pool.
#[utoipa::path(
    post, path = "/api/v1/runs/{id}/rejudge", tag = "runs", params(RunPath),
    request_body = RunRequest,
    responses((
        status = CREATED, description = "The new run, which has ended", body = Run,
        headers(("Location" = String))
    ))
)]
pub async fn rejudge(
    State(api): ApiState,
    run: Run,
    TextBody(json): TextBody,
) -> Result<impl IntoResponse, Problem> {
    let id = api.runs.rejudge(run, json).await?;
    created(&api, id).await
}
