//! The part of Switcloud's API that a POI needs: tokens, its payment and log, and its
//! configuration.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use axum::{
    Json, Router,
    body::Bytes,
    extract::{DefaultBodyLimit, FromRequest, Path, Query, Request},
    http::StatusCode,
    middleware,
    middleware::Next,
    response::{IntoResponse, Response},
    routing::{get, post},
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::value::RawValue;
use tokio::{sync::watch, time::timeout};
use uuid::Uuid;

use super::{
    Embedded,
    catalog::Expansion,
    error::RequestFailure,
    record::PaymentRecord,
    tokens::{AuthenticatedAccount, log_in, refresh, revoke},
};
use crate::{
    emv::{Hex, Log, mask_device_text, outcome::OutcomeStatus},
    model::{PaymentState, PoiId},
    net::{BODY_WAIT, Throttle},
    text::excerpt,
};

const MAX_BODY: usize = 4 << 20;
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
    let (method, uri) = (request.method().clone(), request.uri().clone());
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

impl AuthenticatedAccount {
    /// Finds a payment by its own ID or by its log's ID. `id_of` selects which of the two `id` must
    /// be.
    fn record(
        &self,
        id: Uuid,
        id_of: fn(&PaymentRecord) -> Uuid,
    ) -> Result<watch::Sender<PaymentRecord>, RequestFailure> {
        let record = self.0.payments.lock().get(&id).cloned();
        record
            .filter(|record| id_of(&record.borrow()) == id)
            .ok_or(RequestFailure::NotFound)
    }

    fn payment_response(&self, record: &PaymentRecord) -> Response {
        #[derive(Serialize)]
        struct PaymentBody<'a> {
            id: Uuid,
            organization_id: Uuid,
            poi_id: &'a PoiId,
            poi_config_id: Uuid,
            log_data_set_id: Uuid,
            state: PaymentState,
            outcome_status: OutcomeStatus,
            trd: &'a Option<String>,
            authorization: &'a Option<String>,
            completion: &'a Option<String>,
            pin_block: &'a Option<String>,
            #[serde(skip_serializing_if = "Option::is_none")]
            authorization_response: Option<&'a Hex>,
        }
        Json(PaymentBody {
            id: record.id,
            organization_id: self.0.organization_id,
            poi_id: &self.0.poi_id,
            poi_config_id: record.config_id,
            log_data_set_id: record.log_id,
            state: record.state,
            outcome_status: record
                .report
                .outcome_status
                .unwrap_or(OutcomeStatus::Undefined),
            trd: &record.report.trd,
            authorization: &record.report.authorization,
            completion: &record.report.completion,
            pin_block: &record.report.pin_block,
            authorization_response: record
                .online_request
                .as_ref()
                .and_then(|latest| latest.answer.as_ref()),
        })
        .into_response()
    }

    fn log_response(&self, record: &PaymentRecord) -> Response {
        #[derive(Serialize)]
        struct LogBody<'a> {
            id: Uuid,
            organization_id: Uuid,
            #[serde(flatten)]
            logs: BTreeMap<Log, Option<&'a String>>,
        }
        let logs = Log::ALL
            .iter()
            .map(|log| (*log, record.report.logs.get(log)))
            .collect();
        Json(LogBody {
            id: record.log_id,
            organization_id: self.0.organization_id,
            logs,
        })
        .into_response()
    }
}

/// The body of a write, with either the parsed update or the reason and the response for refusing
/// it.
struct WriteRequest<T> {
    body: Bytes,
    update: Result<T, (String, Response)>,
}

impl<T: DeserializeOwned> WriteRequest<T> {
    async fn read(request: Request) -> Self {
        let refused = |why: String, response| Self {
            body: Bytes::new(),
            update: Err((why, response)),
        };
        match timeout(BODY_WAIT, Bytes::from_request(request, &())).await {
            Ok(Ok(body)) => {
                let update = serde_path_to_error::deserialize(
                    &mut serde_json::Deserializer::from_slice(&body),
                );
                let update = update.map_err(|error| {
                    let why = excerpt(&mask_device_text(&error.to_string()), 300).into_owned();
                    (why.clone(), RequestFailure::Invalid(why).into_response())
                });
                Self { body, update }
            }
            Ok(Err(cause)) if cause.status() == StatusCode::PAYLOAD_TOO_LARGE => refused(
                format!("the body is larger than {} MiB", MAX_BODY >> 20),
                cause.into_response(),
            ),
            Ok(Err(cause)) => refused("the body broke off".to_owned(), cause.into_response()),
            Err(_) => refused(
                "the body took too long".to_owned(),
                StatusCode::REQUEST_TIMEOUT.into_response(),
            ),
        }
    }
}

async fn read_payment(
    caller: AuthenticatedAccount,
    Path(id): Path<Uuid>,
) -> Result<Response, RequestFailure> {
    let record = caller.record(id, |record| record.id)?;
    // Nothing waits for this flag, so the closure returns `false` to notify no one.
    record.send_if_modified(|record| {
        record.was_fetched = true;
        false
    });
    Ok(caller.payment_response(&record.borrow()))
}

async fn write_payment(
    caller: AuthenticatedAccount,
    Path(id): Path<Uuid>,
    request: Request,
) -> Result<Response, RequestFailure> {
    let record = caller.record(id, |record| record.id)?;
    let WriteRequest { body, update } = WriteRequest::read(request).await;
    Ok(match update {
        Ok(update) => {
            record.send_modify(|record| {
                record.refused.payment_accepted(&body);
                record.update(update);
            });
            caller.payment_response(&record.borrow())
        }
        Err((why, response)) => {
            record.send_modify(|record| record.refused.payment_refused(why, &body, &record.report));
            response
        }
    })
}

async fn read_log(
    caller: AuthenticatedAccount,
    Path(id): Path<Uuid>,
) -> Result<Response, RequestFailure> {
    Ok(caller.log_response(&caller.record(id, |record| record.log_id)?.borrow()))
}

async fn write_log(
    caller: AuthenticatedAccount,
    Path(id): Path<Uuid>,
    request: Request,
) -> Result<Response, RequestFailure> {
    let record = caller.record(id, |record| record.log_id)?;
    let WriteRequest { body, update } = WriteRequest::read(request).await;
    Ok(match update {
        Ok(update) => {
            record.send_modify(|record| record.update_log(update));
            caller.log_response(&record.borrow())
        }
        Err((why, response)) => {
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
    account
        .catalogs
        .lock()
        .iter()
        .find_map(|catalog| catalog.get(&kind, id, depth))
        .map(Json)
        .ok_or(RequestFailure::NotFound)
}
