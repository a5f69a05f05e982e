//! The data of a payment, and the writes with which a POI changes it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::refused_writes::RefusedWrites;
use crate::{
    emv::{
        Hex, Log, RawReport, Tag,
        apdu::CryptogramType,
        outcome::{APPROVED, DECLINED, OutcomeStatus, STATUS},
        tlv,
    },
    issuer::{Authorization, Issuer},
    model::PaymentState,
    switcloud::progress::{Stage, needs_issuer},
};

/// A cardholder has three tries, so this is enough for any real payment.
const MAX_EARLIER_PIN_BLOCKS: usize = 8;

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
        let ends_payment = update.completion.is_some()
            || update.outcome_status.is_some_and(OutcomeStatus::is_final);
        let earlier_decisions = self.decisions();
        self.write_fields(update);
        for (earlier, now) in earlier_decisions.iter().zip(self.decisions()) {
            if let Some(earlier) = earlier
                && Some(earlier) != now.as_ref()
            {
                let change = format!("the terminal wrote {earlier}, and then changed it");
                self.report.changed_decision.get_or_insert(change);
            }
        }
        let has_decided = earlier_decisions.iter().any(Option::is_some);
        let has_ended = ends_payment || has_decided || self.state == PaymentState::Completed;
        self.consult_issuer(has_ended);
    }

    fn write_fields(&mut self, update: PaymentUpdate) {
        let report = &mut self.report;
        self.state = update.state.unwrap_or(self.state);
        // A POI that writes its whole copy of the payment may still have UNDEFINED in it.
        if let Some(status) = update.outcome_status
            && (status != OutcomeStatus::Undefined || report.outcome_status.is_none())
        {
            report.outcome_status = Some(status);
        }
        if let Some(NonEmptyText(new)) = &update.pin_block
            && report.earlier_pin_blocks.len() < MAX_EARLIER_PIN_BLOCKS
            && let Some(replaced) = report.pin_block.take_if(|old| old != new)
        {
            report.earlier_pin_blocks.push(replaced);
        }
        for (field, text) in [
            (&mut report.trd, update.trd),
            (&mut report.authorization, update.authorization),
            (&mut report.completion, update.completion),
            (&mut report.pin_block, update.pin_block),
        ] {
            if let Some(NonEmptyText(text)) = text {
                *field = Some(text);
            }
        }
    }

    /// Describes the approval or the decline in `outcome_status`, and that in the kernel's last
    /// outcome.
    fn decisions(&self) -> [Option<String>; 2] {
        [self.stated_decision(), self.kernel_decision()]
    }

    fn stated_decision(&self) -> Option<String> {
        let status = self.report.outcome_status?;
        status
            .is_decision()
            .then(|| format!("the outcome_status {status}"))
    }

    fn kernel_decision(&self) -> Option<String> {
        let outcomes = self.report.outcomes();
        let status = STATUS.read(outcomes.last()?)?;
        let is_decision = status == APPROVED || status == DECLINED;
        is_decision.then(|| format!("the outcome {status}"))
    }

    fn consult_issuer(&mut self, has_ended: bool) {
        if let Some(earlier) = &self.online_request
            && earlier.is_refused_for_good()
        {
            return;
        }
        if let Some(mut request) = self.ask_issuer() {
            request.is_awaited = match &self.online_request {
                Some(earlier) if request.repeats(earlier) => earlier.is_awaited,
                _ => !has_ended,
            };
            self.online_request = Some(request);
        }
    }

    /// Returns `None` unless the authorization is a request to the issuer. One with a TC or an AAC
    /// is a request only if its outcome says so, and never if it replaces one.
    fn ask_issuer(&self) -> Option<Authorization> {
        let issuer = self.issuer.as_ref()?;
        let authorization = self.report.authorization.as_ref()?;
        let bytes: Hex = authorization.parse().unwrap_or_default();
        let report = tlv::read(&bytes);
        let information = report.find(Tag::CRYPTOGRAM_INFORMATION);
        let is_request = match information.and_then(|element| element.value.first()) {
            Some(byte) if CryptogramType::of(*byte) == Some(CryptogramType::Arqc) => true,
            Some(_) => self.online_request.is_none() && needs_issuer(&self.report),
            None => self.state == PaymentState::Requested || needs_issuer(&self.report),
        };
        is_request.then(|| issuer.authorize(&report))
    }

    pub fn update_log(&mut self, update: LogUpdate) {
        for (log, text) in update {
            if let Some(NonEmptyText(text)) = text {
                self.refused.logs.remove(&log);
                self.report.logs.insert(log, text);
            }
        }
    }

    pub fn has_reached(&self, stage: Stage) -> bool {
        stage.is_reached(self.state, &self.report)
    }
}
