//! What the writes that were refused would have changed, for as long as no later write has replaced it.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::value::RawValue;

use crate::emv::{Log, RawReport};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Field {
    OutcomeStatus,
    Authorization,
    Completion,
    PinBlock,
}

/// The keys of a payment that a verdict rests on.
const FIELDS: [(&str, Field); 4] = [
    ("outcome_status", Field::OutcomeStatus),
    ("authorization", Field::Authorization),
    ("completion", Field::Completion),
    ("pin_block", Field::PinBlock),
];
const OTHER_KEYS: [&str; 2] = ["state", "trd"];

#[derive(Default)]
pub struct RefusedWrites {
    /// Why the latest of them was refused.
    pub latest: Option<String>,
    /// Why a write to the payment was refused, and the fields that have not been written since.
    payment: Option<(String, BTreeSet<Field>)>,
    /// The logs whose latest write was refused.
    pub logs: BTreeSet<Log>,
}

impl RefusedWrites {
    /// Why the payment may not be what the terminal meant to write.
    pub fn unreplaced(&self) -> Option<&str> {
        self.payment.as_ref().map(|(why, _)| why.as_str())
    }

    /// If the body does not tell what it was about, it may have been about anything in the report.
    pub fn refuse_payment(&mut self, why: String, body: &[u8], report: &RawReport) {
        let is_known =
            |key: &String| OTHER_KEYS.contains(&&**key) || FIELDS.iter().any(|(name, _)| name == key);
        let lost: Vec<_> = match keys_with_values(body).map(|keys| (fields(&keys), keys)) {
            Some((fields, keys)) if !fields.is_empty() || keys.iter().all(is_known) => fields,
            _ => written(report),
        };
        let earlier = self.payment.take().into_iter().flat_map(|(_, fields)| fields);
        self.payment = Some((why.clone(), earlier.chain(lost).collect()));
        self.latest = Some(why);
    }

    pub fn accept_payment(&mut self, body: &[u8]) {
        let Some((_, lost)) = &mut self.payment else { return };
        for field in fields(&keys_with_values(body).unwrap_or_default()) {
            lost.remove(&field);
            // A later outcome says what a refused status would have said.
            if matches!(field, Field::Authorization | Field::Completion) {
                lost.remove(&Field::OutcomeStatus);
            }
        }
        self.payment.take_if(|(_, lost)| lost.is_empty());
    }

    pub fn refuse_logs(&mut self, why: String, body: &[u8]) {
        let keys = keys_with_values(body);
        let named = keys.and_then(|keys| keys.iter().map(|key| key.parse().ok()).collect::<Option<Vec<_>>>());
        self.logs.extend(named.unwrap_or_else(|| Log::ALL.to_vec()));
        self.latest = Some(why);
    }
}

/// `None` if the body is not a JSON object.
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

fn fields(keys: &[String]) -> Vec<Field> {
    FIELDS
        .into_iter()
        .filter(|(name, _)| keys.iter().any(|key| key == name))
        .map(|(_, field)| field)
        .collect()
}

fn written(report: &RawReport) -> Vec<Field> {
    let parts = [(&report.authorization, Field::Authorization), (&report.completion, Field::Completion)];
    parts.into_iter().filter(|(text, _)| text.is_some()).map(|(_, field)| field).collect()
}
