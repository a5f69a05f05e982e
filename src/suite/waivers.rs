//! Reads and checks waivers.

use std::path::Path;

use super::{files, rules};
use crate::{
    document::{Diagnostics, KeyPath, Violation},
    model::{MAX_WAIVERS, Waiver},
};

/// A waiver is stored with each result that it covers, so it is kept small.
const MAX_BYTES: usize = 4 << 10;

/// Reads a file that is a list of waivers. A file with only comments has none.
pub fn read(path: &Path) -> Result<Vec<Waiver>, Diagnostics> {
    let check = |all: &Option<Vec<Waiver>>| violations(all.as_deref().unwrap_or_default(), KeyPath::ROOT);
    files::read(path, check).map(Option::unwrap_or_default)
}

pub fn violations(waivers: &[Waiver], at: &KeyPath) -> Vec<Violation> {
    if waivers.len() > MAX_WAIVERS {
        return vec![at.key(MAX_WAIVERS).violation(format!("a run has at most {MAX_WAIVERS} waivers"))];
    }
    waivers.iter().enumerate().flat_map(|(index, waiver)| violations_of(waiver, &at.key(index))).collect()
}

fn violations_of(waiver: &Waiver, at: &KeyPath) -> Vec<Violation> {
    let Waiver { test, fields, reason, ticket, labels, .. } = waiver;
    let mut violations = Vec::from_iter(rules::name(test, at.key("test")));
    if reason.trim().is_empty() {
        violations.push(at.key("reason").violation("a waiver must say why the failure is accepted"));
    }
    if fields.is_empty() {
        violations.push(at.key("fields").violation("name the checks that may fail, or \"*\" for all"));
    }
    violations.extend(
        fields
            .iter()
            .enumerate()
            .filter_map(|(index, field)| rules::name(field, at.key("fields").key(index))),
    );
    let texts =
        [test, reason].into_iter().chain(fields).chain(ticket).chain(labels.keys()).chain(labels.values());
    if texts.map(String::len).sum::<usize>() > MAX_BYTES {
        violations
            .push(at.clone().violation(format!("a waiver has at most {} KiB of text", MAX_BYTES >> 10)));
    }
    violations
}
