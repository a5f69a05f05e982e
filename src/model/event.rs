//! The record of a run. Everything that a user reads about a run is derived from these events.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    Check, Counts, Evidence, Message, PaymentId, PoiId, Reason, RunState, Timestamp, Trail, Verdict,
};

/// An event, with the number that the store gave it. A run's events count from 1 with no gap.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Event {
    pub seq: u64,
    pub at: Timestamp,
    #[serde(flatten)]
    pub what: RunEvent,
}

/// One attempt at one test: the unit of work.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
pub struct Step {
    /// The test's index in the run, from 0.
    pub test: u32,
    /// From 1.
    pub attempt: u32,
}

impl Step {
    pub fn first(test: u32) -> Self {
        Self { test, attempt: 1 }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum RunEvent {
    RunQueued {
        tests: u32,
        warnings: Vec<String>,
    },
    /// The first event of a run whose tests are added as it goes.
    SessionStarted,
    TestsAdded {
        tests: u32,
    },
    /// The run cannot pass, whatever its tests' verdicts.
    Objection {
        message: String,
    },
    /// No further test is added.
    SessionEnded,
    /// The run cannot go on yet.
    RunWaiting {
        message: String,
    },
    /// A session has one for each bench that it takes.
    RunStarted {
        poi_id: PoiId,
        /// Whether cards go to the probe.
        probe: bool,
    },
    TestStarted {
        #[serde(flatten)]
        step: Step,
        name: String,
        poi_id: PoiId,
    },
    /// On disk before the payment is sent.
    PaymentStarted {
        #[serde(flatten)]
        step: Step,
        poi_id: PoiId,
        payment_id: Option<PaymentId>,
        prompt: Option<String>,
    },
    PaymentEnded {
        #[serde(flatten)]
        step: Step,
        poi_id: PoiId,
        payment_id: Option<PaymentId>,
        checks: Vec<Check>,
        evidence: Box<Evidence>,
        messages: Vec<Message>,
    },
    /// Just before the `test_ended` of a script's case.
    CaseEnded {
        #[serde(flatten)]
        step: Step,
        trail: Trail,
    },
    TestEnded {
        #[serde(flatten)]
        step: Step,
        name: String,
        verdict: Verdict,
        reason: Option<Reason>,
    },
    /// Messages that belong to no payment.
    Messages {
        messages: Vec<Message>,
    },
    /// No further payment starts, and the run will end in this state.
    RunStopping {
        state: RunState,
    },
    /// Always the last event.
    RunEnded {
        state: RunState,
        verdict: Verdict,
        counts: Counts,
    },
}

impl RunEvent {
    /// The value of `type`.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::RunQueued { .. } => "run_queued",
            Self::SessionStarted => "session_started",
            Self::TestsAdded { .. } => "tests_added",
            Self::Objection { .. } => "objection",
            Self::SessionEnded => "session_ended",
            Self::RunWaiting { .. } => "run_waiting",
            Self::RunStarted { .. } => "run_started",
            Self::TestStarted { .. } => "test_started",
            Self::PaymentStarted { .. } => "payment_started",
            Self::PaymentEnded { .. } => "payment_ended",
            Self::CaseEnded { .. } => "case_ended",
            Self::TestEnded { .. } => "test_ended",
            Self::Messages { .. } => "messages",
            Self::RunStopping { .. } => "run_stopping",
            Self::RunEnded { .. } => "run_ended",
        }
    }

    pub fn step(&self) -> Option<Step> {
        match self {
            Self::TestStarted { step, .. }
            | Self::PaymentStarted { step, .. }
            | Self::PaymentEnded { step, .. }
            | Self::CaseEnded { step, .. }
            | Self::TestEnded { step, .. } => Some(*step),
            _ => None,
        }
    }
}
