//! The exchange with the devices, from the start-payment message to the payment's end.

use std::{future::pending, time::Duration};

use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::stopwatch::Stopwatch;
use crate::{
    judge::Observed,
    lab::{BenchGuard, Pending, RequestError},
    model::{Interval, PaymentState, Reason, ReasonCode, Role, Status},
    protocol::{Request, StartPayment},
    switcloud::{Payment, Snapshot, Stage},
};

/// A terminal may rightly finish without reading the card, and a probe may answer only once it has
/// been read. So a probe gets this long after the POI is done.
const PROBE_GRACE: Duration = Duration::from_secs(2);

/// Some terminals write an offline payment's completion after their reply, and others write none. So
/// a test that expects one waits this long for it. So does any test for what follows a restart.
const WRITE_GRACE: Duration = Duration::from_secs(2);

pub struct PaymentExchange {
    /// What to send the POI. If there is a probe, the card goes to the probe instead.
    pub start: StartPayment,
    /// The payment in Switcloud, unless the user made it elsewhere.
    pub payment: Option<Payment>,
    /// The test states a status code, so any code is an answer to be checked and none is a fault.
    pub expects_code: bool,
    pub expects_completion: bool,
    pub limit: Interval,
    pub probe_lead: Interval,
}

impl PaymentExchange {
    /// Sends the payment, which must be on record, and waits for its end.
    pub async fn run(mut self, mut guard: BenchGuard) -> Observed {
        let (mut stopwatch, deadline) = (Stopwatch::start(), Instant::now() + self.limit.0);
        let card = self.start.vcard_data.take_if(|_| guard.probe.is_some());
        let mut probe = guard
            .ask_probe(Request::StartPayment(StartPayment { vcard_data: card, ..StartPayment::default() }));
        let mut poi = None;
        let lead = if probe.is_some() { self.probe_lead.0 } else { Duration::ZERO };

        let exchange = timeout_at(deadline, async {
            if let Some(probe) = &mut probe {
                probe.sent().await;
            }
            tokio::select! {
                biased;
                fault = fault_of(&mut probe) => Err(fault),
                ended = self.drive_poi(&mut guard, &mut poi, lead) => ended,
            }
        });
        let mut ended = stopwatch.time(exchange).await;
        if let (Ok(Ok(())), Some(0), Some(payment)) = (&ended, code(poi.as_ref()), &mut self.payment)
            && !payment.has_reached(Stage::PastRestart)
        {
            let restarted = stopwatch.time_if_some(async {
                let past_restart = timeout(WRITE_GRACE, payment.reach(Stage::PastRestart)).await.ok()?;
                Some(
                    timeout_at(deadline, async { past_restart.and(payment.reach(Stage::Complete).await) })
                        .await,
                )
            });
            ended = restarted.await.unwrap_or(ended);
        }
        let mut fault =
            ended.map_or_else(|_| Some(self.timeout_reason(poi.as_ref(), probe.as_ref())), Result::err);
        let own_delay =
            stopwatch.stalled + self.payment.as_ref().map_or(Duration::ZERO, Payment::polling_delay);
        if let (None, Some(probe)) = (&fault, &mut probe) {
            fault = timeout(PROBE_GRACE, success(probe, Role::Probe)).await.ok().and_then(Result::err);
        }

        let status_code = code(poi.as_ref());
        if let (None, Some(0), true, Some(payment)) =
            (&fault, status_code, self.expects_completion, &mut self.payment)
        {
            fault = timeout(WRITE_GRACE, payment.reach(Stage::Completion)).await.ok().and_then(Result::err);
        }
        let mut observed = Observed {
            status_code,
            duration: stopwatch.elapsed.saturating_sub(lead),
            own_delay,
            probe_failed: fault.is_some() && probe.is_some() && code(probe.as_ref()) != Some(0),
            notes: if fault.is_none() { notes(poi.as_ref(), probe.as_ref()) } else { Vec::new() },
            fault,
            ..Observed::default()
        };
        let unreplaced_refusal = self.read_report(&mut observed).await;
        let has_every_answer = status_code == Some(0) && (probe.is_none() || code(probe.as_ref()).is_some());
        if observed.fault.is_none() && has_every_answer {
            guard.finish();
        } else {
            guard.abandon(poi_is_done(poi, self.payment));
        }
        let stale = |why| ReasonCode::ProtocolError.because(format!("{why}; no later write replaced it"));
        Observed { fault: observed.fault.or(unreplaced_refusal.map(stale)), ..observed }
    }

