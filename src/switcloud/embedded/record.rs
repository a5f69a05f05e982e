//! The data of a payment, and the writes with which a POI changes it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::refused_writes::RefusedWrites;
use crate::{
    emv::{Hex, Log, RawReport, Tag, apdu::CryptogramType, outcome::OutcomeStatus, tlv},
    issuer::{Authorization, Issuer},
    model::PaymentState,
    switcloud::{Stage, progress::needs_issuer},
};

pub(super) struct PaymentRecord {
    pub id: Uuid,
    pub log_id: Uuid,
    pub config_id: Uuid,
    pub state: PaymentState,
    pub report: RawReport,
    pub was_fetched: bool,
    pub refused: RefusedWrites,
    pub issuer: Option<Issuer>,
    /// The latest request to the issuer, or the first that it refused for good.
    pub online_request: Option<Authorization>,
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
        let ends_payment = self.state == PaymentState::Completed
            || update.completion.is_some()
            || update.outcome_status.is_some_and(OutcomeStatus::is_final);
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
        if self
            .online_request
            .as_ref()
            .is_some_and(Authorization::is_refused_for_good)
        {
            return;
        }
        if let Some(mut request) = self.ask_issuer() {
            request.is_awaited = match &self.online_request {
                Some(earlier) if request.repeats(earlier) => earlier.is_awaited,
                _ => !ends_payment,
            };
            self.online_request = Some(request);
        }
    }

    /// Returns `None` unless the authorization is a request to the issuer. One with a TC or an AAC
    /// is not, even if it replaces a request.
    fn ask_issuer(&self) -> Option<Authorization> {
        let issuer = self.issuer.as_ref()?;
        let report = tlv::read(
            &self
                .report
                .authorization
                .as_ref()?
                .parse::<Hex>()
                .unwrap_or_default(),
        );
        let is_request = match report
            .find(Tag::CRYPTOGRAM_INFORMATION)
            .and_then(|element| element.value.first())
        {
            Some(information) => CryptogramType::of(*information) == Some(CryptogramType::Arqc),
            None => self.state == PaymentState::Requested || needs_issuer(&self.report),
        };
        is_request.then(|| issuer.authorize(&report))
    }

    pub fn update_log(&mut self, update: LogUpdate) {
        for (log, NonEmptyText(text)) in update
            .into_iter()
            .filter_map(|(log, text)| Some((log, text?)))
        {
            self.refused.logs.remove(&log);
            self.report.logs.insert(log, text);
        }
    }

    pub fn has_reached(&self, stage: Stage) -> bool {
        stage.is_reached(self.state, &self.report)
    }
}
