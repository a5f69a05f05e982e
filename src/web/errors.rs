//! Showing errors as pages.

use axum::{
    body::to_bytes,
    extract::Request,
    http::{
        StatusCode,
        header::{ACCEPT, CONTENT_TYPE},
    },
    middleware::Next,
    response::{IntoResponse, Response},
};
use maud::html;

use super::{headers::add_security_headers, layout};
use crate::{model::Problem, report::markup::plain};

const MAX_MESSAGE: usize = 1 << 20;

/// Turns a problem document, or the text with which axum refuses a form, into a page.
pub async fn as_page(response: Response) -> Response {
    let is_page = response
        .headers()
        .get(CONTENT_TYPE)
        .is_some_and(|kind| kind.as_bytes().starts_with(b"text/html"));
    let status = response.status();
    if is_page || !(status.is_client_error() || status.is_server_error()) {
        return response;
    }
    let body = to_bytes(response.into_body(), MAX_MESSAGE)
        .await
        .unwrap_or_default();
    let detail = match serde_json::from_slice::<Problem>(&body) {
        Ok(problem) => problem.detail,
        Err(_) => String::from_utf8_lossy(&body).into_owned(),
    };
    let title = match status {
        StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED => "There is no such page",
        StatusCode::FORBIDDEN => "That is not allowed",
        _ if status.is_server_error() => "The daemon cannot do that now",
        _ => "That cannot be done",
    };
    let content = html! {
        h1 { (title) }
        pre { @for line in detail.lines() { (plain(line)) "\n" } }
        p { a href="/" { "Back to the lab" } }
    };
    (status, layout::page(None, title, content)).into_response()
}

/// Gives a browser a page for an address outside the API that is refused before it reaches a page's
/// handler.
pub async fn pages_for_browsers(request: Request, next: Next) -> Response {
    let accepted = request
        .headers()
        .get(ACCEPT)
        .and_then(|accept| accept.to_str().ok())
        .unwrap_or_default();
    let wants_page = accepted.contains("text/html") && !request.uri().path().starts_with("/api/");
    let response = next.run(request).await;
    if wants_page && response.status().is_client_error() {
        add_security_headers(as_page(response).await).await
    } else {
        response
    }
}
