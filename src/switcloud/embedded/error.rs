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

impl IntoResponse for RequestFailure {
    fn into_response(self) -> Response {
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
        match self {
            Self::Unauthorized => {
                let detail =
                    "unknown credentials or token; they are good only for the run that sent them";
                (StatusCode::UNAUTHORIZED, Json(DetailBody { detail })).into_response()
            }
            Self::NotFound => (
                StatusCode::NOT_FOUND,
                Json(DetailBody {
                    detail: "not found in swittest's embedded Switcloud",
                }),
            )
                .into_response(),
            Self::Invalid(msg) => {
                let detail = [ValidationDetail {
                    loc: ["body"],
                    msg,
                    r#type: "value_error",
                }];
                (
                    StatusCode::UNPROCESSABLE_ENTITY,
                    Json(DetailBody { detail }),
                )
                    .into_response()
            }
        }
    }
}

impl From<FormRejection> for RequestFailure {
    fn from(rejection: FormRejection) -> Self {
        Self::Invalid(rejection.body_text())
    }
}
