//! A run and its results, as they are served.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    Check, Config, Counts, Definition, Evidence, PaymentId, PoiId, Reason, RunEvent, RunId, Timestamp, Trail,
    Verdict,
};
use crate::text::named_enum;

/// How many objections a run keeps. One is enough to decide its verdict.
pub const MAX_OBJECTIONS: usize = 20;

named_enum! {
    pub enum RunState as "run state" {
        Queued = "queued",
        Running = "running",
        Finished = "finished",
        Cancelled = "cancelled",
        Interrupted = "interrupted",
    }
}

impl RunState {
    pub fn has_ended(self) -> bool {
        !matches!(self, Self::Queued | Self::Running)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Run {
    pub id: RunId,
    pub state: RunState,
    /// Null until the run ends.
    pub verdict: Option<Verdict>,
    pub counts: Counts,
    /// How many tests the run has.
    pub tests: u32,
    /// The POI that the run was asked of, or the first that a session used.
    pub poi_id: Option<PoiId>,
    pub suite: Option<String>,
    /// Whether cards go to the probe; null until the run starts.
    pub probe: Option<bool>,
    /// What the run is waiting for.
    pub waiting: Option<String>,
    pub warnings: Vec<String>,
    /// What a wiki page showed, besides the tests' verdicts, that keeps the run from passing.
    pub objections: Vec<String>,
    pub created_at: Timestamp,
    pub started_at: Option<Timestamp>,
    pub ended_at: Option<Timestamp>,
    /// The number of the run's latest event.
    pub last_event: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct TestResult {
    pub index: u32,
    pub name: String,
    /// The bench that the test ran on.
    pub poi_id: Option<PoiId>,
    /// Null until the test ends.
    pub verdict: Option<Verdict>,
    pub reason: Option<Reason>,
    pub payments: Vec<PaymentResult>,
    /// For a script's case: the way that it took.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trail: Option<Trail>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct PaymentResult {
    pub payment_id: Option<PaymentId>,
    pub poi_id: PoiId,
    pub checks: Vec<Check>,
    /// Null while the payment is in flight, and if the daemon died meanwhile.
    pub evidence: Option<Evidence>,
}

impl TestResult {
    pub fn new(index: u32, name: String) -> Self {
        Self { index, name, poi_id: None, verdict: None, reason: None, payments: Vec::new(), trail: None }
    }

    /// Adds an event to its test among those under way, and gives that test if it has ended.
    pub fn gather(under_way: &mut HashMap<u32, Self>, event: RunEvent) -> Option<Self> {
        let index = event.step()?.test;
        let test = under_way.entry(index).or_insert_with(|| Self::new(index, String::new()));
        test.apply(event);
        test.verdict.and_then(|_| under_way.remove(&index))
    }

    /// Adds what one of this test's events says.
    pub fn apply(&mut self, event: RunEvent) {
        match event {
            RunEvent::TestStarted { name, poi_id, .. } => (self.name, self.poi_id) = (name, Some(poi_id)),
            RunEvent::PaymentStarted { payment_id, poi_id, .. } => {
                self.payments.push(PaymentResult { payment_id, poi_id, checks: Vec::new(), evidence: None });
            }
            RunEvent::PaymentEnded { payment_id, poi_id, checks, evidence, .. } => {
                if let Some(payment) = self
                    .payments
                    .iter_mut()
                    .rfind(|payment| payment.payment_id == payment_id && payment.poi_id == poi_id)
                {
                    (payment.checks, payment.evidence) = (checks, Some(*evidence));
                }
            }
            RunEvent::CaseEnded { trail, .. } => self.trail = Some(trail),
            RunEvent::TestEnded { name, verdict, reason, .. } => {
                (self.name, self.verdict, self.reason) = (name, Some(verdict), reason);
            }
            _ => {}
        }
    }

    /// A case's trail has its payments' checks, and others besides.
    pub fn checks(&self) -> impl Iterator<Item = &Check> {
        let of_payments =
            self.payments.iter().filter(|_| self.trail.is_none()).flat_map(|payment| &payment.checks);
        of_payments.chain(self.trail.iter().flat_map(|trail| &trail.path).flat_map(|step| &step.checks))
    }
}

/// A test's result, with the definition and the configuration that it ran with.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct TestDetail {
    #[serde(flatten)]
    pub result: TestResult,
    pub definition: Definition,
    pub config: Config,
}
