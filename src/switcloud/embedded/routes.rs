//! The part of Switcloud's API that a POI needs: tokens, its payment and log, and its
//! configuration.

use std::{sync::Arc, time::Duration};

use axum::{
    Json, Router,
    extract::{DefaultBodyLimit, Path, Query, Request},
    http::StatusCode,
    middleware,
    middleware::Next,
    response::{IntoResponse, Response},
    routing::{get, post},
};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::{sync::watch, time::timeout};
use uuid::Uuid;

use super::{
    account_state::AccountState,
    backend::Embedded,
    catalog::Expansion,
    error::RequestFailure,
    poi_write::{MAX_BODY, PoiWrite, WriteRefusal},
    record::PaymentRecord,
    responses::{log_response, payment_response},
    tokens::{AuthenticatedAccount, log_in, refresh, revoke},
};
use crate::{
    emv::mask_device_text,
    net::{BODY_WAIT, Throttle},
    text::excerpt,
};

/// Login forms need no authentication, so their limit is much lower.
const MAX_FORM: usize = 16 << 10;

static REFUSALS: Throttle = Throttle::new();

pub fn router(switcloud: Arc<Embedded>) -> Router {
    Router::new()
        .route("/auth/token", post(log_in))
        .route("/api/oauth/token", post(log_in))
        .route("/auth/refresh-token", post(refresh))
        .route("/auth/revoke-token", post(revoke))
        .layer(DefaultBodyLimit::max(MAX_FORM))
        .route(
            "/api/payment/payments/{id}",
            get(read_payment).put(write_payment).patch(write_payment),
        )
        .route(
            "/api/payment/logs/{id}",
            get(read_log).put(write_log).patch(write_log),
        )
        .route("/api/config/{kind}/{id}", get(read_config))
        .fallback(async || RequestFailure::NotFound)
        .layer(DefaultBodyLimit::max(MAX_BODY))
        .layer(middleware::from_fn(log_refusals))
        .with_state(switcloud)
}

/// Logs each failed request, so that a user can see what a terminal asked for.
async fn log_refusals(request: Request, next: Next) -> Response {
    let method = request.method().clone();
    let uri = request.uri().clone();
    // Routes wait only for the request body. The extra second lets a write time out first and
    // record why.
    let response = timeout(BODY_WAIT + Duration::from_secs(1), next.run(request))
        .await
        .unwrap_or_else(|_| StatusCode::REQUEST_TIMEOUT.into_response());
    if !response.status().is_success() && REFUSALS.allows() {
        let path = mask_device_text(&excerpt(uri.path(), 200));
        let status = response.status().as_u16();
        tracing::warn!(%method, path, status, "the embedded Switcloud did not serve a request");
    }
    response
}

/// Finds a payment by its own ID or by its log's ID. `id_of` selects which of the two `id` must be.
fn find_record(
    account: &AccountState,
    id: Uuid,
    id_of: fn(&PaymentRecord) -> Uuid,
) -> Result<watch::Sender<PaymentRecord>, RequestFailure> {
    let Some(record) = account.payments.lock().get(&id).cloned() else {
        return Err(RequestFailure::NotFound);
    };
    if id_of(&record.borrow()) != id {
        return Err(RequestFailure::NotFound);
    }
    Ok(record)
}

async fn read_payment(
    AuthenticatedAccount(account): AuthenticatedAccount,
    Path(id): Path<Uuid>,
) -> Result<Response, RequestFailure> {
    let record = find_record(&account, id, |record| record.id)?;
    // Nothing waits for this flag, so the closure returns `false` to notify no one.
    record.send_if_modified(|record| {
        record.was_fetched = true;
        false
    });
    Ok(payment_response(&account, &record.borrow()))
}

async fn write_payment(
    AuthenticatedAccount(account): AuthenticatedAccount,
    Path(id): Path<Uuid>,
    request: Request,
) -> Result<Response, RequestFailure> {
    let record = find_record(&account, id, |record| record.id)?;
    let PoiWrite { body, update } = PoiWrite::read(request).await;
    Ok(match update {
        Ok(update) => {
            record.send_modify(|record| {
                record.refused.payment_accepted(&body);
                record.update(update);
            });
            payment_response(&account, &record.borrow())
        }
        Err(WriteRefusal { why, response }) => {
            record.send_modify(|record| record.refused.payment_refused(why, &body, &record.report));
            response
        }
    })
}

async fn read_log(
    AuthenticatedAccount(account): AuthenticatedAccount,
    Path(id): Path<Uuid>,
) -> Result<Response, RequestFailure> {
    let record = find_record(&account, id, |record| record.log_id)?;
    Ok(log_response(&account, &record.borrow()))
}

async fn write_log(
    AuthenticatedAccount(account): AuthenticatedAccount,
    Path(id): Path<Uuid>,
    request: Request,
) -> Result<Response, RequestFailure> {
    let record = find_record(&account, id, |record| record.log_id)?;
    let PoiWrite { body, update } = PoiWrite::read(request).await;
    Ok(match update {
        Ok(update) => {
            record.send_modify(|record| record.update_log(update));
            log_response(&account, &record.borrow())
        }
        Err(WriteRefusal { why, response }) => {
            record.send_modify(|record| record.refused.logs_refused(why, &body));
            response
        }
    })
}

#[derive(Deserialize)]
struct ConfigQuery {
    with_related: Option<String>,
}

async fn read_config(
    AuthenticatedAccount(account): AuthenticatedAccount,
    Path((kind, id)): Path<(String, Uuid)>,
    Query(query): Query<ConfigQuery>,
) -> Result<Json<Box<RawValue>>, RequestFailure> {
    let depth = match query.with_related {
        Some(flag) if flag.eq_ignore_ascii_case("true") || flag == "1" => Expansion::WithRelated,
        _ => Expansion::WithoutRelated,
    };
    let catalogs = account.catalogs.lock();
    for catalog in catalogs.iter() {
        if let Some(object) = catalog.get(&kind, id, depth) {
            return Ok(Json(object));
        }
    }
    Err(RequestFailure::NotFound)
}
