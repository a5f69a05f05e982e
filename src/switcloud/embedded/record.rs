//! The data of a payment, and the writes with which a POI changes it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::refused_writes::RefusedWrites;
use crate::{
    emv::{Log, RawReport, outcome::OutcomeStatus},
    model::PaymentState,
    switcloud::Stage,
};

pub(super) struct PaymentRecord {
    pub id: Uuid,
    pub log_id: Uuid,
    pub config_id: Uuid,
    pub state: PaymentState,
    pub report: RawReport,
    pub was_fetched: bool,
    pub refused: RefusedWrites,
}

/// Text that is not empty, as Switcloud's API demands.
#[derive(Serialize, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct NonEmptyText(String);

impl TryFrom<String> for NonEmptyText {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        if text.is_empty() {
            Err("a string must have at least 1 character; use null")
        } else {
            Ok(Self(text))
        }
    }
}

/// A write to a payment. Fields that are absent or null keep their values.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct PaymentUpdate {
    state: Option<PaymentState>,
    outcome_status: Option<OutcomeStatus>,
    trd: Option<NonEmptyText>,
    authorization: Option<NonEmptyText>,
    completion: Option<NonEmptyText>,
    pin_block: Option<NonEmptyText>,
}

pub(super) type LogUpdate = BTreeMap<Log, Option<NonEmptyText>>;

impl PaymentRecord {
    pub fn update(&mut self, update: PaymentUpdate) {
        self.state = update.state.unwrap_or(self.state);
        self.report.outcome_status = update.outcome_status.or(self.report.outcome_status);
        for (field, text) in [
            (&mut self.report.trd, update.trd),
            (&mut self.report.authorization, update.authorization),
            (&mut self.report.completion, update.completion),
            (&mut self.report.pin_block, update.pin_block),
        ] {
            if let Some(NonEmptyText(text)) = text {
                *field = Some(text);
            }
        }
    }

    pub fn update_log(&mut self, update: LogUpdate) {
        for (log, NonEmptyText(text)) in update.into_iter().filter_map(|(log, text)| Some((log, text?))) {
            self.refused.logs.remove(&log);
            self.report.logs.insert(log, text);
        }
    }

    pub fn has_reached(&self, stage: Stage) -> bool {
        stage.is_reached(self.state, &self.report)
    }
}
