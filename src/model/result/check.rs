//! The result of comparing one expectation with what the terminal reported.

use serde::{Deserialize, Serialize};
use utoipa::{PartialSchema, ToSchema};

use crate::model::Reason;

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
    /// For a tag that was reported with several values: which they are, and which one counts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    #[serde(flatten)]
    #[schema(inline)]
    pub result: CheckResult,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "CheckResultJson", try_from = "CheckResultJson")]
pub enum CheckResult {
    Held,
    /// The check failed. It has a reason if the terminal reported no value that could be compared, and negating
    /// such a check does not make it hold.
    Failed(Option<Reason>),
    Unchecked(Reason),
}

#[derive(Serialize, Deserialize, ToSchema)]
struct CheckResultJson {
    /// Null when the check could not be made.
    ok: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<Reason>,
}

impl From<CheckResult> for CheckResultJson {
    fn from(result: CheckResult) -> Self {
        match result {
            CheckResult::Held => Self { ok: Some(true), reason: None },
            CheckResult::Failed(reason) => Self { ok: Some(false), reason },
            CheckResult::Unchecked(reason) => Self { ok: None, reason: Some(reason) },
        }
    }
}

impl TryFrom<CheckResultJson> for CheckResult {
    type Error = &'static str;

    fn try_from(written: CheckResultJson) -> Result<Self, Self::Error> {
        match written.ok {
            Some(true) => Ok(Self::Held),
            Some(false) => Ok(Self::Failed(written.reason)),
            None => written.reason.map(Self::Unchecked).ok_or("an unchecked check has no reason"),
        }
    }
}

impl PartialSchema for CheckResult {
    fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
        CheckResultJson::schema()
    }
}

impl ToSchema for CheckResult {}

impl Check {
    /// Why the check could not be made.
    pub fn unchecked_reason(&self) -> Option<&Reason> {
        if let CheckResult::Unchecked(reason) = &self.result { Some(reason) } else { None }
    }

    /// The field, what was expected of it and what was found, in a line.
    pub fn summary(&self) -> String {
        format!("{}: expected {}, got {}", self.field, self.expected, self.found_in_full())
    }

    /// Returns the bits that differ and the note, if there are any.
    pub fn remarks(&self) -> impl Iterator<Item = &String> {
        self.differences.iter().chain(&self.note)
    }

    /// What was found, with the remarks on it.
    pub fn found_in_full(&self) -> String {
        self.remarks().fold(self.found(), |found, remark| format!("{found}; {remark}"))
    }

    /// What was found, in words: the value if there is one, and why it could not be compared.
    pub fn found(&self) -> String {
        let actual = self.actual.as_deref().unwrap_or("nothing");
        match &self.result {
            CheckResult::Failed(Some(reason)) | CheckResult::Unchecked(reason) => {
                format!("{actual} ({})", reason.message)
            }
            CheckResult::Held | CheckResult::Failed(None) => actual.to_owned(),
        }
    }
}
