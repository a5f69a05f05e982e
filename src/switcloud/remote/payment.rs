//! A payment in a remote Switcloud, which has no webhook and so is polled.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use reqwest::Method;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use tokio::time::{Instant, sleep};
use uuid::Uuid;

use super::{Failure, RemoteSession, caller::PAYMENTS};
use crate::{
    emv::{Hex, RawReport, outcome::OutcomeStatus},
    model::{Config, PaymentId, PaymentState, PoiId, Reason, ReasonCode},
    switcloud::{Snapshot, Stage},
};

const FIRST_PAUSE: Duration = Duration::from_millis(25);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);
/// A call that has been open for this long when the payment's time runs out is to blame, not the POI.
const STALLED: Duration = Duration::from_secs(1);

#[skip_serializing_none]
#[derive(Serialize)]
struct New<'a> {
    poi_id: Uuid,
    poi_config_id: Uuid,
    trd: Option<&'a Hex>,
}

#[derive(Deserialize)]
struct Shown {
    id: Uuid,
    log_data_set_id: Uuid,
    state: Option<PaymentState>,
    outcome_status: Option<OutcomeStatus>,
    trd: Option<String>,
    authorization: Option<String>,
    completion: Option<String>,
    pin_block: Option<String>,
}

impl Shown {
    fn state(&self) -> PaymentState {
        self.state.unwrap_or(PaymentState::Undefined)
    }

    fn report(&self) -> RawReport {
        let [trd, authorization, completion, pin_block] =
            [&self.trd, &self.authorization, &self.completion, &self.pin_block].map(Clone::clone);
        let outcome_status = self.outcome_status;
        RawReport { outcome_status, trd, authorization, completion, pin_block, logs: BTreeMap::new() }
    }
}

pub struct Payment {
    visit: Arc<RemoteSession>,
    shown: Shown,
    /// When the read that is open, or was given up, began.
    asking_since: Option<Instant>,
    pub polling_delay: Duration,
}

impl RemoteSession {
    pub(in crate::switcloud) async fn create_payment(
        self: &Arc<Self>,
        poi: &PoiId,
        config: &Arc<Config>,
        trd: &Hex,
    ) -> Result<Payment, Reason> {
        let poi_id = poi.uuid().map_err(Failure::of_ours)?;
        let new = New {
            poi_id,
            poi_config_id: self.upload(config).await?,
            trd: Some(trd).filter(|trd| !trd.is_empty()),
        };
        Ok(Payment {
            visit: self.clone(),
            shown: self.machine.call(Method::POST, PAYMENTS, Some(&new)).await?,
            asking_since: None,
            polling_delay: Duration::ZERO,
        })
    }
}

impl Payment {
    pub fn id(&self) -> PaymentId {
        self.shown.id.into()
    }

    pub async fn refresh(&mut self) -> Result<(), Reason> {
        self.asking_since = Some(Instant::now());
        let shown: Shown = self
            .visit
            .machine
            .call(Method::GET, &format!("{PAYMENTS}/{}", self.shown.id), None::<&()>)
            .await?;
        if shown.id != self.shown.id {
            return Err(ReasonCode::Switcloud
                .because(format!("asked for payment {}, and was shown {}", self.shown.id, shown.id)));
        }
        (self.shown, self.asking_since) = (shown, None);
        Ok(())
    }

    pub fn has_reached(&self, stage: Stage) -> bool {
        stage.is_reached(self.shown.state(), &self.shown.report())
    }

    /// The first read is made at once.
    pub async fn reach(&mut self, stage: Stage) -> Result<(), Reason> {
        let (mut pause, mut last_asked) = (Duration::ZERO, Instant::now());
        while !self.has_reached(stage) {
            if !pause.is_zero() {
                sleep(pause).await;
            }
            let asked = Instant::now();
            self.refresh().await?;
            (self.polling_delay, last_asked) = (last_asked.elapsed(), asked);
            pause = (pause * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE);
        }
        Ok(())
    }

    pub fn shortfall(&self) -> Result<Option<String>, Reason> {
        if self.asking_since.is_some_and(|since| since.elapsed() > STALLED) {
            return Err(ReasonCode::Switcloud
                .because(format!("GET {PAYMENTS}/{}: no answer within the payment's time", self.shown.id)));
        }
        let state = self.shown.state();
        Ok((!self.has_reached(Stage::Complete))
            .then(|| format!("was not seen to complete the payment, which was {state}")))
    }

    pub async fn snapshot(&mut self) -> Result<Snapshot, Reason> {
        if !self.has_reached(Stage::Complete) || self.asking_since.is_some() {
            self.refresh().await?;
        }
        let (machine, path) =
            (&self.visit.machine, format!("/api/payment/logs/{}", self.shown.log_data_set_id));
        let logs: Logs = machine.call(Method::GET, &path, None::<&()>).await?;
        let logs =
            logs.into_iter().filter_map(|(name, text)| Some((name.parse().ok()?, machine.redact(&text?))));
        let report = RawReport { logs: logs.collect(), ..self.shown.report() };
        Ok(Snapshot { state: self.shown.state(), report, refusal: None, unreplaced_refusal: None })
    }
}

/// The logs by name, among the IDs of their set.
type Logs = BTreeMap<String, Option<String>>;
