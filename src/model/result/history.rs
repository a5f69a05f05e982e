//! One test's results across runs.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::model::{Labels, PoiId, ReasonCode, RunId, Timestamp, Verdict};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct History {
    /// Among these results it FAILed and later passed, with its definition, its configuration, the
    /// run's labels and the POI or pool all unchanged.
    pub flaky: bool,
    /// Newest first.
    pub items: Vec<HistoryEntry>,
}

/// A test's result in one run.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[schema(as = Appearance)]
pub struct HistoryEntry {
    pub run: RunId,
    pub created_at: Timestamp,
    pub suite: Option<String>,
    #[schema(value_type = BTreeMap<String, String>)]
    pub labels: Labels,
    pub index: u32,
    /// The same for as long as the test and its configuration are.
    pub revision: String,
    pub pool: Option<String>,
    pub poi_id: Option<PoiId>,
    pub attempts: u32,
    pub verdict: Verdict,
    pub reason: Option<ReasonCode>,
}

impl History {
    /// How many results a history has unless asked otherwise.
    pub const USUAL_LENGTH: usize = 20;

    pub fn of(items: Vec<HistoryEntry>) -> Self {
        let undoes = |newer: &HistoryEntry, older: &HistoryEntry| {
            (older.verdict, newer.verdict) == (Verdict::Fail, Verdict::Pass)
                && (&older.revision, &older.labels) == (&newer.revision, &newer.labels)
                && (older.poi_id == newer.poi_id || older.pool.is_some() && older.pool == newer.pool)
        };
        let flaky =
            items.iter().enumerate().any(|(at, newer)| items[at..].iter().any(|older| undoes(newer, older)));
        Self { flaky, items }
    }
}
