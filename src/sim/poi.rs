//! The simulated POI: it fetches a payment, reads a card, decides, and writes the result back.

use std::time::Duration;

use tokio::time::sleep;

use super::{
    faults::{Fault, FaultSchedule},
    kernel::{KernelDecision, TransactionTags},
    probe::SimulatedProbe,
    report::Report,
    switcloud::{self, KnownApplications},
};
use crate::{
    device::{Backend, FORMAT_ERROR, INTERNAL_ERROR, RUNTIME_ERROR, Reaction, Responder, error},
    emv::Hex,
    model::{Credentials, Status},
    protocol::StartPayment,
};

#[derive(Default)]
pub struct Behaviour {
    pub has_probe: bool,
    /// How long a payment takes.
    pub delay: Duration,
    pub faults: FaultSchedule,
}

pub struct SimulatedPoi {
    behaviour: Behaviour,
    probe: Option<SimulatedProbe>,
    http: reqwest::Client,
    backend: Option<Backend>,
    applications: KnownApplications,
}

impl SimulatedPoi {
    pub fn new(behaviour: Behaviour, probe: Option<SimulatedProbe>, http: reqwest::Client) -> Self {
        Self {
            behaviour,
            probe,
            http,
            backend: None,
            applications: KnownApplications::default(),
        }
    }

    /// Makes a payment. A `forced` decision replaces the one that the rules would make.
    async fn pay(
        &mut self,
        request: StartPayment,
        forced: Option<KernelDecision>,
    ) -> Result<(), Status> {
        let backend = self
            .backend
            .as_mut()
            .ok_or_else(|| error(INTERNAL_ERROR, "no credentials yet"))?;
        let id = request
            .payment_id
            .ok_or_else(|| error(FORMAT_ERROR, "there is no payment_id"))?;
        let payment = backend.fetch(&id).await?;
        let card = match (&self.probe, request.vcard_data) {
            (None, card) => card,
            (Some(probe), None) => probe.read_card().await,
            (Some(_), Some(_)) => {
                return Err(error(
                    RUNTIME_ERROR,
                    "this POI reads cards only from its probe; run with the probe",
                ));
            }
        };
        let not_a_card = |cause| {
            error(
                RUNTIME_ERROR,
                format!("the card is not BER-TLV in hex: {cause}"),
            )
        };
        let card: Hex = card.unwrap_or_default().parse().map_err(not_a_card)?;
        if !self.behaviour.delay.is_zero() {
            sleep(self.behaviour.delay).await;
        }

        let unreadable = |cause| error(RUNTIME_ERROR, cause);
        let applications = self.applications.of(&payment.config)?;
        let transaction =
            TransactionTags::read(&payment.trd, &card, applications).map_err(unreadable)?;
        let decision = match forced {
            Some(decision) => decision,
            None => transaction.decide().map_err(unreadable)?,
        };
        let issuer_response = request.authorization_response.as_deref();
        let report = Report::new(&transaction, decision, issuer_response);
        switcloud::write(backend, &payment, &report).await
    }
}

impl Responder for SimulatedPoi {
    async fn log_in(&mut self, credentials: Credentials) -> Result<(), Status> {
        self.backend = None;
        self.backend = Some(Backend::log_in(self.http.clone(), credentials).await?);
        Ok(())
    }

    async fn start_payment(&mut self, request: StartPayment) -> Reaction {
        let simulated = || error(RUNTIME_ERROR, "a simulated fault");
        let fault = self.behaviour.faults.for_next_payment();
        if let Some((fault, id)) = fault.zip(request.payment_id.as_ref()) {
            tracing::info!(%fault, payment_id = id.0, "simulating a fault");
        }
        match fault {
            None => self.pay(request, None).await.into(),
            Some(Fault::Wrong) => self
                .pay(request, Some(KernelDecision::Declined))
                .await
                .into(),
            Some(Fault::Late) => {
                Reaction::ReplyLate(self.pay(request, None).await.err().unwrap_or_default())
            }
            Some(Fault::Hang) => Reaction::Ignore,
            Some(Fault::Disconnect) => Reaction::Disconnect,
            Some(Fault::Alert) => Reaction::Alert(simulated()),
            Some(Fault::Error) => Err(simulated()).into(),
        }
    }
}
