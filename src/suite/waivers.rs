//! Reads and checks waivers.

use std::path::Path;

use super::{files, rules};
use crate::{
    document::{Diagnostics, KeyPath, Violation},
    model::{MAX_WAIVER_BYTES, MAX_WAIVERS, Tolerated, Waiver},
};

const LACKS_ACTUAL: &str = "a waiver needs `actual`: the wrong value that it tolerates, a map of \
    them by field, or \"*\" for any; `swittest waivers RUN --reason TEXT --expires DATE` prints \
    such waivers for a run's failures";

/// Reads a file that is a list of waivers. A file with only comments has none.
pub fn read(path: &Path) -> Result<Vec<Waiver>, Diagnostics> {
    let check =
        |all: &Option<Vec<Waiver>>| violations(all.as_deref().unwrap_or_default(), KeyPath::ROOT);
    files::read(path, check).map(Option::unwrap_or_default)
}

pub fn violations(waivers: &[Waiver], at: &KeyPath) -> Vec<Violation> {
    if waivers.len() > MAX_WAIVERS {
        return vec![
            at.key(MAX_WAIVERS)
                .violation(format!("a run has at most {MAX_WAIVERS} waivers")),
        ];
    }
    waivers
        .iter()
        .enumerate()
        .flat_map(|(index, waiver)| violations_of(waiver, &at.key(index)))
        .collect()
}

fn violations_of(waiver: &Waiver, at: &KeyPath) -> Vec<Violation> {
    let mut violations = Vec::new();
    let mut refuse = |key: &str, why: &str| violations.push(at.key(key).violation(why));
    if waiver.test.trim().is_empty() {
        refuse("test", "give the ID or the name of a test");
    }
    if waiver.payment == Some(0) {
        refuse("payment", "a test's payments count from 1");
    }
    if waiver.reason.trim().is_empty() {
        refuse("reason", "a waiver must say why the failure is accepted");
    }
    if waiver.fields.is_empty() {
        refuse("fields", "name the checks that may fail, or \"*\" for all");
    }
    for (index, field) in waiver.fields.iter().enumerate() {
        violations.extend(rules::name(field, at.key("fields").key(index)));
    }
    if waiver.bytes() > MAX_WAIVER_BYTES {
        let message = format!(
            "a waiver has at most {} KiB of text",
            MAX_WAIVER_BYTES >> 10
        );
        violations.push(at.clone().violation(message));
        return violations;
    }
    match &waiver.actual {
        None => violations.push(at.clone().violation(LACKS_ACTUAL)),
        Some(Tolerated::InEveryField(_)) => {}
        Some(Tolerated::ByField(values)) => {
            let keys: Vec<_> = values.keys().collect();
            violations.extend(unmatched(&waiver.fields, &keys, at));
        }
    }
    violations
}

/// Reports each field that has no key in `actual`, and each key that is no field. Either would
/// cover nothing.
fn unmatched(fields: &[String], keys: &[&String], at: &KeyPath) -> Vec<Violation> {
    let overlap =
        |field: &str, key: &str| Waiver::names_field(field, key) || Waiver::names_field(key, field);
    let mut violations = Vec::new();
    for (index, field) in fields.iter().enumerate() {
        if !keys.iter().any(|key| overlap(field, key)) {
            let at = at.key("fields").key(index);
            violations.push(at.violation("`actual` has no value for this field"));
        }
    }
    for key in keys {
        if !fields.iter().any(|field| overlap(field, key)) {
            let at = at.key("actual").key(key);
            violations.push(at.violation("this field is not among `fields`"));
        }
    }
    violations
}
