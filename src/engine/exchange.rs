//! The exchange with the devices, from the start-payment message to the payment's end.

use std::{future::pending, time::Duration};

use futures_util::future::OptionFuture;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::{
    probe::{ProbeRequest, RemovedCard},
    stopwatch::Stopwatch,
};
use crate::{
    card::CardState,
    judge::Observed,
    lab::{BenchGuard, Pending, RequestError},
    model::{Interval, PaymentState, Reason, ReasonCode, Role},
    protocol::{Answer, Request, StartPayment},
    switcloud::{Payment, Snapshot, Stage},
};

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
    /// How long a probe that traces has for each of its replies.
    pub reply_limit: Interval,
}

impl PaymentExchange {
    /// Sends the payment, which must be on record, and waits for its end. Also returns what a software card then
    /// remembers.
    pub async fn run(mut self, mut guard: BenchGuard) -> (Observed, Option<CardState>) {
        let mut probe = ProbeRequest::send(&mut guard, &mut self.start, self.reply_limit);
        let ready = OptionFuture::from(probe.as_mut().map(ProbeRequest::ready)).await.unwrap_or(Ok(()));
        let (mut stopwatch, deadline) = (Stopwatch::start(), Instant::now() + self.limit.0);
        let mut poi = None;
        let lead = if probe.as_ref().is_some_and(|probe| !probe.traces()) {
            self.probe_lead.0
        } else {
            Duration::ZERO
        };
        let exchange = timeout_at(deadline, async {
            ready?;
            tokio::select! {
                biased;
                Some(fault) = OptionFuture::from(probe.as_mut().map(ProbeRequest::fault)) => Err(fault),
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
            fault = probe.late_fault().await;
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
            probe_failed: fault.is_some() && probe.as_ref().is_some_and(|probe| probe.code() != Some(0)),
            notes: if fault.is_none() { notes(poi.as_ref(), probe.as_ref()) } else { Vec::new() },
            fault,
            ..Observed::default()
        };
        let mut card_state = None;
        match OptionFuture::from(probe.as_ref().map(|probe| probe.remove_card(&mut guard))).await.flatten() {
            Some(Ok(RemovedCard { trace, state })) => (observed.trace, card_state) = (Some(trace), state),
            // Whatever the terminal did then, it may have done because its card was gone.
            Some(Err(fault)) => (observed.fault, observed.probe_failed) = (Some(fault), true),
            None => {}
        }
        let unreplaced_refusal = self.read_report(&mut observed).await;
        let has_every_answer = status_code == Some(0) && !is_silent(probe.as_ref());
        if observed.fault.is_none() && has_every_answer {
            guard.finish();
        } else {
            guard.abandon(poi_is_done(poi, self.payment));
        }
        let stale = |why| ReasonCode::ProtocolError.because(format!("{why}; no later write replaced it"));
        (Observed { fault: observed.fault.or(unreplaced_refusal.map(stale)), ..observed }, card_state)
    }

    /// Adds what the POI has written. If a write was refused and the report is therefore out of date, returns why.
    async fn read_report(&mut self, observed: &mut Observed) -> Option<String> {
        let payment = self.payment.as_mut()?;
        observed.state = Some(PaymentState::Undefined);
        if observed.fault.as_ref().is_some_and(|fault| fault.code == ReasonCode::Switcloud) {
            return None;
        }
        match payment.snapshot().await {
            Ok(Snapshot { state, report, refusal, unreplaced_refusal, online_request }) => {
                observed.online_request = online_request;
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
        match success(request, Role::Poi).await.map(drop) {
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
    fn timeout_reason(&self, poi: Option<&Pending>, probe: Option<&ProbeRequest>) -> Reason {
        let answer = if code(poi).is_some() { "answered" } else { "never answered" };
        let what_is_missing = match self.payment.as_ref().map(Payment::what_is_missing) {
            Some(Err(backend)) => return backend,
            Some(Ok(Some(what_is_missing))) => format!(", and {what_is_missing}"),
            Some(Ok(None)) => ", though it completed the payment".to_owned(),
            None => String::new(),
        };
        let probe = if is_silent(probe) { "; the probe never answered" } else { "" };
        ReasonCode::Timeout.because(format!(
            "within {}, the POI {answer} 1003 (start payment){what_is_missing}{probe}",
            self.limit
        ))
    }
}

/// What is unusual about a payment that ended without a fault.
fn notes(poi: Option<&Pending>, probe: Option<&ProbeRequest>) -> Vec<String> {
    let error = poi.and_then(Pending::status).filter(|status| status.code != 0);
    let silence =
        is_silent(probe).then(|| "the probe never answered, so its card may not have been read".to_owned());
    error.map(|status| format!("the POI answered with {status}")).into_iter().chain(silence).collect()
}

fn code(request: Option<&Pending>) -> Option<u32> {
    request?.status().map(|status| status.code)
}

fn is_silent(probe: Option<&ProbeRequest>) -> bool {
    probe.is_some_and(|probe| probe.code().is_none())
}

/// Waits for a reply with code 0.
pub async fn success(request: &mut Pending, device: Role) -> Result<&Answer, Reason> {
    match request.outcome().await {
        Ok(answer) if answer.status.code == 0 => Ok(answer),
        Ok(Answer { status, .. }) => {
            Err(ReasonCode::DeviceError.because(format!("the {} answered with {status}", device.noun())))
        }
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
