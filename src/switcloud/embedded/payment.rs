//! A payment, which lives in memory from its creation until its evidence has been taken.

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use uuid::Uuid;

use super::{account::Books, refused_writes::RefusedWrites};
use crate::{
    emv::{Hex, Log, RawReport, outcome::OutcomeStatus},
    model::{PaymentId, PaymentState},
    switcloud::{Snapshot, Stage},
};

pub(super) struct Record {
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
pub(super) struct Text(String);

impl TryFrom<String> for Text {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        if text.is_empty() {
            Err("a string must have at least 1 character; use null")
        } else {
            Ok(Self(text))
        }
    }
}

/// A write to a payment. What it leaves out, or gives as null, stays as it is.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct PaymentUpdate {
    state: Option<PaymentState>,
    outcome_status: Option<OutcomeStatus>,
    trd: Option<Text>,
    authorization: Option<Text>,
    completion: Option<Text>,
    pin_block: Option<Text>,
}

pub(super) type LogUpdate = BTreeMap<Log, Option<Text>>;

impl Record {
    pub fn update(&mut self, update: PaymentUpdate) {
        self.state = update.state.unwrap_or(self.state);
        self.report.outcome_status = update.outcome_status.or(self.report.outcome_status);
        let RawReport { trd, authorization, completion, pin_block, .. } = &mut self.report;
        let fields = [trd, authorization, completion, pin_block];
        for (field, text) in
            fields.into_iter().zip([update.trd, update.authorization, update.completion, update.pin_block])
        {
            if let Some(Text(text)) = text {
                *field = Some(text);
            }
        }
    }

    pub fn update_log(&mut self, update: LogUpdate) {
        for (log, Text(text)) in update.into_iter().filter_map(|(log, text)| Some((log, text?))) {
            self.refused.logs.remove(&log);
            self.report.logs.insert(log, text);
        }
    }

    fn has_reached(&self, stage: Stage) -> bool {
        stage.is_reached(self.state, &self.report)
    }
}

/// The engine's side of a payment. Dropping it removes the payment.
pub struct Payment {
    books: Arc<Books>,
    record: watch::Receiver<Record>,
}

impl Payment {
    pub(super) fn create(books: Arc<Books>, config_id: Uuid, trd: &Hex) -> Self {
        let (id, log_id) = (Uuid::new_v4(), Uuid::new_v4());
        let (sender, record) = watch::channel(Record {
            id,
            log_id,
            config_id,
            state: PaymentState::Created,
            report: RawReport { trd: (!trd.is_empty()).then(|| trd.to_string()), ..RawReport::default() },
            was_fetched: false,
            refused: RefusedWrites::default(),
        });
        books.payments.lock().extend([(id, sender.clone()), (log_id, sender)]);
        Self { books, record }
    }

    pub fn id(&self) -> PaymentId {
        self.record.borrow().id.into()
    }

    pub async fn reach(&mut self, stage: Stage) {
        self.record
            .wait_for(|record| record.has_reached(stage))
            .await
            .expect("the books hold the sender until this is dropped");
    }

    pub fn has_reached(&self, stage: Stage) -> bool {
        self.record.borrow().has_reached(stage)
    }

    /// What the POI has written so far, without the logs that it tried in vain to write anew.
    pub fn snapshot(&self) -> Snapshot {
        let Record { state, report, refused, .. } = &*self.record.borrow();
        let mut report = report.clone();
        report.logs.retain(|log, _| !refused.logs.contains(log));
        report.logs.values_mut().for_each(|log| *log = self.books.redact(log));
        let explain = |why: &str| format!("Switcloud refused a write: {why}");
        Snapshot {
            state: *state,
            report,
            refusal: refused.latest.as_deref().map(explain),
            unreplaced_refusal: refused.unreplaced().map(explain),
        }
    }

    /// How far the POI got, if it did not get to the end.
    pub fn shortfall(&self) -> Option<String> {
        let has_logged_in = self.books.tokens.lock().is_some();
        Some(match &*self.record.borrow() {
            record if record.has_reached(Stage::Complete) => return None,
            Record { refused: RefusedWrites { latest: Some(why), .. }, .. } => {
                format!("never completed the payment; Switcloud refused its write: {why}")
            }
            _ if !has_logged_in => "never logged in to Switcloud".to_owned(),
            Record { was_fetched: false, .. } => "never fetched the payment".to_owned(),
            Record { state, .. } => format!("never completed the payment, which is {state}"),
        })
    }
}

impl Drop for Payment {
    fn drop(&mut self) {
        let Record { id, log_id, .. } = *self.record.borrow();
        let mut payments = self.books.payments.lock();
        payments.remove(&id);
        payments.remove(&log_id);
    }
}
