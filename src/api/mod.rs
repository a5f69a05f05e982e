//! The REST API. A handler only parses the request, calls another module and serializes the result.

mod auth;
mod extract;
mod hosted;
mod openapi;
mod problem;
mod reporting;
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

pub use auth::{Access, AuthSettings, Authenticator, Principal};
pub use extract::{ApiPath, ApiQuery};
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
    pub auth: Authenticator,
    pub listen: Listen,
    /// Each request that waits for a run holds one of these permits.
    pub followers: Arc<Semaphore>,
    pub started: Instant,
    /// Cancelled when the daemon stops, which ends the requests that wait for a run.
    pub closing: CancellationToken,
}

pub type ApiState = State<Arc<Api>>;
type JsonReply<T> = Result<axum::Json<T>, Problem>;

/// Builds the API's router. The dashboard's `pages` are served beside it, behind the same guard.
pub fn router(api: Api, pages: Router<Arc<Api>>) -> Router {
    let api = Arc::new(api);
    let (routes, spec) = OpenApiRouter::with_openapi(openapi::base())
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
        .routes(routes!(suites::list_cards))
        .routes(routes!(runs::create_run, runs::list_runs))
        .routes(routes!(runs::get_run))
        .routes(routes!(runs::cancel_run))
        .routes(routes!(runs::continue_run))
        .routes(routes!(runs::rerun))
        .routes(routes!(runs::resume))
        .routes(routes!(runs::rejudge))
        .routes(routes!(reports::export))
        .routes(routes!(reports::list_waivers))
        .routes(routes!(reports::draft_waivers))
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
        .merge(openapi::swagger_ui(spec))
        .fallback(async |uri: Uri| {
            let path = excerpt(uri.path(), 200);
            ProblemCode::NotFound
                .because(format!("there is no route {path}; /docs lists the routes"))
        })
        .method_not_allowed_fallback(async || {
            ProblemCode::MethodNotAllowed
                .because("this route takes only the methods in the Allow header")
        })
        .layer(DefaultBodyLimit::max(extract::MAX_BODY))
        .layer(middleware::from_fn_with_state(api.clone(), auth::guard))
        .with_state(api)
}
