//! Errors in the hosted API's form, and reading bodies with them.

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

pub enum Refusal {
    Invalid(Vec<Invalid>),
    /// Not about the request's content. A problem document has the `detail` that clients look for.
    Other(Problem),
}

#[derive(Serialize)]
pub struct Invalid {
    loc: Vec<Key>,
    msg: String,
    r#type: &'static str,
}

impl Refusal {
    pub fn at(place: &[&str], message: impl ToString) -> Self {
        let loc = place.iter().map(|key| Key::Name((*key).to_owned())).collect();
        Self::Invalid(vec![Invalid { loc, msg: message.to_string(), r#type: "value_error" }])
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        #[derive(Serialize)]
        struct Body {
            detail: Vec<Invalid>,
        }
        match self {
            Self::Invalid(detail) => {
                (StatusCode::UNPROCESSABLE_ENTITY, Json(Body { detail })).into_response()
            }
            Self::Other(problem) => problem.into_response(),
        }
    }
}

impl<E: Into<Problem>> From<E> for Refusal {
    fn from(error: E) -> Self {
        match error.into() {
            Problem { status: 400 | 422, detail, .. } => Self::at(&["body"], detail),
            other => Self::Other(other),
        }
    }
}

pub fn form<T>(form: Result<axum::Form<T>, FormRejection>) -> Result<T, Refusal> {
    form.map(|form| form.0).map_err(|rejection| Refusal::at(&["body"], rejection.body_text()))
}

pub fn query<T>(query: Result<axum::extract::Query<T>, QueryRejection>) -> Result<T, Refusal> {
    query.map(|query| query.0).map_err(|rejection| Refusal::at(&["query"], rejection.body_text()))
}

/// Reads a JSON body, and holds it against `rules`.
pub fn body<T: DeserializeOwned>(json: &str, rules: impl FnOnce(&T) -> Vec<Violation>) -> Result<T, Refusal> {
    let document = Document::parse(json, Format::Json).map_err(|fault| Refusal::at(&["body"], fault))?;
    let invalid = |keys: Vec<Key>, msg| Invalid {
        loc: [vec![Key::Name("body".to_owned())], keys].concat(),
        msg,
        r#type: "value_error",
    };
    let value = document.read().map_err(|Diagnostics(faults)| {
        Refusal::Invalid(
            faults.into_iter().map(|fault| invalid(document.keys_to(&fault), fault.message)).collect(),
        )
    })?;
    match rules(&value) {
        violations if violations.is_empty() => Ok(value),
        violations => Err(Refusal::Invalid(
            violations
                .into_iter()
                .take(100)
                .map(|violation| invalid(violation.path.keys(), violation.message))
                .collect(),
        )),
    }
}
