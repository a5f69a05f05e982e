//! Starts the run that the front page's form asks for, or shows that page again with the mistake.

use axum::{
    Form,
    extract::State,
    http::StatusCode,
    response::{IntoResponse, Response},
};

use super::{
    actions::{idempotency_key, json, redirect_to_run},
    lab,
    layout::PageResult,
    login::Viewer,
    start_form::{Field, FieldError, StartForm},
};
use crate::{
    api::{Api, ApiState},
    model::{Problem, RunId},
    runs::{PlanError, SubmitError},
    suite::SelectionError,
};

pub async fn submit(
    State(api): ApiState,
    viewer: Viewer,
    Form(mut form): Form<StartForm>,
) -> PageResult<Response> {
    viewer.require_full_access()?;
    match start_run(&api, &form).await {
        Ok(id) => Ok(redirect_to_run(id).into_response()),
        Err((status, mistake)) => {
            form.mistake = Some(mistake);
            let page = lab::render(&api, &viewer, None, &form).await?;
            Ok((status, page).into_response())
        }
    }
}

async fn start_run(api: &Api, form: &StartForm) -> Result<RunId, (StatusCode, FieldError)> {
    let request = match form.request() {
        Ok(request) => json(&request),
        Err(mistake) => return Err((StatusCode::UNPROCESSABLE_ENTITY, mistake)),
    };
    let key = idempotency_key(&form.form_id, &request);
    api.runs.submit(request, key, None).await.map_err(|error| {
        let field = field_of(&error);
        let Problem { code, detail, .. } = error.into();
        (code.status(), FieldError { field, why: detail })
    })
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
