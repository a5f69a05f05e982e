//! One test's results across runs.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::model::{Labels, PoiId, ReasonCode, RunId, Timestamp, Verdict};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct History {
    /// Among its latest results it FAILed and later passed, with its definition, its configuration,
    /// the run's labels and the POI or pool all unchanged. A test that has since FAILed three times
    /// in a row is not flaky.
    pub flaky: bool,
    /// If its latest PASS or FAIL is a FAIL, and it is not flaky: the first FAIL since it last
    /// passed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub broken_since: Option<HistoryEntry>,
    /// Newest first.
    pub items: Vec<HistoryEntry>,
    /// Pass this as `after` to get older results.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next: Option<RunId>,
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
    /// Whether the test or its configuration was changed just before this result.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub edited: bool,
    pub pool: Option<String>,
    pub poi_id: Option<PoiId>,
    pub attempts: u32,
    pub verdict: Verdict,
    pub reason: Option<ReasonCode>,
}

impl History {
    /// How many results a history has unless asked otherwise.
    pub const USUAL_LENGTH: usize = 20;

    /// After this many FAILs in a row, a test is broken even if it was flaky before.
    const BROKEN_AFTER: usize = 3;

    /// `items` are a test's latest results, newest first.
    pub fn is_flaky(items: &[HistoryEntry]) -> bool {
        let undoes = |newer: &HistoryEntry, older: &HistoryEntry| {
            (older.verdict, newer.verdict) == (Verdict::Fail, Verdict::Pass)
                && (&older.revision, &older.labels) == (&newer.revision, &newer.labels)
                && (older.poi_id == newer.poi_id
                    || older.pool.is_some() && older.pool == newer.pool)
        };
        let since_pass = items
            .iter()
            .take_while(|entry| entry.verdict != Verdict::Pass);
        since_pass
            .filter(|entry| entry.verdict == Verdict::Fail)
            .count()
            < Self::BROKEN_AFTER
            && items
                .iter()
                .enumerate()
                .any(|(at, newer)| items[at..].iter().any(|older| undoes(newer, older)))
    }
}
