//! The form that starts a run. If something in it is wrong, it comes back as it was, with the
//! reason beside the field.

use axum::{
    Form,
    extract::State,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use maud::{Markup, html};
use serde::Deserialize;
use uuid::Uuid;

use super::{
    actions::{idempotency_key, json, redirect_to_run},
    lab,
    layout::PageResult,
    login::Viewer,
};
use crate::{
    api::ApiState,
    model::{BenchInfo, Labels, MAX_RETRIES, PoolInfo, Problem, RunRequest},
    report::markup::plain,
    runs::{PlanError, SubmitError, label_error},
    suite::SelectionError,
    text::{named_enum, split_list},
};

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
    retries: String,
    priority: String,
    fail_fast: bool,
    step: bool,
    form_id: String,
    #[serde(skip)]
    mistake: Option<Mistake>,
}

named_enum! {
    enum Field as "field" {
        Suite = "suite",
        Place = "place",
        Select = "select",
        Tags = "tags",
        SkipTags = "skip_tags",
        Labels = "labels",
        Retries = "retries",
        Priority = "priority",
        Start = "start",
    }
}

struct Mistake(Field, String);

pub async fn submit(
    State(api): ApiState,
    viewer: Viewer,
    Form(form): Form<StartForm>,
) -> PageResult<Response> {
    viewer.require_full_access()?;
    let (status, mistake) = match form.request().map(|request| json(&request)) {
        Err(mistake) => (StatusCode::UNPROCESSABLE_ENTITY, mistake),
        Ok(request) => {
            match api
                .runs
                .submit(
                    request.clone(),
                    idempotency_key(&form.form_id, &request),
                    None,
                )
                .await
            {
                Ok(id) => return Ok(redirect_to_run(id).into_response()),
                Err(error) => {
                    let (field, problem) = (field_of(&error), Problem::from(error));
                    (problem.code.status(), Mistake(field, problem.detail))
                }
            }
        }
    };
    Ok((
        status,
        lab::render(
            &api,
            &viewer,
            None,
            &StartForm {
                mistake: Some(mistake),
                ..form
            },
        )
        .await?,
    )
        .into_response())
}

fn field_of(error: &SubmitError) -> Field {
    match error {
        SubmitError::Plan(PlanError::Suite(_) | PlanError::Invalid(_)) => Field::Suite,
        SubmitError::Plan(PlanError::Pool(_) | PlanError::Unsuitable(_)) => Field::Place,
        SubmitError::Plan(PlanError::Selection(
            SelectionError::Tag(_) | SelectionError::NoneLeft,
        )) => Field::Tags,
        SubmitError::Plan(PlanError::Selection(SelectionError::SkippedTag(_))) => Field::SkipTags,
        SubmitError::Plan(PlanError::Selection(_)) => Field::Select,
        _ => Field::Start,
    }
}

impl StartForm {
    fn request(&self) -> Result<RunRequest, Mistake> {
        let (poi_id, pool) = match self
            .place
            .split_once(':')
            .map(|(kind, name)| (kind, name, name.parse()))
        {
            Some(("poi", _, Ok(id))) => (Some(id), None),
            Some(("pool", _, _)) if self.step => {
                return Err(Mistake(
                    Field::Place,
                    "to hold each payment, choose one bench and not a pool".to_owned(),
                ));
            }
            Some(("pool", name, _)) => (None, Some(name.to_owned())),
            _ => return Err(Mistake(Field::Place, "choose a pool or a bench".to_owned())),
        };
        let retries = number(&self.retries).filter(|retries| *retries <= MAX_RETRIES);
        Ok(RunRequest {
            suite: Some(self.suite.clone()),
            poi_id,
            pool,
            select: Some(self.select.clone()).filter(|select| !select.trim().is_empty()),
            tags: split_list(&self.tags),
            skip_tags: split_list(&self.skip_tags),
            labels: read_labels(&self.labels).map_err(|why| Mistake(Field::Labels, why))?,
            retries: Some(retries.ok_or_else(|| {
                Mistake(
                    Field::Retries,
                    format!("give a number from 0 to {MAX_RETRIES}"),
                )
            })?),
            priority: Some(
                number(&self.priority)
                    .ok_or_else(|| Mistake(Field::Priority, "give a whole number".to_owned()))?,
            ),
            fail_fast: Some(self.fail_fast),
            step: Some(self.step),
            ..RunRequest::default()
        })
    }

