//! A payment and its logs, as Switcloud's API serves them.

use std::collections::BTreeMap;

use axum::{
    Json,
    response::{IntoResponse, Response},
};
use serde::Serialize;
use uuid::Uuid;

use super::{account_state::AccountState, record::PaymentRecord};
use crate::{
    emv::{Hex, Log, outcome::OutcomeStatus},
    model::{PaymentState, PoiId},
};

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

#[derive(Serialize)]
struct LogBody<'a> {
    id: Uuid,
    organization_id: Uuid,
    #[serde(flatten)]
    logs: BTreeMap<Log, Option<&'a String>>,
}

pub(super) fn payment_response(account: &AccountState, record: &PaymentRecord) -> Response {
    let report = &record.report;
    let online_request = record.online_request.as_ref();
    let body = PaymentBody {
        id: record.id,
        organization_id: account.organization_id,
        poi_id: &account.poi_id,
        poi_config_id: record.config_id,
        log_data_set_id: record.log_id,
        state: record.state,
        outcome_status: report.outcome_status.unwrap_or(OutcomeStatus::Undefined),
        trd: &report.trd,
        authorization: &report.authorization,
        completion: &report.completion,
        pin_block: &report.pin_block,
        authorization_response: online_request.and_then(|request| request.answer.as_ref()),
    };
    Json(body).into_response()
}

pub(super) fn log_response(account: &AccountState, record: &PaymentRecord) -> Response {
    let mut logs = BTreeMap::new();
    for log in Log::ALL {
        logs.insert(*log, record.report.logs.get(log));
    }
    let body = LogBody {
        id: record.log_id,
        organization_id: account.organization_id,
        logs,
    };
    Json(body).into_response()
}
