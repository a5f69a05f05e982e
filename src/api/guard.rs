//! The check that every request passes before it reaches its handler.

use axum::{
    extract::{Request, State},
    http::header::AUTHORIZATION,
    middleware::Next,
    response::Response,
};

use super::{
    ApiState,
    auth::{Access, Authenticator},
};
use crate::{
    model::{Problem, ProblemCode},
    net, secret,
};

/// Refuses a request that comes from another site, or that lacks the token or the role that it
/// needs. It gives the caller's [`Access`] to the API's handlers.
pub async fn guard(
    State(api): ApiState,
    mut request: Request,
    next: Next,
) -> Result<Response, Problem> {
    let access = access_of(&api.auth, &request)?;
    request.extensions_mut().insert(access);
    Ok(next.run(request).await)
}

fn access_of(auth: &Authenticator, request: &Request) -> Result<Access, Problem> {
    let headers = request.headers();
    if net::is_from_another_site(headers) {
        return Err(ProblemCode::Forbidden.because("a page of another site may not call this API"));
    }
    if auth.is_open() {
        if !net::names_this_machine(headers) {
            return Err(ProblemCode::Forbidden
                .because("without auth.tokens, the API answers only to localhost or its address"));
        }
        return Ok(Access::Full);
    }
    let path = request.uri().path();
    let needs_token = path.starts_with("/api") || path == "/metrics";
    if !needs_token {
        return Ok(Access::Read);
    }
    let Some(token) = secret::bearer(headers.get(AUTHORIZATION)) else {
        return Err(ProblemCode::Unauthorized
            .because("this daemon needs a token; send `Authorization: Bearer TOKEN`"));
    };
    let caller = auth
        .check_token(token)
        .or_else(|| auth.access_tokens.holder(token));
    let Some(caller) = caller else {
        return Err(
            ProblemCode::Unauthorized.because("this token is not in auth.tokens, or has expired")
        );
    };
    let only_reads = request.method().is_safe() && !path.starts_with("/api/v1/sessions");
    if caller.access == Access::Read && !only_reads {
        return Err(ProblemCode::Forbidden.because(format!("`{}` may only read", caller.name)));
    }
    Ok(caller.access)
}
