//! A payment in the embedded Switcloud. It stays in memory until the engine has collected its
//! evidence.

use std::sync::Arc;

use tokio::sync::watch;
use uuid::Uuid;

use super::{
    account::EmbeddedAccount, account_state::AccountState, record::PaymentRecord,
    refused_writes::RefusedWrites,
};
use crate::{
    emv::{Hex, RawReport, UnreplacedRefusal},
    issuer::Issuer,
    model::{Config, PaymentId, PaymentState},
    switcloud::progress::{Snapshot, Stage},
};

/// The engine's handle to a payment. Dropping it removes the payment.
pub struct EmbeddedPayment {
    account: Arc<AccountState>,
    record: watch::Receiver<PaymentRecord>,
}

impl EmbeddedAccount {
    pub fn create_payment(
        &self,
        config: &Arc<Config>,
        trd: &Hex,
        issuer: Option<Issuer>,
    ) -> EmbeddedPayment {
        let config_id = self.publish(config);
        let id = Uuid::new_v4();
        let log_id = Uuid::new_v4();
        let (sender, record) = watch::channel(PaymentRecord {
            id,
            log_id,
            config_id,
            state: PaymentState::Created,
            report: RawReport {
                trd: (!trd.is_empty()).then(|| trd.to_string()),
                ..RawReport::default()
            },
            was_fetched: false,
            refused: RefusedWrites::default(),
            issuer,
            online_request: None,
        });
        let mut payments = self.state.payments.lock();
        payments.insert(id, sender.clone());
        payments.insert(log_id, sender);
        EmbeddedPayment {
            account: self.state.clone(),
            record,
        }
    }
}

impl EmbeddedPayment {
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

    /// Returns what the POI has written so far. A log whose latest write was refused is out of
    /// date, so it is left out.
    pub fn snapshot(&self) -> Snapshot {
        let record = self.record.borrow();
        let refused = &record.refused;
        let mut report = record.report.clone();
        report.logs.retain(|log, _| !refused.logs.contains(log));
        for text in report.logs.values_mut() {
            *text = self.account.redact(text);
        }
        let explain = |why: &str| format!("Switcloud refused a write: {why}");
        Snapshot {
            state: record.state,
            report,
            refusal: refused.latest.as_deref().map(explain),
            unreplaced_refusal: refused.payment.as_ref().map(|refusal| UnreplacedRefusal {
                why: explain(&refusal.why),
                fields: refusal.fields.clone(),
            }),
            online_request: record.online_request.clone(),
        }
    }

    /// Describes how far the POI got, or returns `None` if it completed the payment.
    pub fn what_is_missing(&self) -> Option<String> {
        let has_logged_in = self.account.tokens.lock().is_some();
        let record = self.record.borrow();
        if record.has_reached(Stage::FinalOutcomeWritten) {
            return None;
        }
        let description = if let Some(why) = &record.refused.latest {
            format!("never completed the payment; Switcloud refused its write: {why}")
        } else if !has_logged_in {
            "never logged in to Switcloud".to_owned()
        } else if !record.was_fetched {
            "never fetched the payment".to_owned()
        } else {
            format!("never completed the payment, which is {}", record.state)
        };
        Some(description)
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
