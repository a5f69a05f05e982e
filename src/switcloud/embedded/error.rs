//! Error responses, in the same JSON format as a real Switcloud's.

use axum::{
    Json,
    extract::rejection::FormRejection,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde::Serialize;

pub enum RequestFailure {
    Unauthorized,
    NotFound,
    Invalid(String),
}

#[derive(Serialize)]
struct DetailBody<T> {
    detail: T,
}

#[derive(Serialize)]
struct ValidationDetail {
    loc: [&'static str; 1],
    msg: String,
    r#type: &'static str,
}

impl IntoResponse for RequestFailure {
    fn into_response(self) -> Response {
        match self {
            Self::Unauthorized => error_response(
                StatusCode::UNAUTHORIZED,
                "unknown credentials or token; they are good only for the run that sent them",
            ),
            Self::NotFound => error_response(
                StatusCode::NOT_FOUND,
                "not found in swittest's embedded Switcloud",
            ),
            Self::Invalid(msg) => {
                let detail = ValidationDetail {
                    loc: ["body"],
                    msg,
                    r#type: "value_error",
                };
                error_response(StatusCode::UNPROCESSABLE_ENTITY, [detail])
            }
        }
    }
}

fn error_response(status: StatusCode, detail: impl Serialize) -> Response {
    (status, Json(DetailBody { detail })).into_response()
}

impl From<FormRejection> for RequestFailure {
    fn from(rejection: FormRejection) -> Self {
        Self::Invalid(rejection.body_text())
    }
}
