//! What a run's events do to its row and to the rows of its attempts. No I/O.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    model::{AttemptId, HeldPayment, PoiId, ReasonCode, Run, RunEvent, RunId, RunState, Timestamp, Verdict},
    text::named_enum,
};

named_enum! {
    pub enum AttemptState as "attempt state" {
        /// Any bench of the run's pool may claim it.
        Offered = "offered",
        Queued = "queued",
        Started = "started",
        /// A payment is on record, and so counts as sent.
        Sent = "sent",
        /// Spoiled, and followed by another.
        Retried = "retried",
        Settled = "settled",
    }
}

pub type Projections = BTreeMap<RunId, RunProjection>;

pub struct RunProjection {
    /// What the rows beside it know the run by.
    pub number: u64,
    pub run: Run,
    pub stopping: Option<RunState>,
    /// More tests may come, so the last verdict does not end the run.
    pub is_open: bool,
    pub not_applicable: u32,
    /// The attempts that have their verdict, as far as the events at hand are about them.
    pub ended: BTreeSet<AttemptId>,
    pub changes: Changes,
}

/// What the events of one commit have done.
#[derive(Default)]
pub struct Changes {
    pub attempts: BTreeMap<AttemptId, AttemptRow>,
    /// More of the run has changed than its counts.
    pub is_beyond_progress: bool,
    /// The run's task has something to act on.
    pub affects_control: bool,
}

pub struct AttemptRow {
    pub state: AttemptState,
    pub poi_id: Option<PoiId>,
    pub verdict: Option<Verdict>,
    pub reason: Option<ReasonCode>,
    pub first_event: u64,
    pub last_event: u64,
}

impl RunProjection {
    /// Takes an event and gives it its number. `None` if it comes too late to be part of the run.
    pub fn take(&mut self, event: &RunEvent, at: Timestamp) -> Option<u64> {
        let run = &mut self.run;
        let is_redundant = match event {
            RunEvent::RunStopping { .. } => self.stopping.is_some(),
            RunEvent::SessionEnded => !self.is_open,
            RunEvent::RunContinued { held } => run.held.as_ref().is_none_or(|hold| hold.event != *held),
            _ => event.attempt().is_some_and(|attempt| self.ended.contains(&attempt)),
        };
        if is_redundant || run.state.has_ended() {
            return None;
        }
        run.last_event += 1;
        if let RunEvent::TestEnded { attempt, .. } = event {
            self.ended.insert(*attempt);
        }
        self.changes.is_beyond_progress |= run.waiting.is_some()
            || !matches!(
                event,
                RunEvent::TestStarted { .. }
                    | RunEvent::PaymentStarted { .. }
                    | RunEvent::PaymentEnded { .. }
                    | RunEvent::CaseEnded { .. }
                    | RunEvent::TestEnded { .. }
            );
        if matches!(event, RunEvent::RunStarted { .. } | RunEvent::RunEnded { .. })
            || event.attempt().is_some()
        {
            run.waiting = None;
        }
        self.changes.affects_control |= matches!(
            event,
            RunEvent::RunStopping { .. }
                | RunEvent::RunEnded { .. }
                | RunEvent::RunContinued { .. }
                | RunEvent::TestReturned { .. }
                | RunEvent::TestEnded { retried: true, .. }
        );
        match event {
            RunEvent::Messages { .. } | RunEvent::BenchQuarantined { .. } => {}
            RunEvent::PaymentHeld { attempt, poi_id, prompt } => {
                run.held = Some(HeldPayment {
                    event: run.last_event,
                    test: attempt.test,
                    poi_id: poi_id.clone(),
                    prompt: prompt.clone(),
                });
            }
            RunEvent::RunContinued { .. } => run.held = None,
            RunEvent::TestReturned { attempt, .. } => _ = self.advance(*attempt, AttemptState::Offered),
            RunEvent::RunQueued { tests, .. } | RunEvent::TestsAdded { tests } => run.tests += tests,
            RunEvent::SessionStarted => {
                (self.is_open, run.state, run.started_at) = (true, RunState::Running, Some(at))
            }
            RunEvent::SessionEnded => self.is_open = false,
            RunEvent::Objection { message } => run.objections.push(message.clone()),
            RunEvent::RunWaiting { message } => run.waiting = Some(message.clone()),
            RunEvent::RunStarted { poi_id, probe } => {
                run.state = RunState::Running;
                if run.pool.is_none() {
                    run.poi_id.get_or_insert_with(|| poi_id.clone());
                    run.probe.get_or_insert(*probe);
                }
                run.started_at.get_or_insert(at);
            }
            RunEvent::RunStopping { state } => self.stopping = Some(*state),
            RunEvent::RunEnded { state, verdict, .. } => {
                (run.state, run.verdict, run.ended_at, run.held) = (*state, Some(*verdict), Some(at), None);
            }
            RunEvent::TestStarted { attempt, poi_id, .. } => {
                self.advance(*attempt, AttemptState::Started).poi_id = Some(poi_id.clone())
            }
            RunEvent::PaymentStarted { attempt, poi_id, .. }
            | RunEvent::PaymentEnded { attempt, poi_id, .. } => {
                let is_pooled = run.pool.is_some();
                let row = self.advance(*attempt, AttemptState::Sent);
                // A script on several benches stays filed under its first.
                if is_pooled {
                    row.poi_id = Some(poi_id.clone());
                }
            }
            RunEvent::CaseEnded { attempt, trail } => {
                let has_paid = trail.path.iter().any(|entry| entry.payment_id.is_some());
                self.advance(*attempt, if has_paid { AttemptState::Sent } else { AttemptState::Started });
            }
            RunEvent::TestEnded { attempt, verdict, reason, retried: true, .. } => {
                let spoiled = self.advance(*attempt, AttemptState::Retried);
                (spoiled.verdict, spoiled.reason) =
                    (Some(*verdict), reason.as_ref().map(|reason| reason.code));
                let bench = spoiled.poi_id.clone();
                self.advance(attempt.again(), self.state_of_new_attempts()).poi_id = bench;
            }
            RunEvent::TestEnded { attempt, verdict, reason, .. } => {
                let reason = reason.as_ref().map(|reason| reason.code);
                run.counts.add(*verdict);
                self.not_applicable += u32::from(reason == Some(ReasonCode::NotApplicable));
                let row = self.advance(*attempt, AttemptState::Settled);
                (row.verdict, row.reason) = (Some(*verdict), reason);
            }
        }
        Some(self.run.last_event)
    }

    pub fn state_of_new_attempts(&self) -> AttemptState {
        if self.run.pool.is_some() && !self.is_open { AttemptState::Offered } else { AttemptState::Queued }
    }

    /// The event that ends the run, if its last test has been settled.
    pub fn ending(&self) -> Option<RunEvent> {
        let Run { state, counts, tests, .. } = self.run;
        (!state.has_ended() && !self.is_open && counts.total() == tests).then(|| RunEvent::RunEnded {
            state: self.stopping.unwrap_or(RunState::Finished),
            verdict: counts
                .verdict(self.stopping.is_none() && self.run.objections.is_empty(), self.not_applicable),
            counts,
        })
    }

    fn advance(&mut self, attempt: AttemptId, state: AttemptState) -> &mut AttemptRow {
        let seq = self.run.last_event;
        let fresh = AttemptRow {
            state,
            poi_id: None,
            verdict: None,
            reason: None,
            first_event: seq,
            last_event: seq,
        };
        let row = self.changes.attempts.entry(attempt).or_insert(fresh);
        (row.state, row.last_event) = (state, seq);
        row
    }
}
