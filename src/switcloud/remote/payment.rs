//! A payment in a remote Switcloud, which has no webhook and so is polled.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use reqwest::Method;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use tokio::time::{Instant, sleep};
use uuid::Uuid;

use super::{client::PAYMENTS, error::CallError, server::poi_uuid, session::RemoteSession};
use crate::{
    emv::{Hex, Log, RawReport, outcome::OutcomeStatus},
    model::{Config, PaymentId, PaymentState, PoiId, Reason, ReasonCode},
    switcloud::progress::{Snapshot, Stage},
};

const FIRST_PAUSE: Duration = Duration::from_millis(25);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);
/// If a read has been waiting this long when the payment times out, Switcloud is to blame and not
/// the POI.
const STALLED: Duration = Duration::from_secs(1);

#[skip_serializing_none]
#[derive(Serialize)]
struct NewPayment<'a> {
    poi_id: Uuid,
    poi_config_id: Uuid,
    trd: Option<&'a Hex>,
}

/// A payment as Switcloud's API returns it.
#[derive(Deserialize)]
struct PaymentResource {
    id: Uuid,
    log_data_set_id: Uuid,
    state: Option<PaymentState>,
    outcome_status: Option<OutcomeStatus>,
    trd: Option<String>,
    authorization: Option<String>,
    completion: Option<String>,
    pin_block: Option<String>,
}

impl PaymentResource {
    fn state(&self) -> PaymentState {
        self.state.unwrap_or(PaymentState::Undefined)
    }

    fn report(&self) -> RawReport {
        RawReport {
            outcome_status: self.outcome_status,
            trd: self.trd.clone(),
            authorization: self.authorization.clone(),
            completion: self.completion.clone(),
            pin_block: self.pin_block.clone(),
            ..RawReport::default()
        }
    }
}

pub struct RemotePayment {
    session: Arc<RemoteSession>,
    latest: PaymentResource,
    /// The start time of a read that is still in progress or was cancelled.
    read_started: Option<Instant>,
    pub polling_delay: Duration,
}

impl RemoteSession {
    pub(in crate::switcloud) async fn create_payment(
        self: &Arc<Self>,
        poi: &PoiId,
        config: &Arc<Config>,
        trd: &Hex,
    ) -> Result<RemotePayment, Reason> {
        let poi_id = poi_uuid(poi).map_err(CallError::local)?;
        let new = NewPayment {
            poi_id,
            poi_config_id: self.upload(config).await?,
            trd: Some(trd).filter(|trd| !trd.is_empty()),
        };
        let created = self
            .machine
            .call(Method::POST, PAYMENTS, Some(&new))
            .await?;
        Ok(RemotePayment {
            session: self.clone(),
            latest: created,
            read_started: None,
            polling_delay: Duration::ZERO,
        })
    }
}

impl RemotePayment {
    pub fn id(&self) -> PaymentId {
        self.latest.id.into()
    }

    pub async fn refresh(&mut self) -> Result<(), Reason> {
        self.read_started = Some(Instant::now());
        let machine = &self.session.machine;
        let path = format!("{PAYMENTS}/{}", self.latest.id);
        let latest: PaymentResource = machine.call(Method::GET, &path, None::<&()>).await?;
        if latest.id != self.latest.id {
            return Err(ReasonCode::Switcloud.because(format!(
                "asked for payment {}, and was shown {}",
                self.latest.id, latest.id
            )));
        }
        self.latest = latest;
        self.read_started = None;
        Ok(())
    }

    pub fn has_reached(&self, stage: Stage) -> bool {
        stage.is_reached(self.latest.state(), &self.latest.report())
    }

    /// Polls until the payment has reached `stage`. The first read is immediate, and then the
    /// pauses grow.
    pub async fn reach(&mut self, stage: Stage) -> Result<(), Reason> {
        let mut pause = Duration::ZERO;
        let mut last_read_at = Instant::now();
        while !self.has_reached(stage) {
            if !pause.is_zero() {
                sleep(pause).await;
            }
            let read_at = Instant::now();
            self.refresh().await?;
            self.polling_delay = last_read_at.elapsed();
            last_read_at = read_at;
            pause = (pause * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE);
        }
        Ok(())
    }

    pub fn what_is_missing(&self) -> Result<Option<String>, Reason> {
        if let Some(since) = self.read_started
            && since.elapsed() > STALLED
        {
            return Err(ReasonCode::Switcloud.because(format!(
                "GET {PAYMENTS}/{}: no answer within the payment's time",
                self.latest.id
            )));
        }
        if self.has_reached(Stage::FinalOutcomeWritten) {
            return Ok(None);
        }
        let state = self.latest.state();
        Ok(Some(format!(
            "was not seen to complete the payment, which was {state}"
        )))
    }

    pub async fn snapshot(&mut self) -> Result<Snapshot, Reason> {
        if !self.has_reached(Stage::FinalOutcomeWritten) || self.read_started.is_some() {
            self.refresh().await?;
        }
        let machine = &self.session.machine;
        let path = format!("/api/payment/logs/{}", self.latest.log_data_set_id);
        // The reply also has keys that are not logs, such as `id`, which are dropped below.
        let logs: BTreeMap<String, Option<String>> =
            machine.call(Method::GET, &path, None::<&()>).await?;
        let mut report = self.latest.report();
        for (name, text) in logs {
            if let Ok(log) = name.parse::<Log>()
                && let Some(text) = text
            {
                report.logs.insert(log, machine.redactor.redact(&text));
            }
        }
        Ok(Snapshot {
            state: self.latest.state(),
            report,
            refusal: None,
            unreplaced_refusal: None,
            online_request: None,
        })
    }
}
