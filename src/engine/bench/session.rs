//! A bench while a run holds it: waiting until it is ready, and sending its POI the credentials.

use std::sync::Arc;

use tokio::time::timeout;

use super::card_history::CardHistories;
use crate::{
    emv::Masking,
    engine::{
        payment::{replies::poi_is_done, request::PaymentRequest},
        run::context::RunContext,
    },
    lab::{Bench, BenchGuard, Device, Pending, ProbeUse, RequestError, TranscriptRecorder},
    model::{AttemptId, Reason, ReasonCode, Role, RunEvent},
    protocol::{Answer, Request, SetCredentials},
    store::RunJournal,
    switcloud::{BenchAccount, PoiCredentials},
};

/// How often a POI that loses its credentials is sent them before the run gives up.
const LOGIN_TRIES: u32 = 3;

/// One run's use of one bench. It is not the glossary's session, which is a wiki's. The methods
/// that make a payment are in `pay.rs`.
pub struct BenchSession {
    pub context: Arc<RunContext>,
    pub bench: Arc<Bench>,
    pub(super) masking: Masking,
    pub(super) recorder: TranscriptRecorder,
    pub(super) account: BenchAccount,
    /// The attempt that the latest payment belonged to.
    pub(super) last_paid: Option<AttemptId>,
    /// An attempt whose faults do not count against this bench, because the test caused one on
    /// another bench too.
    pub excused_attempt: Option<AttemptId>,
    /// The connection that has accepted the credentials.
    logged_in: Option<Device>,
    pub(super) probe: ProbeUse,
    pub(super) card_histories: CardHistories,
}

impl BenchSession {
    pub(super) async fn start(
        context: Arc<RunContext>,
        bench: Arc<Bench>,
        journal: &RunJournal,
    ) -> Result<Self, Reason> {
        let masking = if context.options.keep_card_data {
            Masking::PinsOnly
        } else {
            Masking::Full
        };
        let probe = context.probe_use(&bench);
        let mut session = Self {
            masking,
            recorder: bench.record_messages(masking),
            account: context.backend.account(&bench.id),
            last_paid: None,
            excused_attempt: None,
            logged_in: None,
            probe: ProbeUse::Never,
            card_histories: CardHistories::default(),
            context,
            bench,
        };
        // Unless the run insists on a probe, whether it uses one is settled only when the POI is
        // there.
        let awaited = if probe == ProbeUse::Always {
            probe
        } else {
            ProbeUse::Never
        };
        session.lock(awaited, None, journal).await?;
        let uses_probe = session.bench.needs_probe(probe);
        session.probe = Some(uses_probe).into();
        journal.record(RunEvent::RunStarted {
            poi_id: session.bench.id.clone(),
            probe: uses_probe,
        });
        Ok(session)
    }

    /// Sends the POI its credentials, unless it has them.
    pub async fn log_in(&mut self, journal: &RunJournal) -> Result<(), Reason> {
        let guard = self.lock_logged_in(ProbeUse::Never, None, journal).await?;
        guard.finish();
        Ok(())
    }

    pub async fn log_in_again(&mut self, journal: &RunJournal) -> Result<(), Reason> {
        self.logged_in = None;
        self.log_in(journal).await
    }

    /// Waits until the bench can make this payment. An error ends the attempt.
    pub async fn lock_for(
        &mut self,
        attempt: AttemptId,
        request: &PaymentRequest<'_>,
        journal: &RunJournal,
    ) -> Result<BenchGuard, Reason> {
        if let Some(gate) = &self.context.gate {
            let held = RunEvent::PaymentHeld {
                attempt,
                poi_id: self.bench.id.clone(),
                prompt: request.prompt(),
            };
            self.context.halt.unless(gate.hold(held, journal)).await??;
        }
        let probe = match (request.card, request.probe) {
            (None, _) => ProbeUse::Never,
            (Some(_), None) => self.probe,
            (Some(_), asked) => asked.into(),
        };
        self.lock_logged_in(probe, Some(attempt), journal).await
    }

