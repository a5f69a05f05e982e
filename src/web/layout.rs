//! The layout that all pages share, and the error page.

use axum::{
    extract::FromRequestParts,
    http::{StatusCode, request::Parts},
    response::{Html, IntoResponse, Response},
};
use maud::{DOCTYPE, Markup, html};

use crate::{model::Problem, report::markup::plain};

pub type PageResult<T = Html<String>> = Result<T, ErrorPage>;

/// Wraps `content` in the layout. `live.js` refreshes the elements that have an `id` and `data-live`.
pub fn page(user: Option<&str>, title: &str, content: Markup) -> Html<String> {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (plain(title)) " – swittest" }
                link rel="icon" href="/assets/icon.svg";
                link rel="stylesheet" href="/assets/results.css";
                link rel="stylesheet" href="/assets/dashboard.css";
                script type="module" src="/assets/live.js" {}
            }
            body {
                a.skip href="#main" { "Skip to the content" }
                header {
                    nav aria-label="Main" {
                        b { "swittest" }
                        a href="/" { "Lab" } a href="/runs" { "History" } a href="/tlv" { "TLV decoder" } a href="/docs/" { "API" }
                    }
                    @if let Some(name) = user {
                        form method="post" action="/logout" { (plain(name)) " " button { "Log out" } }
                    }
                }
                main #main {
                    p #stale .notice role="alert" hidden { "The daemon does not answer. This page shows what it last said." }
                    (content)
                }
            }
        }
    };
    Html(page.into_string())
}

/// Returns a URL made of a path and a query.
pub fn link<'a>(path: &str, query: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    format!("{path}?{}", form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish())
}

/// Wraps an extractor of the API, so that its rejection is shown as a page.
pub struct OrErrorPage<T>(pub T);

impl<T: FromRequestParts<S, Rejection = Problem>, S: Sync> FromRequestParts<S> for OrErrorPage<T> {
    type Rejection = ErrorPage;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> PageResult<Self> {
        Ok(Self(T::from_request_parts(parts, state).await?))
    }
}

/// A problem document, rendered as HTML.
pub struct ErrorPage(Problem);

impl<E: Into<Problem>> From<E> for ErrorPage {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl IntoResponse for ErrorPage {
    fn into_response(self) -> Response {
        let Problem { title, status, detail, .. } = self.0;
        let content = html! {
            h1 { (title) }
            pre { @for line in detail.lines() { (plain(line)) "\n" } }
            p { a href="/" { "Back to the lab" } }
        };
        let status = StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_REQUEST);
        (status, page(None, &title, content)).into_response()
    }
}
