//! Tracks the fields and logs that a POI failed to write, until a later write replaces them. This
//! keeps a verdict from being based on data that the POI meant to change.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::value::RawValue;

use crate::emv::{Log, RawReport, ReportField, UnreplacedRefusal};

const OTHER_KEYS: [&str; 2] = ["state", "trd"];

#[derive(Default)]
pub struct RefusedWrites {
    /// The reason for the most recent refusal.
    pub latest: Option<String>,
    pub payment: Option<UnreplacedRefusal>,
    /// The logs whose latest write was refused.
    pub logs: BTreeSet<Log>,
}

impl RefusedWrites {
    /// Records a refused write to the payment. If the body does not show which fields it meant to
    /// set, every part of the report that has been written counts as out of date.
    pub fn payment_refused(&mut self, why: String, body: &[u8], report: &RawReport) {
        let mut stale = BTreeSet::new();
        if let Some(earlier) = self.payment.take() {
            stale = earlier.fields;
        }
        match intended_fields(body) {
            Some(fields) => stale.extend(fields),
            None => stale.extend(written_fields(report)),
        }
        self.payment = Some(UnreplacedRefusal {
            why: why.clone(),
            fields: stale,
        });
        self.latest = Some(why);
    }

    /// Records an accepted write to the payment, which brings the fields that it sets up to date.
    pub fn payment_accepted(&mut self, body: &[u8]) {
        let Some(refusal) = &mut self.payment else {
            return;
        };
        let stale = &mut refusal.fields;
        let keys = keys_with_values(body).unwrap_or_default();
        for field in fields_named(&keys) {
            stale.remove(&field);
            // These fields contain an outcome, which supersedes a refused `outcome_status`.
            if matches!(field, ReportField::Authorization | ReportField::Completion) {
                stale.remove(&ReportField::OutcomeStatus);
            }
        }
        if stale.is_empty() {
            self.payment = None;
        }
    }

    /// Records a refused write to the logs. If the body does not name known logs, all count as out
    /// of date.
    pub fn logs_refused(&mut self, why: String, body: &[u8]) {
        match intended_logs(body) {
            Some(logs) => self.logs.extend(logs),
            None => self.logs.extend(Log::ALL.iter().copied()),
        }
        self.latest = Some(why);
    }
}

/// Returns the fields that a body meant to set, or `None` if the body does not show them.
fn intended_fields(body: &[u8]) -> Option<Vec<ReportField>> {
    let keys = keys_with_values(body)?;
    let fields = fields_named(&keys);
    let has_only_other_keys = keys.iter().all(|key| OTHER_KEYS.contains(&key.as_str()));
    if fields.is_empty() && !has_only_other_keys {
        return None;
    }
    Some(fields)
}

/// Returns the logs that a body meant to set, or `None` unless each of its keys names a log.
fn intended_logs(body: &[u8]) -> Option<Vec<Log>> {
    let mut logs = Vec::new();
    for key in keys_with_values(body)? {
        logs.push(key.parse::<Log>().ok()?);
    }
    Some(logs)
}

/// Returns the keys whose values are neither null nor empty, or `None` if the body is not a JSON
/// object.
fn keys_with_values(body: &[u8]) -> Option<Vec<String>> {
    let entries: BTreeMap<String, &RawValue> = serde_json::from_slice(body).ok()?;
    let mut keys = Vec::new();
    for (key, value) in entries {
        if !matches!(value.get(), "null" | "\"\"") {
            keys.push(key);
        }
    }
    Some(keys)
}

fn fields_named(keys: &[String]) -> Vec<ReportField> {
    keys.iter().filter_map(|key| field_named(key)).collect()
}

fn field_named(key: &str) -> Option<ReportField> {
    ReportField::ALL
        .iter()
        .copied()
        .find(|field| field.name() == key)
}

fn written_fields(report: &RawReport) -> Vec<ReportField> {
    let mut fields = Vec::new();
    if report.authorization.is_some() {
        fields.push(ReportField::Authorization);
    }
    if report.completion.is_some() {
        fields.push(ReportField::Completion);
    }
    fields
}
