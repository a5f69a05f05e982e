//! A run's events, as server-sent events.

use std::time::Duration;

use axum::{
    BoxError,
    extract::State,
    http::HeaderMap,
    response::{
        IntoResponse, sse,
        sse::{KeepAlive, Sse},
    },
};
use futures_util::{Stream, StreamExt};
use tokio::time::sleep;

use crate::{
    api::{Api, ApiState, extract::RunPath},
    model::{Event, Problem, ProblemCode, Run},
    store::StoreError,
};

/// How long a client may go on reading when the daemon stops, so that it gets the events that the
/// stop caused.
const SHUTDOWN_GRACE: Duration = Duration::from_millis(500);

impl Api {
    /// Streams the run's events whose number is above `after`, until the run ends or the daemon
    /// stops.
    pub fn follow(
        &self,
        run: &Run,
        after: u64,
    ) -> Result<impl Stream<Item = Result<Event, StoreError>> + use<>, Problem> {
        Ok(self
            .store
            .follow(run, after)
            .take_until(self.admit_follower()?))
    }

    /// Resolves when the run ends or the daemon stops.
    pub async fn await_end(&self, run: &Run) -> Result<(), Problem> {
        tokio::select! {
            () = self.store.until(run.id, |status| status.run.state.has_ended()) => {}
            () = self.admit_follower()? => {}
        }
        Ok(())
    }

    /// Takes one of the `limits.followers` permits. The future holds it, and resolves when the
    /// daemon stops.
    fn admit_follower(&self) -> Result<impl Future<Output = ()> + use<>, Problem> {
        let full = |_| {
            ProblemCode::TooMany
                .because("too many clients are following runs; see limits.followers")
        };
        let permit = self.followers.clone().try_acquire_owned().map_err(full)?;
        let closing = self.closing.clone();
        Ok(async move {
            let _permit = permit;
            closing.cancelled().await;
            sleep(SHUTDOWN_GRACE).await;
        })
    }
}

/// Every event of a run, from the first to `run_ended`. An event's `id` is its `seq`, and its name
/// its `type`.
#[utoipa::path(
    get, path = "/api/v1/runs/{id}/events", tag = "results",
    params(RunPath, ("Last-Event-ID" = Option<u64>, Header, description = "Resumes after this event")),
    responses((status = OK, description = "The events", body = Event, content_type = "text/event-stream"))
)]
pub async fn follow_run(
    State(api): ApiState,
    run: Run,
    headers: HeaderMap,
) -> Result<impl IntoResponse, Problem> {
    let after = headers
        .get("last-event-id")
        .map_or(Some(0), |id| id.to_str().ok()?.parse().ok());
    let after = after
        .filter(|after| *after <= run.last_event)
        .ok_or_else(|| {
            ProblemCode::BadRequest.because(format!(
                "Last-Event-ID must be a number from 0 to {}",
                run.last_event
            ))
        })?;
    let events = api.follow(&run, after)?.map(|event| {
        let event = event?;
        let named = sse::Event::default()
            .id(event.seq.to_string())
            .event(event.what.kind());
        Ok::<_, BoxError>(named.json_data(event)?)
    });
    Ok(Sse::new(events).keep_alive(KeepAlive::default()))
}
