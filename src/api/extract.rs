//! Extractors for the parts of a request. Unlike axum's own, they reject with a problem document.

use std::sync::Arc;

use axum::{
    extract::{self, FromRequest, FromRequestParts, Request},
    http::{StatusCode, header::CONTENT_LENGTH, request::Parts},
};
use serde::{Deserialize, de::DeserializeOwned};
use tokio::time::timeout;
use utoipa::{IntoParams, ToSchema};

use super::Api;
use crate::{
    model::{MAX_PAGE, Problem, ProblemCode, Run, RunName},
    net::BODY_WAIT,
};

pub const MAX_BODY: usize = 16 << 20;

/// The parameters of a path. One that does not parse cannot name anything, so the reply is 404.
pub struct ApiPath<T>(pub T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for ApiPath<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        match extract::Path::from_request_parts(parts, state).await {
            Ok(extract::Path(value)) => Ok(Self(value)),
            Err(rejection) => Err(ProblemCode::NotFound.because(rejection.body_text())),
        }
    }
}

pub struct ApiQuery<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for ApiQuery<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        match extract::Query::try_from_uri(&parts.uri) {
            Ok(extract::Query(value)) => Ok(Self(value)),
            Err(rejection) => Err(ProblemCode::InvalidRequest.because(rejection.body_text())),
        }
    }
}

/// A request's body as text, whatever its `Content-Type`.
pub struct TextBody(pub String);

impl<S: Send + Sync> FromRequest<S> for TextBody {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self, Problem> {
        let too_large = || {
            ProblemCode::TooLarge.because(format!("a request has at most {} MiB", MAX_BODY >> 20))
        };
        let length = request
            .headers()
            .get(CONTENT_LENGTH)
            .and_then(|length| length.to_str().ok()?.parse().ok());
        if length.is_some_and(|length: usize| length > MAX_BODY) {
            return Err(too_large());
        }
        let Ok(body) = timeout(BODY_WAIT, String::from_request(request, state)).await else {
            let message = format!("the body did not arrive within {BODY_WAIT:?}");
            return Err(ProblemCode::BadRequest.because(message));
        };
        match body {
            Ok(text) => Ok(Self(text)),
            Err(rejection) if rejection.status() == StatusCode::PAYLOAD_TOO_LARGE => {
                Err(too_large())
            }
            Err(rejection) => Err(ProblemCode::BadRequest.because(rejection.body_text())),
        }
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct RunPath {
    id: RunName,
}

/// Loads the run that the path names.
impl FromRequestParts<Arc<Api>> for Run {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, api: &Arc<Api>) -> Result<Self, Problem> {
        let ApiPath(RunPath { id }) = ApiPath::from_request_parts(parts, api).await?;
        api.run_named(&id).await
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct TestPath {
    /// From 0.
    pub index: u32,
}

/// How many items a page has at most: 1 to 1000, and 100 if not given.
#[derive(Debug, Clone, Copy, Deserialize, ToSchema)]
#[serde(try_from = "usize")]
pub struct Limit(pub usize);

impl Default for Limit {
    fn default() -> Self {
        Self(100)
    }
}

impl TryFrom<usize> for Limit {
    type Error = String;

    fn try_from(limit: usize) -> Result<Self, String> {
        if (1..=MAX_PAGE).contains(&limit) {
            Ok(Self(limit))
        } else {
            Err(format!("must be 1 to {MAX_PAGE}"))
        }
    }
}

/// Which page of a list.
#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Paging<C: ToSchema> {
    /// The `next` of the page before.
    #[param(value_type = Option<String>)]
    pub after: Option<C>,
    #[serde(default)]
    #[param(inline)]
    pub limit: Limit,
}
