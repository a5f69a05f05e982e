//! A bench in the hands of a run: waiting for it, logging it in, and making one payment on it.

use std::sync::Arc;

use tokio::time::timeout;

use super::{
    Engine, Terms,
    flight::{self, Flight},
    order::{self, Order, Origin},
};
use crate::{
    emv::Masking,
    judge::{Judge, Observed},
    lab::{Bench, Device, Recording, Trouble, Turn},
    model::{Check, PaymentId, Reason, ReasonCode, Role, RunEvent, Step},
    protocol::{Answer, Login, Request, StartPayment},
    store::RunJournal,
    switcloud::{Account, Admittance},
};

/// How often a POI that drops or garbles its credentials is sent them before the run gives up.
const LOGIN_TRIES: u32 = 3;

pub struct Station {
    pub(super) engine: Engine,
    pub(super) terms: Terms,
    pub(super) bench: Arc<Bench>,
    masking: Masking,
    recording: Recording,
    account: Account,
    /// The connection that has taken the credentials.
    logged_in: Option<Device>,
    uses_probe: bool,
    last_paid: Option<Step>,
    /// An attempt whose faults are likely the test's, since another bench has had one too.
    pub excused: Option<Step>,
}

/// A payment that has been made and judged.
pub struct Paid {
    pub payment_id: Option<PaymentId>,
    pub checks: Vec<Check>,
    pub judge: Judge,
}

impl Station {
    /// Waits for a bench that the run holds, and starts the run on it.
    pub async fn start(
        engine: &Engine,
        bench: Arc<Bench>,
        terms: &Terms,
        journal: &RunJournal,
    ) -> Result<Self, Reason> {
        let masking = if terms.options.keep_card_data { Masking::PinsOnly } else { Masking::Full };
        let probe = terms.probe_at(&bench);
        let mut station = Self {
            engine: engine.clone(),
            terms: terms.clone(),
            last_paid: None,
            excused: None,
            masking,
            recording: Recording::start(bench.clone(), masking),
            account: terms.tenancy.account(&bench.id),
            logged_in: None,
            uses_probe: false,
            bench,
        };
        station.wait(probe == Some(true), None, journal).await?;
        station.uses_probe = probe.unwrap_or_else(|| station.bench.has_had_probe());
        journal.record(RunEvent::RunStarted { poi_id: station.bench.id.clone(), probe: station.uses_probe });
        Ok(station)
    }

    pub(super) fn has_paid(&self, step: Step) -> bool {
        self.last_paid == Some(step)
    }

    pub async fn log_in_again(&mut self, journal: &RunJournal) -> Result<(), Reason> {
        self.logged_in = None;
        self.prepare(journal).await
    }

    /// Logs the POI in, unless it is.
    pub async fn prepare(&mut self, journal: &RunJournal) -> Result<(), Reason> {
        self.logged_in_turn(false, None, journal).await.map(Turn::finish)
    }

    /// Waits until the bench can take this order. An error ends the run.
    pub(super) async fn ready(
        &mut self,
        step: Step,
        order: &Order<'_>,
        journal: &RunJournal,
    ) -> Result<Turn, Reason> {
        if let Some(gate) = &self.terms.gate {
            let held = RunEvent::PaymentHeld { step, poi_id: self.bench.id.clone(), prompt: order.prompt() };
            self.terms.halt.unless(gate.pass(held, journal)).await??;
        }
        let with_probe = order.probe.unwrap_or(self.uses_probe) && order.card.is_some();
        self.logged_in_turn(with_probe, Some(step), journal).await
    }

