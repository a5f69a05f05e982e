//! A run, as it is served.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use utoipa::ToSchema;

use crate::{
    model::{Counts, Environment, Place, PoiId, RunId, Timestamp, Verdict},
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
    /// The run has been cancelled or interrupted, and waits for its payments in flight.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_stopping: bool,
    /// Null until the run ends.
    pub verdict: Option<Verdict>,
    pub counts: Counts,
    /// How many of the FAILs are new.
    #[serde(default)]
    pub new: u32,
    /// How many of the FAILs a waiver covers.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub waived: u32,
    /// How many of the NOT RUN tests do not apply to the terminal.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub not_applicable: u32,
    /// How many results are carried over from the run that this one resumes.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub carried: u32,
    /// How many tests the run has.
    pub tests: u32,
    /// The POI that the run was asked of, or the first that a session used.
    pub poi_id: Option<PoiId>,
    pub pool: Option<String>,
    pub suite: Option<String>,
    #[schema(value_type = BTreeMap<String, String>)]
    pub labels: Labels,
    pub priority: i32,
    /// The run cancels itself at its first FAIL that is not waived.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub fail_fast: bool,
    /// The run whose stored tests this one runs again.
    pub rerun_of: Option<RunId>,
    /// The run whose evidence this one judges anew, with no terminal.
    pub rejudge_of: Option<RunId>,
    /// The run that this one finishes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resume_of: Option<RunId>,
    /// The run is a rejudging, or has only some of the tests of the run that it was made from. A
    /// label never names it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_partial: bool,
    /// The run is part of an exploration, and stays out of every test's history. It also has
    /// `is_partial`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_exploration: bool,
    #[serde(flatten)]
    pub provenance: Provenance,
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
    /// What keeps the run from passing, besides its tests' verdicts: a problem on a wiki page, or
    /// damage in the store.
    pub objections: Vec<String>,
    pub created_at: Timestamp,
    pub started_at: Option<Timestamp>,
    pub ended_at: Option<Timestamp>,
    /// The number of the run's latest event.
    pub last_event: u64,
}

fn is_zero(count: &u32) -> bool {
    *count == 0
}

/// What a report says of how its results were made.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Provenance {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suite_heading: Option<SuiteHeading>,
    /// Absent for a run of a version that did not record it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub swittest_version: Option<String>,
    /// Whether card data is stored unmasked.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub keep_card_data: bool,
}

/// What a suite's file says of the suite.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SuiteHeading {
    pub name: Option<String>,
    pub version: Option<String>,
    pub date: Option<String>,
    pub environment: Option<Environment>,
}

impl Run {
    /// A wiki session has none until it has used a bench.
    pub fn asked_of(&self) -> Option<Place> {
        match &self.pool {
            Some(pool) => Some(Place::Pool(pool.clone())),
            None => self.poi_id.clone().map(Place::Poi),
        }
    }

    /// Adds an objection, unless the run has it already. A run that had passed becomes NON
    /// CONCLUSIVE.
    pub fn object(&mut self, objection: String) {
        if !self.objections.contains(&objection) {
            self.objections.push(objection);
        }
        if self.verdict == Some(Verdict::Pass) {
            self.verdict = Some(Verdict::NonConclusive);
        }
    }

    /// Whether the run passed, or would have passed but for failures that are waived.
    pub fn is_acceptable(&self) -> bool {
        let is_only_waived = self.waived > 0
            && self.counts.pass + self.waived + self.not_applicable == self.counts.total();
        self.verdict == Some(Verdict::Pass)
            || self.state == RunState::Finished && self.objections.is_empty() && is_only_waived
    }

    /// Returns the run's state, and tells a run that stopped itself from one that a person cancelled.
    pub fn state_in_words(&self) -> &'static str {
        let has_unwaived_failure = self.counts.fail > self.waived;
        if self.state == RunState::Cancelled && self.fail_fast && has_unwaived_failure {
            return "stopped at a FAIL";
        }
        self.state.name()
    }

    /// Says how many tests have each verdict, as in `8 passed, 2 failed (1 new, 1 waived)`.
    pub fn tally(&self) -> String {
        let Counts {
            pass,
            fail,
            non_conclusive,
            not_run,
        } = self.counts;
        let mut kinds = Vec::new();
        for (count, kind) in [(self.new, "new"), (self.waived, "waived")] {
            if count > 0 {
                kinds.push(format!("{count} {kind}"));
            }
        }
        let failed = if kinds.is_empty() {
            "failed".to_owned()
        } else {
            format!("failed ({})", kinds.join(", "))
        };
        let others = [
            (fail, &*failed),
            (non_conclusive, "non conclusive"),
            (not_run, "not run"),
        ];
        let shown = [(pass, "passed")]
            .into_iter()
            .chain(others.into_iter().filter(|(count, _)| *count > 0));
        join(shown.map(|(count, word)| format!("{count} {word}")), ", ")
    }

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
        Some(
            self.ended_at?
                .0
                .duration_since(self.started_at?.0)
                .as_secs_f64(),
        )
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct HeldPayment {
    /// The number of its `payment_held` event.
    pub event: u64,
    pub test: u32,
    pub poi_id: PoiId,
    pub prompt: Option<String>,
}
