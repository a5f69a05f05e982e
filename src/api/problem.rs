//! How an error becomes a problem document.

use std::fmt::Display;

use axum::{
    Json,
    http::{
        HeaderValue, StatusCode,
        header::{CONTENT_TYPE, WWW_AUTHENTICATE},
    },
    response::{IntoResponse, Response},
};
use tokio::task::JoinError;

use crate::{
    model::{Problem, ProblemCode},
    runs::{PlanError, SubmitError},
    store::{OriginError, StoreError},
    suite::SuiteError,
};

pub const MEDIA_TYPE: &str = "application/problem+json";

pub type JsonReply<T> = Result<Json<T>, Problem>;

impl ProblemCode {
    pub fn status(self) -> StatusCode {
        match self {
            Self::BadRequest => StatusCode::BAD_REQUEST,
            Self::Unauthorized => StatusCode::UNAUTHORIZED,
            Self::Forbidden => StatusCode::FORBIDDEN,
            Self::NotFound => StatusCode::NOT_FOUND,
            Self::MethodNotAllowed => StatusCode::METHOD_NOT_ALLOWED,
            Self::Conflict | Self::NothingToRun => StatusCode::CONFLICT,
            Self::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::TooMany => StatusCode::TOO_MANY_REQUESTS,
            Self::InvalidRequest
            | Self::UnknownPool
            | Self::UnknownSuite
            | Self::InvalidSuite
            | Self::InvalidSelection => StatusCode::UNPROCESSABLE_ENTITY,
            Self::StoreUnavailable | Self::Stopping => StatusCode::SERVICE_UNAVAILABLE,
            Self::Damaged | Self::Internal => StatusCode::INTERNAL_SERVER_ERROR,
        }
    }

    pub fn because(self, detail: impl Display) -> Problem {
        let status = self.status();
        Problem {
            r#type: "about:blank".to_owned(),
            title: status.canonical_reason().unwrap_or_default().to_owned(),
            status: status.as_u16(),
            code: self,
            detail: detail.to_string(),
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let headers = [(CONTENT_TYPE, MEDIA_TYPE)];
        let mut response = (self.code.status(), headers, Json(&self)).into_response();
        match self.code {
            ProblemCode::Unauthorized => {
                response
                    .headers_mut()
                    .insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
            }
            ProblemCode::Internal => tracing::error!(cause = self.detail, "a request failed"),
            _ => {}
        }
        response
    }
}

impl From<StoreError> for Problem {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Deleted(_) | StoreError::RunOrigin(OriginError::Deleted(_)) => {
                ProblemCode::NotFound.because(error)
            }
            StoreError::Damaged(_) | StoreError::DamagedTest(_) => {
                ProblemCode::Damaged.because(error)
            }
            StoreError::RunOrigin(_) => ProblemCode::Conflict.because(error),
            _ => ProblemCode::StoreUnavailable.because(error),
        }
    }
}

impl From<JoinError> for Problem {
    fn from(error: JoinError) -> Self {
        ProblemCode::Internal.because(error)
    }
}

impl From<SubmitError> for Problem {
    fn from(error: SubmitError) -> Self {
        let code = match error {
            SubmitError::Store(error) => return error.into(),
            SubmitError::Plan(PlanError::NotJson(_)) => ProblemCode::BadRequest,
            SubmitError::Plan(PlanError::Invalid(_) | PlanError::Unsuitable(_)) => {
                ProblemCode::InvalidRequest
            }
            SubmitError::Plan(PlanError::Pool(_)) => ProblemCode::UnknownPool,
            SubmitError::NothingToRun(_) => ProblemCode::NothingToRun,
            SubmitError::Conflict(_) => ProblemCode::Conflict,
            SubmitError::Plan(PlanError::Suite(SuiteError::Unknown(..))) => {
                ProblemCode::UnknownSuite
            }
            SubmitError::Plan(PlanError::Suite(SuiteError::Broken(_))) => ProblemCode::InvalidSuite,
            SubmitError::Plan(PlanError::Selection(_)) => ProblemCode::InvalidSelection,
            SubmitError::Plan(PlanError::KeepCardData) => ProblemCode::Forbidden,
            SubmitError::GivenUp => ProblemCode::StoreUnavailable,
            SubmitError::Stopping => ProblemCode::Stopping,
            SubmitError::Full(_) => ProblemCode::TooMany,
            SubmitError::Panic(_) => ProblemCode::Internal,
        };
        code.because(error)
    }
}
