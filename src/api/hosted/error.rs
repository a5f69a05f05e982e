//! Errors in the hosted API's format, and the readers of forms, queries and bodies that return
//! them.

use axum::{
    Json,
    extract::rejection::{FormRejection, QueryRejection},
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    document::{Diagnostics, Document, Format, Violation},
    model::{Key, Problem},
};

pub type HostedReply<T> = Result<Json<T>, HostedError>;

pub enum HostedError {
    Invalid(Vec<ValidationError>),
    /// An error that is not about the request's content. A problem document has the `detail` key
    /// that clients read.
    Other(Problem),
}

#[derive(Serialize)]
pub struct ValidationError {
    loc: Vec<Key>,
    msg: String,
    r#type: &'static str,
}

impl HostedError {
    pub fn at(location: &[&str], message: impl ToString) -> Self {
        let loc = location
            .iter()
            .map(|key| Key::Name((*key).to_owned()))
            .collect();
        Self::Invalid(vec![ValidationError {
            loc,
            msg: message.to_string(),
            r#type: "value_error",
        }])
    }
}

impl IntoResponse for HostedError {
    fn into_response(self) -> Response {
        #[derive(Serialize)]
        struct ErrorBody {
            detail: Vec<ValidationError>,
        }
        match self {
            Self::Invalid(detail) => {
                (StatusCode::UNPROCESSABLE_ENTITY, Json(ErrorBody { detail })).into_response()
            }
            Self::Other(problem) => problem.into_response(),
        }
    }
}

impl<E: Into<Problem>> From<E> for HostedError {
    fn from(error: E) -> Self {
        let problem: Problem = error.into();
        match problem.status {
            400 | 422 => Self::at(&["body"], problem.detail),
            _ => Self::Other(problem),
        }
    }
}

pub fn form<T>(form: Result<axum::Form<T>, FormRejection>) -> Result<T, HostedError> {
    form.map(|form| form.0)
        .map_err(|rejection| HostedError::at(&["body"], rejection.body_text()))
}

pub fn query<T>(query: Result<axum::extract::Query<T>, QueryRejection>) -> Result<T, HostedError> {
    query
        .map(|query| query.0)
        .map_err(|rejection| HostedError::at(&["query"], rejection.body_text()))
}

/// Parses a JSON body and checks it with `rules`.
pub fn body<T: DeserializeOwned>(
    json: &str,
    rules: impl FnOnce(&T) -> Vec<Violation>,
) -> Result<T, HostedError> {
    let document =
        Document::parse(json, Format::Json).map_err(|error| HostedError::at(&["body"], error))?;
    let invalid = |keys: Vec<Key>, msg| ValidationError {
        loc: [vec![Key::Name("body".to_owned())], keys].concat(),
        msg,
        r#type: "value_error",
    };
    let value = document.read().map_err(|Diagnostics(diagnostics)| {
        let errors = diagnostics
            .into_iter()
            .map(|error| invalid(document.keys_to(&error), error.message));
        HostedError::Invalid(errors.collect())
    })?;
    let violations = rules(&value);
    if violations.is_empty() {
        return Ok(value);
    }
    let errors = violations
        .into_iter()
        .map(|violation| invalid(violation.path.keys(), violation.message));
    Err(HostedError::Invalid(errors.take(100).collect()))
}
