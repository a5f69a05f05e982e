//! Errors, in the shapes that Switcloud gives them.

use axum::{
    Json,
    extract::rejection::FormRejection,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde::Serialize;

pub enum Refusal {
    Unauthorized,
    NotFound,
    Invalid(String),
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        #[derive(Serialize)]
        struct Body<T> {
            detail: T,
        }
        #[derive(Serialize)]
        struct Cause {
            loc: [&'static str; 1],
            msg: String,
            r#type: &'static str,
        }
        match self {
            Self::Unauthorized => {
                let detail = "unknown credentials or token; they are good only for the run that sent them";
                (StatusCode::UNAUTHORIZED, Json(Body { detail })).into_response()
            }
            Self::NotFound => {
                (StatusCode::NOT_FOUND, Json(Body { detail: "not found in swittest's embedded Switcloud" }))
                    .into_response()
            }
            Self::Invalid(msg) => {
                let detail = [Cause { loc: ["body"], msg, r#type: "value_error" }];
                (StatusCode::UNPROCESSABLE_ENTITY, Json(Body { detail })).into_response()
            }
        }
    }
}

impl From<FormRejection> for Refusal {
    fn from(rejection: FormRejection) -> Self {
        Self::Invalid(rejection.body_text())
    }
}