    pub fn render(&self, suites: &[String], pools: &[PoolInfo], benches: &[BenchInfo]) -> Markup {
        let is_wrong = |field| {
            self.mistake
                .as_ref()
                .is_some_and(|mistake| mistake.0 == field)
        };
        let input = |field: Field, label: &str, value: &str, placeholder: &str, size: u8| {
            html! {
                label {
                    (label)
                    input name=(field) value=(value) placeholder=(placeholder) size=(size) autofocus[is_wrong(field)]
                        aria-invalid=[is_wrong(field).then_some("true")];
                    (self.mistake_in(field))
                }
            }
        };
        let of_pools = pools.iter().map(|pool| {
            (
                format!("pool:{}", pool.name),
                format!("pool {}", pool.name),
                true,
            )
        });
        let of_benches = benches.iter().map(|bench| {
            let offline = if bench.poi.is_some() {
                ""
            } else {
                " (offline)"
            };
            (
                format!("poi:{}", bench.poi_id),
                format!("{}{offline}", bench.poi_id),
                bench.poi.is_some(),
            )
        });
        html! {
            h2 { "Start a run" }
            @if suites.is_empty() {
                p.muted { "The daemon has no suite yet. " code { "swittest init ." } " in its folder writes one to start from." }
            }
            form.row.fields method="post" action="/" {
                input type="hidden" name="form_id" value=(Uuid::new_v4());
                label {
                    "Suite"
                    (choice(Field::Suite, &self.suite, suites.iter().map(|suite| (suite.clone(), suite.clone(), true)).collect()))
                    (self.mistake_in(Field::Suite))
                }
                label { "On" (choice(Field::Place, &self.place, of_pools.chain(of_benches).collect())) (self.mistake_in(Field::Place)) }
                (input(Field::Select, "Tests", &self.select, "all", 8))
                (input(Field::Tags, "With tags", &self.tags, "", 8))
                (input(Field::SkipTags, "Without tags", &self.skip_tags, "", 8))
                (input(Field::Labels, "Labels", &self.labels, "firmware=2.4.1", 16))
                (input(Field::Retries, "Retries", &self.retries, "0", 3))
                (input(Field::Priority, "Priority", &self.priority, "0", 3))
                div {
                    label.check { input type="checkbox" name="fail_fast" value="true" checked[self.fail_fast]; "Stop at the first FAIL" }
                    label.check { input type="checkbox" name="step" value="true" checked[self.step]; "Hold each payment" }
                }
                div { button #start .primary { "Start" } (self.mistake_in(Field::Start)) }
            }
        }
    }

    fn mistake_in(&self, field: Field) -> Markup {
        html! {
            @if let Some(Mistake(_, why)) = self.mistake.as_ref().filter(|mistake| mistake.0 == field) {
                span.mistake role="alert" { @for line in why.lines() { (plain(line)) br; } }
            }
        }
    }
}

/// Each option is a value, its text, and whether it may be the default. What was chosen stays
/// chosen, even if it is no longer among them, so that a run cannot go to another bench unnoticed.
fn choice(field: Field, chosen: &str, mut options: Vec<(String, String, bool)>) -> Markup {
    if !chosen.is_empty() && !options.iter().any(|(value, ..)| value == chosen) {
        options.push((chosen.to_owned(), chosen.to_owned(), false));
    }
    let selected = options.iter().position(|(value, _, may_be_default)| {
        if chosen.is_empty() {
            *may_be_default
        } else {
            value == chosen
        }
    });
    html! {
        select id=(field) name=(field) required data-live {
            @for (index, (value, text, _)) in options.iter().enumerate() {
                option value=(value) selected[selected == Some(index)] { (plain(text)) }
            }
        }
    }
}

/// An empty field is 0.
fn number<T: std::str::FromStr>(text: &str) -> Option<T> {
    Some(text.trim())
        .filter(|text| !text.is_empty())
        .unwrap_or("0")
        .parse()
        .ok()
}

fn read_labels(text: &str) -> Result<Labels, String> {
    let read = |label: String| match label.split_once('=') {
        Some((name, value)) => Ok((name.trim().to_owned(), value.trim().to_owned())),
        None => Err(format!("the label `{label}` is not NAME=VALUE")),
    };
    let labels = split_list(text)
        .into_iter()
        .map(read)
        .collect::<Result<_, _>>()?;
    label_error(&labels).map_or(Ok(labels), Err)
}
