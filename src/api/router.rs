//! Every route of the API.

use std::sync::Arc;

use axum::{Router, extract::DefaultBodyLimit, http::Uri, middleware};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{
    Api, extract,
    guard::guard,
    hosted, openapi,
    v1::{benches, events, operations, reports, results, runs, sessions, suites},
};
use crate::{
    model::{Problem, ProblemCode},
    text::excerpt,
};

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
        .fallback(no_such_route)
        .method_not_allowed_fallback(no_such_method)
        .layer(DefaultBodyLimit::max(extract::MAX_BODY))
        .layer(middleware::from_fn_with_state(api.clone(), guard))
        .with_state(api)
}

async fn no_such_route(uri: Uri) -> Problem {
    let path = excerpt(uri.path(), 200);
    ProblemCode::NotFound.because(format!("there is no route {path}; /docs lists the routes"))
}

async fn no_such_method() -> Problem {
    ProblemCode::MethodNotAllowed.because("this route takes only the methods in the Allow header")
}
