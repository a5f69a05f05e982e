//! What differs between two runs.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::model::{Run, Verdict};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct RunDiff {
    pub before: Run,
    pub after: Run,
    /// In the order of the second run, and then the tests that only the first has.
    pub changes: Vec<Change>,
    /// How many tests have the same verdict and the same results in both.
    pub unchanged: u32,
}

/// A test that came out differently. Tests are matched by name.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Change {
    pub name: String,
    /// Null if that run has no such test.
    pub before: Option<Side>,
    pub after: Option<Side>,
    pub differences: Vec<Difference>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Side {
    pub index: u32,
    pub verdict: Option<Verdict>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Difference {
    /// From 1.
    pub payment: u32,
    /// As a check names it.
    pub field: String,
    /// Null if it was not reported.
    pub before: Option<String>,
    pub after: Option<String>,
}
