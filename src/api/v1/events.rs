//! A run's events, as server-sent events.

use axum::{
    BoxError,
    extract::State,
    http::HeaderMap,
    response::{
        IntoResponse, sse,
        sse::{KeepAlive, Sse},
    },
};
use futures_util::StreamExt;

use crate::{
    api::{ApiState, extract::RunPath},
    model::{Event, Problem, ProblemCode, Run},
};

/// Every event of a run, from the first to `run_ended`. An event's `id` is its `seq`, and its name
/// its `type`.
#[utoipa::path(
    get, path = "/api/v1/runs/{id}/events", tag = "results",
    params(
        RunPath,
        ("Last-Event-ID" = Option<u64>, Header, description = "Resumes after this event")
    ),
    responses((
        status = OK, description = "The events", body = Event, content_type = "text/event-stream"
    ))
)]
pub async fn follow_run(
    State(api): ApiState,
    run: Run,
    headers: HeaderMap,
) -> Result<impl IntoResponse, Problem> {
    let Some(after) = last_event_id(&headers).filter(|after| *after <= run.last_event) else {
        let message = format!(
            "Last-Event-ID must be a number from 0 to {}",
            run.last_event
        );
        return Err(ProblemCode::BadRequest.because(message));
    };
    let events = api.follow(&run, after)?.map(|event| {
        let event = event?;
        let named = sse::Event::default()
            .id(event.seq.to_string())
            .event(event.what.kind());
        Ok::<_, BoxError>(named.json_data(event)?)
    });
    Ok(Sse::new(events).keep_alive(KeepAlive::default()))
}

/// Returns 0 if there is no such header, and `None` if it is not a number.
fn last_event_id(headers: &HeaderMap) -> Option<u64> {
    match headers.get("last-event-id") {
        Some(id) => id.to_str().ok()?.parse().ok(),
        None => Some(0),
    }
}
