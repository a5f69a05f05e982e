//! A payment in the embedded Switcloud. It stays in memory until the engine has collected its evidence.

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use uuid::Uuid;

use super::{account::AccountState, refused_writes::RefusedWrites};
use crate::{
    emv::{Hex, Log, RawReport, outcome::OutcomeStatus},
    model::{PaymentId, PaymentState},
    switcloud::{Snapshot, Stage},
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

    fn has_reached(&self, stage: Stage) -> bool {
        stage.is_reached(self.state, &self.report)
    }
}

/// The engine's handle to a payment. Dropping it removes the payment.
pub struct EmbeddedPayment {
    account: Arc<AccountState>,
    record: watch::Receiver<PaymentRecord>,
}

impl EmbeddedPayment {
    pub(super) fn create(account: Arc<AccountState>, config_id: Uuid, trd: &Hex) -> Self {
        let (id, log_id) = (Uuid::new_v4(), Uuid::new_v4());
        let (sender, record) = watch::channel(PaymentRecord {
            id,
            log_id,
            config_id,
            state: PaymentState::Created,
            report: RawReport { trd: (!trd.is_empty()).then(|| trd.to_string()), ..RawReport::default() },
            was_fetched: false,
            refused: RefusedWrites::default(),
        });
        account.payments.lock().extend([(id, sender.clone()), (log_id, sender)]);
        Self { account, record }
    }

    pub fn id(&self) -> PaymentId {
        self.record.borrow().id.into()
    }

    pub async fn reach(&mut self, stage: Stage) {
        self.record
            .wait_for(|record| record.has_reached(stage))
            .await
            .expect("the account holds the sender until this is dropped");
    }

    pub fn has_reached(&self, stage: Stage) -> bool {
        self.record.borrow().has_reached(stage)
    }

    /// Returns what the POI has written so far. A log whose latest write was refused is out of date, so it is
    /// left out.
    pub fn snapshot(&self) -> Snapshot {
        let PaymentRecord { state, report, refused, .. } = &*self.record.borrow();
        let mut report = report.clone();
        report.logs.retain(|log, _| !refused.logs.contains(log));
        report.logs.values_mut().for_each(|log| *log = self.account.redact(log));
        let explain = |why: &str| format!("Switcloud refused a write: {why}");
        Snapshot {
            state: *state,
            report,
            refusal: refused.latest.as_deref().map(explain),
            unreplaced_refusal: refused.unreplaced().map(explain),
        }
    }

    /// Describes how far the POI got, or returns `None` if it completed the payment.
    pub fn shortfall(&self) -> Option<String> {
        let has_logged_in = self.account.tokens.lock().is_some();
        Some(match &*self.record.borrow() {
            record if record.has_reached(Stage::Complete) => return None,
            PaymentRecord { refused: RefusedWrites { latest: Some(why), .. }, .. } => {
                format!("never completed the payment; Switcloud refused its write: {why}")
            }
            _ if !has_logged_in => "never logged in to Switcloud".to_owned(),
            PaymentRecord { was_fetched: false, .. } => "never fetched the payment".to_owned(),
            PaymentRecord { state, .. } => format!("never completed the payment, which is {state}"),
        })
    }
}

impl Drop for EmbeddedPayment {
    fn drop(&mut self) {
        let PaymentRecord { id, log_id, .. } = *self.record.borrow();
        let mut payments = self.account.payments.lock();
        payments.remove(&id);
        payments.remove(&log_id);
    }
}
