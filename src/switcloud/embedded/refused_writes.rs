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
        let is_known = |key: &String| OTHER_KEYS.contains(&&**key) || field_named(key).is_some();
        let stale: Vec<_> = match keys_with_values(body).map(|keys| (fields(&keys), keys)) {
            Some((fields, keys)) if !fields.is_empty() || keys.iter().all(is_known) => fields,
            _ => written_fields(report),
        };
        let earlier = self
            .payment
            .take()
            .into_iter()
            .flat_map(|refusal| refusal.fields);
        self.payment = Some(UnreplacedRefusal {
            why: why.clone(),
            fields: earlier.chain(stale).collect(),
        });
        self.latest = Some(why);
    }

    /// Records an accepted write to the payment, which brings the fields that it sets up to date.
    pub fn payment_accepted(&mut self, body: &[u8]) {
        let Some(UnreplacedRefusal { fields: stale, .. }) = &mut self.payment else {
            return;
        };
        for field in fields(&keys_with_values(body).unwrap_or_default()) {
            stale.remove(&field);
            // These fields contain an outcome, which supersedes a refused `outcome_status`.
            if matches!(field, ReportField::Authorization | ReportField::Completion) {
                stale.remove(&ReportField::OutcomeStatus);
            }
        }
        self.payment.take_if(|refusal| refusal.fields.is_empty());
    }

    /// Records a refused write to the logs. If the body does not name known logs, all count as out
    /// of date.
    pub fn logs_refused(&mut self, why: String, body: &[u8]) {
        let keys = keys_with_values(body);
        let named = keys.and_then(|keys| {
            keys.iter()
                .map(|key| key.parse().ok())
                .collect::<Option<Vec<_>>>()
        });
        self.logs.extend(named.unwrap_or_else(|| Log::ALL.to_vec()));
        self.latest = Some(why);
    }
}

/// Returns the keys whose values are neither null nor empty, or `None` if the body is not a JSON
/// object.
fn keys_with_values(body: &[u8]) -> Option<Vec<String>> {
    let entries: BTreeMap<String, &RawValue> = serde_json::from_slice(body).ok()?;
    Some(
        entries
            .into_iter()
            .filter(|(_, value)| !matches!(value.get(), "null" | "\"\""))
            .map(|(key, _)| key)
            .collect(),
    )
}

fn fields(keys: &[String]) -> Vec<ReportField> {
    keys.iter().filter_map(|key| field_named(key)).collect()
}

fn field_named(key: &str) -> Option<ReportField> {
    ReportField::ALL
        .iter()
        .copied()
        .find(|field| field.name() == key)
}

fn written_fields(report: &RawReport) -> Vec<ReportField> {
    let parts = [
        (&report.authorization, ReportField::Authorization),
        (&report.completion, ReportField::Completion),
    ];
    parts
        .into_iter()
        .filter(|(text, _)| text.is_some())
        .map(|(_, field)| field)
        .collect()
}
