//! The handlers of the dashboard's forms. Each redirects to the page that shows its result.

use axum::{Form, extract::State, response::Redirect};
use serde::Deserialize;

use super::{layout::PageResult, login::Viewer};
use crate::{
    api::ApiState,
    model::{Labels, PoiId, Problem, ProblemCode, RerunFilter, RerunRequest, Run, RunId, RunRequest},
    text::split_list,
};

fn redirect_to_run(id: RunId) -> PageResult<Redirect> {
    Ok(Redirect::to(&format!("/runs/{id}")))
}

fn json(request: &impl serde::Serialize) -> String {
    serde_json::to_string(request).expect("a request has only text keys")
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct StartForm {
    suite: String,
    /// `pool:NAME` or `poi:ID`.
    place: String,
    select: String,
    /// Each of these two has commas between its tags.
    tags: String,
    skip_tags: String,
    /// `NAME=VALUE` pairs, separated by commas.
    labels: String,
    retries: Option<u32>,
    priority: Option<i32>,
    fail_fast: Option<bool>,
    step: Option<bool>,
}

pub async fn start(
    State(api): ApiState,
    viewer: Viewer,
    Form(form): Form<StartForm>,
) -> PageResult<Redirect> {
    viewer.require_full_access()?;
    let StartForm { suite, place, select, tags, skip_tags, labels, retries, priority, fail_fast, step } =
        form;
    let request = RunRequest {
        suite: Some(suite),
        poi_id: place.strip_prefix("poi:").and_then(|id| id.parse().ok()),
        pool: place.strip_prefix("pool:").map(str::to_owned),
        select: Some(select).filter(|select| !select.trim().is_empty()),
        tags: split_list(&tags),
        skip_tags: split_list(&skip_tags),
        labels: read_labels(&labels)?,
        retries,
        priority,
        fail_fast,
        step,
        ..RunRequest::default()
    };
    redirect_to_run(api.runs.submit(json(&request), None, None).await?)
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
pub struct RunControlForm {
    cancel: Option<bool>,
    held: Option<u64>,
    /// Which tests to run again. A form with neither `cancel` nor `held` asks for a rerun.
    only: Option<RerunFilter>,
}

pub async fn control_run(
    State(api): ApiState,
    viewer: Viewer,
    run: Run,
    Form(pressed): Form<RunControlForm>,
) -> PageResult<Redirect> {
    viewer.require_full_access()?;
    match pressed {
        RunControlForm { cancel: Some(_), .. } => api.runs.cancel(run.id).await?,
        RunControlForm { held: Some(held), .. } => api.runs.release_payment(run.id, held).await?,
        RunControlForm { only, .. } => {
            let request = RerunRequest { only: only.into_iter().collect(), ..RerunRequest::default() };
            return redirect_to_run(api.runs.rerun(&run, &json(&request)).await?);
        }
    }
    redirect_to_run(run.id)
}

#[derive(Deserialize)]
pub struct QuarantineForm {
    poi_id: PoiId,
    quarantine: bool,
}

pub async fn set_quarantine(
    State(api): ApiState,
    viewer: Viewer,
    Form(form): Form<QuarantineForm>,
) -> PageResult<Redirect> {
    viewer.require_full_access()?;
    let reason = format!("taken out by {}", viewer.name.as_deref().unwrap_or("hand"));
    api.set_quarantine(&form.poi_id, form.quarantine.then_some(&reason)).await?;
    Ok(Redirect::to("/"))
}