    async fn logged_in_turn(
        &mut self,
        with_probe: bool,
        step: Option<Step>,
        journal: &RunJournal,
    ) -> Result<Turn, Reason> {
        let mut tries = 0;
        loop {
            let turn = self.wait(with_probe, step, journal).await;
            self.record_messages(journal);
            let turn = turn?;
            if self.logged_in.as_ref() == Some(&turn.poi) {
                return Ok(turn);
            }
            tries += 1;
            let logged_in = self.log_in(turn, journal).await;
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

    async fn wait(&self, with_probe: bool, step: Option<Step>, journal: &RunJournal) -> Result<Turn, Reason> {
        let limit = self.engine.lab.timeouts.bench;
        let is_replaceable = self.terms.is_pooled && (step.is_none() || step != self.last_paid);
        let hindrance =
            |otherwise: &str| self.bench.hindrance(with_probe).unwrap_or_else(|| otherwise.to_owned());
        let turn = async {
            tokio::select! {
                biased;
                () = self.bench.drops_out(Some(self.uses_probe)), if is_replaceable => Err(hindrance("the bench has left its pool")),
                turn = timeout(limit.0, self.bench.turn(with_probe)) => {
                    turn.map_err(|_| format!("after {limit}, {}", hindrance("the bench was not free")))
                }
            }
        };
        let turn = journal.waiting(self.terms.halt.unless(turn), || self.bench.hindrance(with_probe)).await?;
        let turn = turn.map_err(|why| ReasonCode::BenchUnavailable.because(why))?;
        // The flush may have outlasted the wait, and a cancel have come meanwhile.
        self.terms.halt.unless(async { turn }).await
    }

    async fn log_in(&mut self, mut turn: Turn, journal: &RunJournal) -> Result<(), Reason> {
        let Admittance { credentials, is_users } =
            self.account.admittance(turn.poi.reached_at, turn.poi.is_trusted)?;
        let login = Login { credentials, is_users };
        journal.flush().await;
        let mut request = turn.ask_poi(Request::Credentials(login));
        let limit = self.engine.lab.timeouts.reply;
        let reason = match self.terms.halt.unless(timeout(limit.0, request.outcome())).await {
            Ok(Ok(Ok(answer))) if answer.status.code == 0 => {
                self.logged_in = Some(turn.poi.clone());
                turn.finish();
                return Ok(());
            }
            Ok(Ok(Ok(Answer { status, .. }) | Err(Trouble::Alert(status)))) => ReasonCode::CredentialsRefused
                .because(format!("the POI refused the credentials with {status}")),
            Ok(Ok(Err(trouble))) => ReasonCode::BenchUnavailable
                .because(format!("on 1002 (set credentials), {}", trouble.reason(Role::Poi).message)),
            Ok(Err(_)) => ReasonCode::BenchUnavailable
                .because(format!("within {limit}, the POI never answered 1002 (set credentials)")),
            Err(halted) => halted,
        };
        turn.abandon(flight::quiet(Some(request), None));
        Err(reason)
    }

    /// Makes one payment and judges it. It is on record before it is sent. An error ends the run.
    pub(super) async fn pay(
        &mut self,
        turn: Turn,
        step: Step,
        order: &Order<'_>,
        journal: &RunJournal,
    ) -> Result<Paid, Reason> {
        let (payment_id, payment) = match order.origin {
            Origin::Users(id) => (id.cloned(), None),
            Origin::Ours(described, config) => {
                let trd = order::transaction_data(
                    described,
                    self.engine.payments.randoms_tag,
                    jiff::ZonedDateTime::now().datetime(),
                );
                let created = journal.waiting(self.account.create_payment(config, &trd), || None).await;
                self.terms.halt.unless(async {}).await?;
                match created {
                    Ok(payment) => (Some(payment.id()), Some(payment)),
                    Err(fault) => {
                        let observed = Observed { fault: Some(fault), ..Observed::default() };
                        let (judge, _) = observed.examine(self.masking, None);
                        return Ok(Paid { payment_id: None, checks: Vec::new(), judge });
                    }
                }
            }
        };
        journal.record(RunEvent::PaymentStarted {
            step,
            poi_id: self.bench.id.clone(),
            payment_id: payment_id.clone(),
            prompt: order.prompt(),
        });
        journal.flush().await;

        let flight = Flight {
            start: StartPayment {
                payment_id: payment_id.clone(),
                vcard_data: order.card.map(str::to_owned),
                authorization_response: order
                    .described()
                    .and_then(|payment| payment.authorization_response.clone()),
            },
            payment,
            expects_code: order.expects_code,
            expects_completion: order.expects_completion,
            limit: order.timeout.unwrap_or(self.engine.lab.timeouts.payment),
            probe_lead: self.engine.lab.devices.probe_lead,
        };
        let (judge, evidence) = flight.fly(turn).await.examine(self.masking, order.card);
        let mut checks = judge.check_all(&order.expectations);
        checks.extend(order.assertions.iter().map(|assertion| judge.check(assertion)));
        journal.record(RunEvent::PaymentEnded {
            step,
            poi_id: self.bench.id.clone(),
            payment_id: payment_id.clone(),
            checks: checks.clone(),
            evidence: Box::new(evidence),
            messages: self.recording.take(Some(step.test)),
        });
        self.last_paid = Some(step);
        match judge.fault() {
            Some(fault) if fault.code.blames_bench() && self.excused != Some(step) => {
                self.engine.blame(&self.bench, fault, journal)
            }
            Some(_) => {}
            None => self.bench.forgive(),
        }
        Ok(Paid { payment_id, checks, judge })
    }

    fn record_messages(&self, journal: &RunJournal) {
        let messages = self.recording.take(None);
        if !messages.is_empty() {
            journal.record(RunEvent::Messages { messages });
        }
    }
}
