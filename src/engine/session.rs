//! A bench in the hands of a run: waiting for it, logging it in, and making one payment on it.

use std::sync::Arc;

use tokio::time::timeout;

use super::{
    Engine, RunContext, exchange,
    exchange::PaymentExchange,
    request,
    request::{PaymentRequest, PaymentSource},
};
use crate::{
    emv::Masking,
    judge::{Judge, Observed},
    lab::{Bench, BenchGuard, Device, RequestError, TranscriptRecorder},
    model::{AttemptId, Check, PaymentId, Reason, ReasonCode, Role, RunEvent},
    protocol::{Answer, Request, SetCredentials, StartPayment},
    store::RunJournal,
    switcloud::{BenchAccount, PoiCredentials},
};

/// How often a POI that drops or garbles its credentials is sent them before the run gives up.
const LOGIN_TRIES: u32 = 3;

pub struct BenchSession {
    pub(super) engine: Engine,
    pub(super) context: RunContext,
    pub(super) bench: Arc<Bench>,
    masking: Masking,
    recorder: TranscriptRecorder,
    account: BenchAccount,
    /// The connection that has taken the credentials.
    logged_in: Option<Device>,
    uses_probe: bool,
    last_paid: Option<AttemptId>,
    /// An attempt whose faults are likely the test's, since another bench has had one too.
    pub excused_attempt: Option<AttemptId>,
}

/// A payment that has been made and judged.
pub struct PaymentOutcome {
    pub payment_id: Option<PaymentId>,
    pub checks: Vec<Check>,
    pub judge: Judge,
}

impl BenchSession {
    /// Waits for a bench that the run holds, and starts the run on it.
    pub async fn start(
        engine: &Engine,
        bench: Arc<Bench>,
        context: &RunContext,
        journal: &RunJournal,
    ) -> Result<Self, Reason> {
        let masking = if context.options.keep_card_data { Masking::PinsOnly } else { Masking::Full };
        let probe = context.probe_at(&bench);
        let mut session = Self {
            engine: engine.clone(),
            context: context.clone(),
            last_paid: None,
            excused_attempt: None,
            masking,
            recorder: TranscriptRecorder::start(bench.clone(), masking),
            account: context.backend.account(&bench.id),
            logged_in: None,
            uses_probe: false,
            bench,
        };
        session.wait(probe == Some(true), None, journal).await?;
        session.uses_probe = probe.unwrap_or_else(|| session.bench.has_had_probe());
        journal.record(RunEvent::RunStarted { poi_id: session.bench.id.clone(), probe: session.uses_probe });
        Ok(session)
    }

    pub(super) fn has_paid(&self, attempt: AttemptId) -> bool {
        self.last_paid == Some(attempt)
    }

    pub async fn log_in_again(&mut self, journal: &RunJournal) -> Result<(), Reason> {
        self.logged_in = None;
        self.prepare(journal).await
    }

    /// Logs the POI in, unless it is.
    pub async fn prepare(&mut self, journal: &RunJournal) -> Result<(), Reason> {
        self.lock_logged_in(false, None, journal).await.map(BenchGuard::finish)
    }

    /// Waits until the bench can take this order. An error ends the run.
    pub(super) async fn ready(
        &mut self,
        attempt: AttemptId,
        request: &PaymentRequest<'_>,
        journal: &RunJournal,
    ) -> Result<BenchGuard, Reason> {
        if let Some(gate) = &self.context.gate {
            let held =
                RunEvent::PaymentHeld { attempt, poi_id: self.bench.id.clone(), prompt: request.prompt() };
            self.context.halt.unless(gate.hold(held, journal)).await??;
        }
        let with_probe = request.probe.unwrap_or(self.uses_probe) && request.card.is_some();
        self.lock_logged_in(with_probe, Some(attempt), journal).await
    }

    async fn lock_logged_in(
        &mut self,
        with_probe: bool,
        attempt: Option<AttemptId>,
        journal: &RunJournal,
    ) -> Result<BenchGuard, Reason> {
        let mut tries = 0;
        loop {
            let guard = self.wait(with_probe, attempt, journal).await;
            self.record_messages(journal);
            let guard = guard?;
            if self.logged_in.as_ref() == Some(&guard.poi) {
                return Ok(guard);
            }
            tries += 1;
            let logged_in = self.log_in(guard, journal).await;
            self.record_messages(journal);
            match logged_in {
                Err(reason) if reason.code == ReasonCode::CredentialsRefused || tries >= LOGIN_TRIES => {
                    return Err(reason);
                }
                // A POI that takes its credentials and then reconnects, every time.
                Ok(()) if tries > LOGIN_TRIES => {
                    return Err(ReasonCode::BenchUnavailable.because("the POI keeps reconnecting"));
                }
                _ => {}
            }
        }
    }

