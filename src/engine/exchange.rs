//! The exchange with the devices, from the start-payment message to the payment's end. It only
//! collects what happens.

use std::{future::pending, time::Duration};

use futures_util::future::OptionFuture;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::{Halt, probe::ProbeRequest, stopwatch::Stopwatch};
use crate::{
    card::CardState,
    judge::Observed,
    lab::{BenchGuard, Pending, RequestError},
    model::{Interval, PaymentState, Reason, ReasonCode, Role},
    protocol::{Answer, Request, StartPayment},
    switcloud::{Payment, Stage},
};

/// Some terminals write an offline payment's completion after their reply, and others write none.
/// So a test that expects one waits this long for it. So does any test for what follows a restart.
const WRITE_GRACE: Duration = Duration::from_secs(2);

pub struct PaymentExchange {
    /// What to send the POI. If there is a probe, the card goes to the probe instead.
    pub start: StartPayment,
    /// The payment in Switcloud, unless the user made it elsewhere.
    pub payment: Option<Payment>,
    pub expects_completion: bool,
    pub limit: Interval,
    pub probe_lead: Interval,
    /// How long a probe that traces has for each of its replies.
    pub reply_limit: Interval,
    pub halt: Halt,
    /// How long the payment may go on once the daemon is stopping.
    pub stop_limit: Interval,
}

/// Why the wait for a payment's end was broken off.
enum Interruption {
    ByProbe(Reason),
    ByPoiOrBackend(Reason),
    Deadline,
}

/// The requests that are out to the devices.
struct Requests {
    guard: BenchGuard,
    poi: Option<Pending>,
    probe: Option<ProbeRequest>,
}

impl Requests {
    fn poi_code(&self) -> Option<u32> {
        self.poi.as_ref()?.status().map(|status| status.code)
    }

    fn is_probe_silent(&self) -> bool {
        self.probe
            .as_ref()
            .is_some_and(|probe| probe.code().is_none())
    }
}

impl PaymentExchange {
    /// Sends the payment, which must be on record, and waits for its end. Also returns what a
    /// software card then remembers.
    pub async fn run(mut self, mut guard: BenchGuard) -> (Observed, Option<CardState>) {
        let probe = ProbeRequest::send(&mut guard, &mut self.start, self.reply_limit);
        let mut requests = Requests {
            guard,
            poi: None,
            probe,
        };
        let mut observed = Observed::default();
        match self.wait_for_end(&mut requests, &mut observed).await {
            Ok(()) => self.wait_for_late_words(&mut requests, &mut observed).await,
            Err(Interruption::ByProbe(fault)) => observed.faults.probe = Some(fault),
            Err(Interruption::ByPoiOrBackend(fault)) => observed.faults.waiting = Some(fault),
            Err(Interruption::Deadline) => {
                observed.faults.waiting = Some(self.timeout_reason(&requests))
            }
        }
        observed.reply = requests.poi.as_ref().and_then(Pending::status).cloned();
        observed.is_probe_silent = requests.is_probe_silent();
        let card_state = remove_card(&mut requests, &mut observed).await;
        self.read_report(&mut observed).await;

        if observed.faults.is_empty() && requests.poi_code() == Some(0) && !observed.is_probe_silent
        {
            requests.guard.finish();
        } else {
            requests
                .guard
                .abandon(poi_is_done(requests.poi, self.payment));
        }
        (observed, card_state)
    }

    /// Waits until the POI has answered and, if it answered 0, has completed the payment. Notes how
    /// long that took.
    async fn wait_for_end(
        &mut self,
        requests: &mut Requests,
        observed: &mut Observed,
    ) -> Result<(), Interruption> {
        let mut lead = Duration::ZERO;
        if let Some(probe) = &mut requests.probe {
            probe.ready().await.map_err(Interruption::ByProbe)?;
            if !probe.traces() {
                lead = self.probe_lead.0;
            }
        }
        let mut stopwatch = Stopwatch::start();
        let deadline = Instant::now() + self.limit.0;
        let stop = self.halt.stop.clone();
        let stop_limit = self.stop_limit.0;
        let daemon_gives_up = async {
            stop.cancelled().await;
            sleep(stop_limit).await;
        };
        let first_outcome = timeout_at(deadline, async {
            tokio::select! {
                biased;
                Some(fault) = OptionFuture::from(requests.probe.as_mut().map(ProbeRequest::fault)) => {
                    Err(Interruption::ByProbe(fault))
                }
                ended = self.drive_poi(&mut requests.guard, &mut requests.poi, lead) => {
                    ended.map_err(Interruption::ByPoiOrBackend)
                }
                () = daemon_gives_up => Err(Interruption::ByPoiOrBackend(Halt::interrupted())),
            }
        });
        let mut ended = stopwatch
            .time(first_outcome)
            .await
            .unwrap_or(Err(Interruption::Deadline));
        if ended.is_ok() && requests.poi_code() == Some(0) {
            ended = self.wait_past_restart(&mut stopwatch, deadline).await;
        }
        observed.duration = stopwatch.elapsed.saturating_sub(lead);
        observed.own_delay = stopwatch.stalled
            + self
                .payment
                .as_ref()
                .map_or(Duration::ZERO, Payment::polling_delay);
        ended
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
        let request =
            request.insert(guard.ask_poi(Request::StartPayment(std::mem::take(&mut self.start))));
        let answer = request
            .outcome()
            .await
            .as_ref()
            .map_err(|error| error.reason(Role::Poi))?;
        let Some(payment) = self.payment.as_mut().filter(|_| answer.status.code == 0) else {
            return Ok(());
        };
        tokio::select! {
            biased;
            reached = payment.reach(Stage::Complete) => return reached,
            () = guard.poi.disconnected() => {}
        }
        let gone =
            ReasonCode::Disconnected.because("the POI is gone, and did not complete the payment");
        payment.is_complete().await?.then_some(()).ok_or(gone)
    }

