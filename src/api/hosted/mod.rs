//! The API of Switstack's hosted Swittest 0.13.0, as a translation onto our own suites and runs.

mod configs;
mod error;
mod parse;
mod runs;
mod suites;
mod tokens;
mod verify;

use std::sync::Arc;

use axum::{
    Router,
    extract::DefaultBodyLimit,
    routing::{get, post},
};

use super::Api;

pub fn routes() -> Router<Arc<Api>> {
    Router::new()
        .route("/auth/token", post(tokens::log_in))
        .route("/auth/refresh-token", post(tokens::refresh))
        .route("/auth/revoke-token", post(tokens::revoke))
        // The three routes above need no token, so their bodies must be small.
        .layer(DefaultBodyLimit::max(16 << 10))
        .route("/api/configs/list", get(configs::list))
        .route("/api/configs/load", get(configs::load))
        .route("/api/suites", get(suites::names))
        .route("/api/suites/{suite}", get(suites::suite))
        .route("/api/tests", post(runs::run_custom_test))
        .route(
            "/api/tests/{suite}/{test}",
            get(suites::test).post(runs::run_tests),
        )
        .route("/api/tests/{suite}/{test}/config", get(suites::config))
        .route("/api/tests/{suite}/{test}/vcard", get(suites::vcard))
        .route("/api/verify/{kind}", post(verify::verify))
        .route("/api/parse/tlv", post(parse::tlv))
        .route("/api/parse/tag", post(parse::tag))
        .route("/api/parse/list-tags", post(parse::list_tags))
        .route("/api/parse/log", post(parse::log))
}