    async fn wait(
        &self,
        with_probe: bool,
        attempt: Option<AttemptId>,
        journal: &RunJournal,
    ) -> Result<BenchGuard, Reason> {
        let limit = self.engine.lab.timeouts.bench;
        let is_replaceable = self.context.is_pooled && (attempt.is_none() || attempt != self.last_paid);
        let why_not_ready =
            |otherwise: &str| self.bench.why_not_ready(with_probe).unwrap_or_else(|| otherwise.to_owned());
        let guard = async {
            tokio::select! {
                biased;
                () = self.bench.drops_out(Some(self.uses_probe)), if is_replaceable => Err(why_not_ready("the bench has left its pool")),
                guard = timeout(limit.0, self.bench.lock(with_probe)) => {
                    guard.map_err(|_| format!("after {limit}, {}", why_not_ready("the bench was not free")))
                }
            }
        };
        let guard =
            journal.waiting(self.context.halt.unless(guard), || self.bench.why_not_ready(with_probe)).await?;
        let guard = guard.map_err(|why| ReasonCode::BenchUnavailable.because(why))?;
        // The flush may have outlasted the wait, and a cancel have come meanwhile.
        self.context.halt.unless(async { guard }).await
    }

    async fn log_in(&mut self, mut guard: BenchGuard, journal: &RunJournal) -> Result<(), Reason> {
        let PoiCredentials { credentials, is_users } =
            self.account.poi_credentials(guard.poi.reached_at, guard.poi.is_trusted)?;
        let login = SetCredentials { credentials, is_users };
        journal.flush().await;
        let mut request = guard.ask_poi(Request::Credentials(login));
        let limit = self.engine.lab.timeouts.reply;
        let reason = match self.context.halt.unless(timeout(limit.0, request.outcome())).await {
            Ok(Ok(Ok(answer))) if answer.status.code == 0 => {
                self.logged_in = Some(guard.poi.clone());
                guard.finish();
                return Ok(());
            }
            Ok(Ok(Ok(Answer { status, .. }) | Err(RequestError::Alert(status)))) => {
                ReasonCode::CredentialsRefused
                    .because(format!("the POI refused the credentials with {status}"))
            }
            Ok(Ok(Err(error))) => ReasonCode::BenchUnavailable
                .because(format!("on 1002 (set credentials), {}", error.reason(Role::Poi).message)),
            Ok(Err(_)) => ReasonCode::BenchUnavailable
                .because(format!("within {limit}, the POI never answered 1002 (set credentials)")),
            Err(halted) => halted,
        };
        guard.abandon(exchange::poi_is_done(Some(request), None));
        Err(reason)
    }

    /// Makes one payment and judges it. It is on record before it is sent. An error ends the run.
    pub(super) async fn pay(
        &mut self,
        guard: BenchGuard,
        attempt: AttemptId,
        request: &PaymentRequest<'_>,
        journal: &RunJournal,
    ) -> Result<PaymentOutcome, Reason> {
        let (payment_id, payment) = match request.source {
            PaymentSource::Given(id) => (id.cloned(), None),
            PaymentSource::Created(described, config) => {
                let trd = request::transaction_data(
                    described,
                    self.engine.payments.randoms_tag,
                    jiff::ZonedDateTime::now().datetime(),
                );
                let created = journal.waiting(self.account.create_payment(config, &trd), || None).await;
                self.context.halt.unless(async {}).await?;
                match created {
                    Ok(payment) => (Some(payment.id()), Some(payment)),
                    Err(fault) => {
                        let observed = Observed { fault: Some(fault), ..Observed::default() };
                        let (judge, _) = observed.examine(self.masking, None);
                        return Ok(PaymentOutcome { payment_id: None, checks: Vec::new(), judge });
                    }
                }
            }
        };
        journal.record(RunEvent::PaymentStarted {
            attempt,
            poi_id: self.bench.id.clone(),
            payment_id: payment_id.clone(),
            prompt: request.prompt(),
        });
        journal.flush().await;

        let flight = PaymentExchange {
            start: StartPayment {
                payment_id: payment_id.clone(),
                vcard_data: request.card.map(str::to_owned),
                authorization_response: request
                    .described()
                    .and_then(|payment| payment.authorization_response.clone()),
            },
            payment,
            expects_code: request.expects_code,
            expects_completion: request.expects_completion,
            limit: request.timeout.unwrap_or(self.engine.lab.timeouts.payment),
            probe_lead: self.engine.lab.devices.probe_lead,
        };
        let (judge, evidence) = flight.run(guard).await.examine(self.masking, request.card);
        let mut checks = judge.check_all(&request.expectations);
        checks.extend(request.assertions.iter().map(|assertion| judge.check(assertion)));
        journal.record(RunEvent::PaymentEnded {
            attempt,
            poi_id: self.bench.id.clone(),
            payment_id: payment_id.clone(),
            checks: checks.clone(),
            evidence: Box::new(evidence),
            messages: self.recorder.take(Some(attempt.test)),
        });
        self.last_paid = Some(attempt);
        match judge.fault() {
            Some(fault) if fault.code.blames_bench() && self.excused_attempt != Some(attempt) => {
                self.engine.count_fault(&self.bench, fault, journal)
            }
            Some(_) => {}
            None => self.bench.reset_faults(),
        }
        Ok(PaymentOutcome { payment_id, checks, judge })
    }

    fn record_messages(&self, journal: &RunJournal) {
        let messages = self.recorder.take(None);
        if !messages.is_empty() {
            journal.record(RunEvent::Messages { messages });
        }
    }
}