    /// Adds what the POI has written. If a write was refused and the report is therefore out of date, returns why.
    async fn read_report(&mut self, observed: &mut Observed) -> Option<String> {
        let payment = self.payment.as_mut()?;
        observed.state = Some(PaymentState::Undefined);
        if observed.fault.as_ref().is_some_and(|fault| fault.code == ReasonCode::Switcloud) {
            return None;
        }
        match payment.snapshot().await {
            Ok(Snapshot { state, report, refusal, unreplaced_refusal }) => {
                (observed.state, observed.report, observed.refusal) = (Some(state), report, refusal);
                unreplaced_refusal
            }
            Err(unread) => {
                observed.fault.get_or_insert(unread);
                None
            }
        }
    }

    /// Starts the POI, and waits for its reply and for the payment to be complete, in either order.
    async fn drive_poi(
        &mut self,
        guard: &mut BenchGuard,
        request: &mut Option<Pending>,
        lead: Duration,
    ) -> Result<(), Reason> {
        if !lead.is_zero() {
            sleep(lead).await;
        }
        let request = request.insert(guard.ask_poi(Request::StartPayment(std::mem::take(&mut self.start))));
        match success(request, Role::Poi).await {
            Err(_) if self.expects_code && request.status().is_some() => return Ok(()),
            answered => answered?,
        }
        let Some(payment) = &mut self.payment else { return Ok(()) };
        tokio::select! {
            biased;
            reached = payment.reach(Stage::Complete) => return reached,
            () = guard.poi.disconnected() => {}
        }
        let gone = ReasonCode::Disconnected.because("the POI is gone, and did not complete the payment");
        payment.is_complete().await?.then_some(()).ok_or(gone)
    }

    /// Describes a time-out, with how far the payment got.
    fn timeout_reason(&self, poi: Option<&Pending>, probe: Option<&Pending>) -> Reason {
        let answer = if code(poi).is_some() { "answered" } else { "never answered" };
        let what_is_missing = match self.payment.as_ref().map(Payment::what_is_missing) {
            Some(Err(backend)) => return backend,
            Some(Ok(Some(what_is_missing))) => format!(", and {what_is_missing}"),
            Some(Ok(None)) => ", though it completed the payment".to_owned(),
            None => String::new(),
        };
        let probe = if probe.is_some() && code(probe).is_none() { "; the probe never answered" } else { "" };
        ReasonCode::Timeout.because(format!(
            "within {}, the POI {answer} 1003 (start payment){what_is_missing}{probe}",
            self.limit
        ))
    }
}

/// What is unusual about a payment that ended without a fault.
fn notes(poi: Option<&Pending>, probe: Option<&Pending>) -> Vec<String> {
    let error = poi.and_then(Pending::status).filter(|status| status.code != 0);
    let silence = (probe.is_some() && code(probe).is_none())
        .then(|| "the probe never answered, so its card may not have been read".to_owned());
    error.map(|status| format!("the POI answered with {status}")).into_iter().chain(silence).collect()
}

fn code(request: Option<&Pending>) -> Option<u32> {
    request?.status().map(|status| status.code)
}

/// Waits for a reply with code 0.
async fn success(request: &mut Pending, device: Role) -> Result<(), Reason> {
    match request.outcome().await.as_ref().map(|answer| &answer.status) {
        Ok(Status { code: 0, .. }) => Ok(()),
        Ok(status) => {
            Err(ReasonCode::DeviceError.because(format!("the {} answered with {status}", device.noun())))
        }
        Err(error) => Err(error.reason(device)),
    }
}

/// Resolves only if there is a probe and it fails.
async fn fault_of(probe: &mut Option<Pending>) -> Reason {
    if let Some(probe) = probe
        && let Err(fault) = success(probe, Role::Probe).await
    {
        return fault;
    }
    pending().await
}

/// Resolves if the POI is seen to be done with a request. Until then the payment stays in
/// Switcloud, so that a slow terminal can finish it.
pub async fn poi_is_done(request: Option<Pending>, payment: Option<Payment>) {
    let Some(mut request) = request else { return };
    match (request.outcome().await, payment) {
        (Ok(answer), Some(mut payment)) if answer.status.code == 0 => {
            _ = payment.reach(Stage::Complete).await
        }
        (Err(RequestError::Protocol(_)), _payment) => pending().await,
        _ => {}
    }
}