    /// If the latest outcome asks for a restart, gives the POI a little time to write another. If
    /// it does not, the restart was its last word, and the wait does not count toward the duration.
    async fn wait_past_restart(
        &mut self,
        stopwatch: &mut Stopwatch,
        deadline: Instant,
    ) -> Result<(), Interruption> {
        let Some(payment) = self
            .payment
            .as_mut()
            .filter(|payment| !payment.has_reached(Stage::PastRestart))
        else {
            return Ok(());
        };
        let restarted = stopwatch.time_if_some(async {
            let past_restart = timeout(WRITE_GRACE, payment.reach(Stage::PastRestart))
                .await
                .ok()?;
            let complete = async { past_restart.and(payment.reach(Stage::Complete).await) };
            Some(timeout_at(deadline, complete).await)
        });
        match restarted.await {
            None => Ok(()),
            Some(Ok(reached)) => reached.map_err(Interruption::ByPoiOrBackend),
            Some(Err(_)) => Err(Interruption::Deadline),
        }
    }

    /// Gives the probe a little time for its reply, and the POI for a completion that the test
    /// expects.
    async fn wait_for_late_words(&mut self, requests: &mut Requests, observed: &mut Observed) {
        if let Some(probe) = &mut requests.probe {
            observed.faults.probe = probe.late_fault().await;
        }
        let awaits_completion =
            self.expects_completion && requests.poi_code() == Some(0) && observed.faults.is_empty();
        if awaits_completion
            && let Some(payment) = &mut self.payment
            && let Ok(Err(fault)) = timeout(WRITE_GRACE, payment.reach(Stage::Completion)).await
        {
            observed.faults.waiting = Some(fault);
        }
    }

    /// Adds what the POI has written.
    async fn read_report(&mut self, observed: &mut Observed) {
        let Some(payment) = &mut self.payment else {
            return;
        };
        observed.state = Some(PaymentState::Undefined);
        if observed
            .faults
            .waiting
            .as_ref()
            .is_some_and(|fault| fault.code == ReasonCode::Switcloud)
        {
            return;
        }
        match payment.snapshot().await {
            Ok(snapshot) => {
                observed.state = Some(snapshot.state);
                observed.report = snapshot.report;
                observed.refusal = snapshot.refusal;
                observed.unreplaced_refusal = snapshot.unreplaced_refusal;
                observed.online_request = snapshot.online_request;
            }
            Err(fault) => observed.faults.backend = Some(fault),
        }
    }

    /// Describes a time-out, with how far the payment got.
    fn timeout_reason(&self, requests: &Requests) -> Reason {
        let answer = if requests.poi_code().is_some() {
            "answered"
        } else {
            "never answered"
        };
        let what_is_missing = match self.payment.as_ref().map(Payment::what_is_missing) {
            Some(Err(backend)) => return backend,
            Some(Ok(Some(what_is_missing))) => format!(", and {what_is_missing}"),
            Some(Ok(None)) => ", though it completed the payment".to_owned(),
            None => String::new(),
        };
        let probe = if requests.is_probe_silent() {
            "; the probe never answered"
        } else {
            ""
        };
        ReasonCode::Timeout.because(format!(
            "within {}, the POI {answer} 1003 (start payment){what_is_missing}{probe}",
            self.limit
        ))
    }
}

/// Takes the card out of a probe that traces, and adds its exchanges. Returns what the card
/// remembers.
async fn remove_card(requests: &mut Requests, observed: &mut Observed) -> Option<CardState> {
    match requests
        .probe
        .as_ref()?
        .remove_card(&mut requests.guard)
        .await?
    {
        Ok(removed) => {
            observed.trace = Some(removed.trace);
            observed.card_seed = removed.seed;
            removed.state
        }
        Err(fault) => {
            observed.faults.probe.get_or_insert(fault);
            None
        }
    }
}

/// Waits for a reply with code 0.
pub async fn success(request: &mut Pending, device: Role) -> Result<&Answer, Reason> {
    match request.outcome().await {
        Ok(answer) if answer.status.code == 0 => Ok(answer),
        Ok(Answer { status, .. }) => Err(ReasonCode::DeviceError
            .because(format!("the {} answered with {status}", device.noun()))),
        Err(error) => Err(error.reason(device)),
    }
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