    async fn lock_logged_in(
        &mut self,
        probe: ProbeUse,
        attempt: Option<AttemptId>,
        journal: &RunJournal,
    ) -> Result<BenchGuard, Reason> {
        let mut tries = 0;
        loop {
            let guard = self.lock(probe, attempt, journal).await;
            self.record_messages(journal);
            let guard = guard?;
            if self.logged_in.as_ref() == Some(&guard.poi) {
                return Ok(guard);
            }
            tries += 1;
            let sent = self.send_credentials(guard, journal).await;
            self.record_messages(journal);
            match sent {
                Err(reason)
                    if reason.code == ReasonCode::CredentialsRefused || tries >= LOGIN_TRIES =>
                {
                    return Err(reason);
                }
                // This POI accepts its credentials and then reconnects, every time.
                Ok(()) if tries > LOGIN_TRIES => {
                    return Err(ReasonCode::BenchUnavailable.because("the POI keeps reconnecting"));
                }
                _ => {}
            }
        }
    }

    /// Waits for the bench's devices, for at most `timeouts.bench`.
    async fn lock(
        &self,
        probe: ProbeUse,
        attempt: Option<AttemptId>,
        journal: &RunJournal,
    ) -> Result<BenchGuard, Reason> {
        let Self { context, bench, .. } = self;
        let limit = context.engine.lab.timeouts.bench;
        let is_replaceable = context.is_pooled && (attempt.is_none() || attempt != self.last_paid);
        let why = |otherwise: &str| {
            bench
                .why_not_ready(probe)
                .unwrap_or_else(|| otherwise.to_owned())
        };
        let ready = async {
            tokio::select! {
                biased;
                () = bench.drops_out(self.probe), if is_replaceable => {
                    Err(why("the bench has left its pool"))
                }
                guard = timeout(limit.0, bench.lock(probe)) => {
                    guard.map_err(|_| format!("after {limit}, {}", why("the bench was not free")))
                }
            }
        };
        let ready = context.halt.unless(ready);
        let locked = journal
            .waiting(ready, || bench.why_not_ready(probe))
            .await?;
        let guard = locked.map_err(|why| ReasonCode::BenchUnavailable.because(why))?;
        // The journal's flush may have taken longer than the wait, and the run may have been
        // cancelled meanwhile.
        context.halt.check()?;
        Ok(guard)
    }

    async fn send_credentials(
        &mut self,
        mut guard: BenchGuard,
        journal: &RunJournal,
    ) -> Result<(), Reason> {
        let PoiCredentials {
            credentials,
            came_with_run,
        } = self
            .account
            .poi_credentials(guard.poi.reached_at, guard.poi.trust)?;
        let login = SetCredentials {
            credentials,
            came_with_run,
        };
        journal.flush().await;
        let mut request = guard.ask_poi(Request::Credentials(login));
        let accepted = self.wait_for_acceptance(&mut request).await;
        if accepted.is_ok() {
            self.logged_in = Some(guard.poi.clone());
            guard.finish();
        } else {
            guard.abandon(poi_is_done(Some(request), None));
        }
        accepted
    }

    async fn wait_for_acceptance(&self, request: &mut Pending) -> Result<(), Reason> {
        let limit = self.context.engine.lab.timeouts.reply;
        let reply = timeout(limit.0, request.outcome());
        let Ok(reply) = self.context.halt.unless(reply).await? else {
            let why = format!("within {limit}, the POI never answered 1002 (set credentials)");
            return Err(ReasonCode::BenchUnavailable.because(why));
        };
        match reply {
            Ok(answer) if answer.status.code == 0 => Ok(()),
            Ok(Answer { status, .. }) | Err(RequestError::Alert(status)) => {
                let why = format!("the POI refused the credentials with {status}");
                Err(ReasonCode::CredentialsRefused.because(why))
            }
            Err(error) => {
                let cause = error.reason(Role::Poi).message;
                let why = format!("on 1002 (set credentials), {cause}");
                Err(ReasonCode::BenchUnavailable.because(why))
            }
        }
    }

    fn record_messages(&self, journal: &RunJournal) {
        let messages = self.recorder.take(None);
        if !messages.is_empty() {
            journal.record(RunEvent::Messages { messages });
        }
    }
}
