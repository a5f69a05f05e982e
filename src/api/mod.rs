//! The REST API. Its handlers are thin: they parse, ask another room, and serialize.

mod auth;
mod description;
mod extract;
mod hosted;
mod problem;
/// The routes under `/api/v1`, and `/health` and `/metrics`.
mod v1 {
    pub mod benches;
    pub mod events;
    pub mod operations;
    pub mod reports;
    pub mod results;
    pub mod runs;
    pub mod sessions;
    pub mod suites;
}

use std::{sync::Arc, time::Instant};

use axum::{
    Router,
    extract::{DefaultBodyLimit, State},
    http::Uri,
    middleware,
};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use utoipa_axum::{router::OpenApiRouter, routes};

pub use auth::{Access, AuthSettings, Keys, Principal};
pub use extract::{Path, Query};
pub use v1::reports::ReportQuery;

use crate::{
    lab::Lab,
    model::{Problem, ProblemCode},
    net::Listen,
    runs::Runs,
    store::Store,
    suite::SuitesFolder,
    text::excerpt,
};
use v1::{benches, events, operations, reports, results, runs, sessions, suites};

pub struct Api {
    pub store: Store,
    pub lab: Arc<Lab>,
    pub runs: Arc<Runs>,
    pub suites: SuitesFolder,
    pub keys: Keys,
    pub listen: Listen,
    /// A place for each reply that waits for a run.
    pub followers: Arc<Semaphore>,
    pub started: Instant,
    /// Ends the replies that wait for a run.
    pub closing: CancellationToken,
}

pub type Shared = State<Arc<Api>>;
type Reply<T> = Result<axum::Json<T>, Problem>;

/// `pages` are served beside the API's own routes, behind the same guard.
pub fn router(api: Api, pages: Router<Arc<Api>>) -> Router {
    let api = Arc::new(api);
    let (routes, spec) = OpenApiRouter::with_openapi(description::base())
        .routes(routes!(operations::health))
        .routes(routes!(operations::status))
        .routes(routes!(operations::metrics))
        .routes(routes!(operations::back_up))
        .routes(routes!(benches::list_benches))
        .routes(routes!(benches::get_bench))
        .routes(routes!(benches::quarantine_bench))
        .routes(routes!(benches::release_bench))
        .routes(routes!(benches::list_pools))
        .routes(routes!(suites::list_suites))
        .routes(routes!(suites::get_suite))
        .routes(routes!(runs::create_run, runs::list_runs))
        .routes(routes!(runs::get_run))
        .routes(routes!(runs::cancel_run))
        .routes(routes!(runs::continue_run))
        .routes(routes!(runs::rerun))
        .routes(routes!(runs::rejudge))
        .routes(routes!(reports::get_report))
        .routes(routes!(reports::get_diff))
        .routes(routes!(reports::get_recording))
        .routes(routes!(results::get_history))
        .routes(routes!(results::list_tests))
        .routes(routes!(results::get_test))
        .routes(routes!(results::list_messages))
        .routes(routes!(events::follow_run))
        .routes(routes!(sessions::open_session))
        .split_for_parts();
    routes
        .merge(hosted::routes())
        .merge(pages)
        .merge(description::browser(spec))
        .fallback(async |uri: Uri| {
            let path = excerpt(uri.path(), 200);
            ProblemCode::NotFound.because(format!("there is no route {path}; /docs lists the routes"))
        })
        .method_not_allowed_fallback(async || {
            ProblemCode::MethodNotAllowed.because("this route takes only the methods in the Allow header")
        })
        .layer(DefaultBodyLimit::max(extract::MAX_BODY))
        .layer(middleware::from_fn_with_state(api.clone(), auth::guard))
        .with_state(api)
}
