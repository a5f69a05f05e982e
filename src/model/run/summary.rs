//! A run, as it is served.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    model::{Counts, PoiId, RunId, Timestamp, Verdict},
    text::{join, named_enum, plural},
};

/// How many objections a run keeps. One is enough to decide its verdict.
pub const MAX_OBJECTIONS: usize = 20;

/// Free-form names and values that describe a run, such as the firmware's version.
pub type Labels = BTreeMap<String, String>;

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
    pub pool: Option<String>,
    pub suite: Option<String>,
    #[schema(value_type = BTreeMap<String, String>)]
    pub labels: Labels,
    pub priority: i32,
    /// The run whose stored tests this one runs again.
    pub rerun_of: Option<RunId>,
    /// The run whose evidence this one judges anew, with no terminal.
    pub rejudge_of: Option<RunId>,
    /// Whether cards go to the probe; null until the run starts.
    pub probe: Option<bool>,
    /// What the run is waiting for.
    pub waiting: Option<String>,
    /// The payment that waits for a person, in a run with `step`.
    pub held: Option<HeldPayment>,
    pub warnings: Vec<String>,
    /// How many tests do not apply because of each capability.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub left_out: BTreeMap<String, u32>,
    /// What a wiki page showed, besides the tests' verdicts, that keeps the run from passing.
    pub objections: Vec<String>,
    pub created_at: Timestamp,
    pub started_at: Option<Timestamp>,
    pub ended_at: Option<Timestamp>,
    /// The number of the run's latest event.
    pub last_event: u64,
}

impl Run {
    /// Says where the run takes place, as `POI …` or `pool …`.
    pub fn place(&self) -> Option<String> {
        let pool = self.pool.as_ref().map(|pool| format!("pool {pool}"));
        pool.or_else(|| self.poi_id.as_ref().map(|id| format!("POI {id}")))
    }

    /// Says how many tests each capability left out, if any did.
    pub fn left_out(&self) -> Option<String> {
        let each = self
            .left_out
            .iter()
            .map(|(name, count)| format!("{} by `{name}`", plural(*count as usize, "test")));
        (!self.left_out.is_empty()).then(|| join(each, ", "))
    }

    /// Returns the time from the run's start to its end.
    pub fn seconds(&self) -> Option<f64> {
        Some(self.ended_at?.0.duration_since(self.started_at?.0).as_secs_f64())
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[schema(as = Hold)]
pub struct HeldPayment {
    /// The number of its `payment_held` event.
    pub event: u64,
    pub test: u32,
    pub poi_id: PoiId,
    pub prompt: Option<String>,
}
