//! The exchange with the devices, from the start-payment message to the payment's end. It only
//! collects what happens.

use std::{future::pending, time::Duration};

use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};

use super::{probe::ProbeRequest, replies::poi_is_done, stopwatch::Stopwatch};
use crate::{
    card::CardState,
    engine::run::halt::Halt,
    judge::Observed,
    lab::{BenchGuard, Pending},
    model::{Interval, PaymentState, Reason, ReasonCode, Role},
    protocol::{Request, StartPayment},
    switcloud::{Payment, Stage},
};

/// Some terminals write an offline payment's completion after their reply, and others write none.
/// So a test that expects one waits this long for it. So does any test for what follows a restart.
const WRITE_GRACE: Duration = Duration::from_secs(2);

/// One payment's messages to the devices, and the waits for their answers. The glossary's exchange,
/// a command to the card, is another thing.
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
        observed.reversal = requests
            .poi
            .as_ref()
            .and_then(Pending::answer)
            .and_then(|answer| answer.reversal);
        observed.is_probe_silent = requests.is_probe_silent();
        let card_state = remove_card(&mut requests, &mut observed).await;
        self.read_report(&mut observed).await;

        let are_devices_done = requests.poi_code() == Some(0) && !observed.is_probe_silent;
        if are_devices_done && observed.faults.is_empty() {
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
        let first_outcome = self.wait_for_first_outcome(requests, lead, deadline);
        let mut ended = stopwatch.time(first_outcome).await;
        if ended.is_ok() && requests.poi_code() == Some(0) {
            ended = self.wait_past_restart(&mut stopwatch, deadline).await;
        }
        observed.duration = stopwatch.elapsed.saturating_sub(lead);
        observed.own_delay = stopwatch.stalled;
        if let Some(payment) = &self.payment {
            observed.own_delay += payment.polling_delay();
        }
        ended
    }

    async fn wait_for_first_outcome(
        &mut self,
        requests: &mut Requests,
        lead: Duration,
        deadline: Instant,
    ) -> Result<(), Interruption> {
        let probe_fails = async {
            match &mut requests.probe {
                Some(probe) => probe.fault().await,
                None => pending().await,
            }
        };
        let stop = self.halt.stop.clone();
        let stop_limit = self.stop_limit.0;
        let daemon_gives_up = async {
            stop.cancelled().await;
            sleep(stop_limit).await;
        };
        let poi_ends = self.drive_poi(&mut requests.guard, &mut requests.poi, lead);
        tokio::select! {
            biased;
            fault = probe_fails => Err(Interruption::ByProbe(fault)),
            ended = poi_ends => ended.map_err(Interruption::ByPoiOrBackend),
            () = daemon_gives_up => Err(Interruption::ByPoiOrBackend(Halt::interrupted())),
            () = sleep_until(deadline) => Err(Interruption::Deadline),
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
        let start = Request::StartPayment(std::mem::take(&mut self.start));
        let request = request.insert(guard.ask_poi(start));
        let answer = match request.outcome().await {
            Ok(answer) => answer,
            Err(error) => return Err(error.reason(Role::Poi)),
        };
        let payment = match &mut self.payment {
            Some(payment) if answer.status.code == 0 => payment,
            _ => return Ok(()),
        };
        tokio::select! {
            biased;
            reached = payment.reach(Stage::FinalOutcomeWritten) => return reached,
            () = guard.poi.disconnected() => {}
        }
        if payment.is_complete().await? {
            return Ok(());
        }
        Err(ReasonCode::Disconnected.because("the POI is gone, and did not complete the payment"))
    }

    /// If the latest outcome asks for a restart, gives the POI a little time to write another. If
    /// it does not, the restart was its last word, and the wait does not count toward the duration.
    async fn wait_past_restart(
        &mut self,
        stopwatch: &mut Stopwatch,
        deadline: Instant,
    ) -> Result<(), Interruption> {
        let payment = match &mut self.payment {
            Some(payment) if !payment.has_reached(Stage::PastRestart) => payment,
            _ => return Ok(()),
        };
        let mut with_grace = *stopwatch;
        let next_outcome = timeout(WRITE_GRACE, payment.reach(Stage::PastRestart));
        let Ok(restarted) = with_grace.time(next_outcome).await else {
            return Ok(());
        };
        *stopwatch = with_grace;
        let completion = timeout_at(deadline, payment.reach(Stage::FinalOutcomeWritten));
        match stopwatch.time(completion).await {
            Ok(completed) => restarted
                .and(completed)
                .map_err(Interruption::ByPoiOrBackend),
            Err(_) => Err(Interruption::Deadline),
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
            && let Ok(Err(fault)) =
                timeout(WRITE_GRACE, payment.reach(Stage::CompletionWritten)).await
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
        if let Some(fault) = &observed.faults.waiting
            && fault.code == ReasonCode::Switcloud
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
    let probe = requests.probe.as_ref()?;
    match probe.remove_card(&mut requests.guard).await? {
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
