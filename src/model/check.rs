//! One expectation, held against what the terminal reported.

use serde::{Deserialize, Serialize};
use utoipa::{PartialSchema, ToSchema};

use super::Reason;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Check {
    /// The expectation's path, such as `authorization.outcome_parameter_set.cvm`.
    pub field: String,
    pub expected: String,
    /// Null when there was no value to compare; `reason` then says why.
    pub actual: Option<String>,
    /// For a tag whose bits have names: those that differ.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub differences: Vec<String>,
    #[serde(flatten)]
    #[schema(inline)]
    pub result: CheckResult,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "Written", try_from = "Written")]
pub enum CheckResult {
    Held,
    /// With a reason when the terminal reported no value at all.
    Failed(Option<Reason>),
    Unchecked(Reason),
}

#[derive(Serialize, Deserialize, ToSchema)]
struct Written {
    /// Null when the check could not be made.
    ok: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<Reason>,
}

impl From<CheckResult> for Written {
    fn from(result: CheckResult) -> Self {
        match result {
            CheckResult::Held => Self { ok: Some(true), reason: None },
            CheckResult::Failed(reason) => Self { ok: Some(false), reason },
            CheckResult::Unchecked(reason) => Self { ok: None, reason: Some(reason) },
        }
    }
}

impl TryFrom<Written> for CheckResult {
    type Error = &'static str;

    fn try_from(written: Written) -> Result<Self, Self::Error> {
        match written.ok {
            Some(true) => Ok(Self::Held),
            Some(false) => Ok(Self::Failed(written.reason)),
            None => written.reason.map(Self::Unchecked).ok_or("an unchecked check has no reason"),
        }
    }
}

impl PartialSchema for CheckResult {
    fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
        Written::schema()
    }
}

impl ToSchema for CheckResult {}

impl Check {
    /// Why the check could not be made.
    pub fn doubt(&self) -> Option<&Reason> {
        if let CheckResult::Unchecked(reason) = &self.result { Some(reason) } else { None }
    }

    /// What was found, and how it differs.
    pub fn found_in_full(&self) -> String {
        self.differences.iter().fold(self.found(), |found, difference| format!("{found}; {difference}"))
    }

    /// What was found, in words: the value, or why there is none.
    pub fn found(&self) -> String {
        match (&self.actual, &self.result) {
            (Some(actual), _) => actual.clone(),
            (None, CheckResult::Failed(Some(reason)) | CheckResult::Unchecked(reason)) => {
                format!("nothing ({})", reason.message)
            }
            (None, _) => "nothing".to_owned(),
        }
    }
}
