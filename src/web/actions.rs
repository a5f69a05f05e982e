//! What the dashboard's forms do. Each ends on the page that shows its result.

use axum::{Form, extract::State, response::Redirect};
use serde::Deserialize;

use super::{frame::Shown, login::Viewer};
use crate::{
    api::Shared,
    model::{Labels, PoiId, Problem, ProblemCode, RerunFilter, RerunRequest, Run, RunId, RunRequest},
};

fn to_run(id: RunId) -> Shown<Redirect> {
    Ok(Redirect::to(&format!("/runs/{id}")))
}

fn json(request: &impl serde::Serialize) -> String {
    serde_json::to_string(request).expect("a request has only text keys")
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Start {
    suite: String,
    /// `pool:NAME` or `poi:ID`.
    place: String,
    select: String,
    /// `NAME=VALUE`, with commas between.
    labels: String,
    retries: Option<u32>,
    priority: Option<i32>,
    fail_fast: Option<bool>,
    step: Option<bool>,
}

pub async fn start(State(api): Shared, viewer: Viewer, Form(form): Form<Start>) -> Shown<Redirect> {
    viewer.must_act()?;
    let Start { suite, place, select, labels, retries, priority, fail_fast, step } = form;
    let request = RunRequest {
        suite: Some(suite),
        poi_id: place.strip_prefix("poi:").and_then(|id| id.parse().ok()),
        pool: place.strip_prefix("pool:").map(str::to_owned),
        select: Some(select).filter(|select| !select.trim().is_empty()),
        labels: read_labels(&labels)?,
        retries,
        priority,
        fail_fast,
        step,
        ..RunRequest::default()
    };
    to_run(api.runs.submit(json(&request), None, None).await?)
}

fn read_labels(text: &str) -> Result<Labels, Problem> {
    let read =
        |label: &str| match label.split_once('=') {
            Some((name, value)) => Ok((name.trim().to_owned(), value.trim().to_owned())),
            None => Err(ProblemCode::InvalidRequest
                .because(format!("the label `{}` is not NAME=VALUE", label.trim()))),
        };
    text.split(',').filter(|label| !label.trim().is_empty()).map(read).collect()
}

/// The button that was pressed on a run's page.
#[derive(Deserialize)]
pub struct Steer {
    cancel: Option<bool>,
    held: Option<u64>,
    /// With neither of the others, the run is run again.
    only: Option<RerunFilter>,
}

pub async fn steer(
    State(api): Shared,
    viewer: Viewer,
    run: Run,
    Form(pressed): Form<Steer>,
) -> Shown<Redirect> {
    viewer.must_act()?;
    match pressed {
        Steer { cancel: Some(_), .. } => api.runs.cancel(run.id).await?,
        Steer { held: Some(held), .. } => api.runs.resume(run.id, held).await?,
        Steer { only, .. } => {
            let request = RerunRequest { only: only.into_iter().collect(), ..RerunRequest::default() };
            return to_run(api.runs.rerun(&run, &json(&request)).await?);
        }
    }
    to_run(run.id)
}

#[derive(Deserialize)]
pub struct Switch {
    poi_id: PoiId,
    quarantine: bool,
}

pub async fn set_quarantine(
    State(api): Shared,
    viewer: Viewer,
    Form(switch): Form<Switch>,
) -> Shown<Redirect> {
    viewer.must_act()?;
    let reason = format!("taken out by {}", viewer.name.as_deref().unwrap_or("hand"));
    api.quarantine(&switch.poi_id, switch.quarantine.then_some(&reason)).await?;
    Ok(Redirect::to("/"))
}
