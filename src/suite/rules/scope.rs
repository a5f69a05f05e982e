//! The rules for a configuration scope: the lengths of its values, and that its lists name entries
//! that exist.

use std::ops::RangeInclusive;

use indexmap::IndexMap;

use crate::{
    document::{KeyPath, Violation},
    emv::{Hex, tlv},
    model::{BinScope, CapkScope, CrScope, EmvScope, Scope},
    text::Unknown,
};

pub fn scope(scope: &Scope, at: &KeyPath) -> Vec<Violation> {
    match scope {
        Scope::Emv(scope) => emv_scope(scope, at),
        Scope::Capk(scope) => capk_scope(scope, at),
        Scope::Cr(scope) => cr_scope(scope, at),
        Scope::Bin(scope) => bin_scope(scope, at),
    }
}

fn emv_scope(scope: &EmvScope, at: &KeyPath) -> Vec<Violation> {
    let mut violations = Vec::new();
    for (key, emv) in &scope.emvs {
        let at = at.key("emvs").key(key);
        let is_hex = emv.kernel.bytes().all(|digit| digit.is_ascii_hexdigit());
        if !is_hex || !matches!(emv.kernel.len(), 1 | 2) {
            let message = "a kernel is one or two hex digits, such as 02";
            violations.push(at.key("kernel").violation(message));
        }
        violations.extend(length(&emv.aid, 1..=16, at.key("aid")));
        if let Err(error) = tlv::parse(&emv.tlv) {
            violations.push(at.key("tlv").violation(format!("broken TLV {error}")));
        }
    }
    for (key, list) in &scope.emv_lists {
        let at = at.key("emv_lists").key(key);
        violations.extend(members(&list.emvs, "emvs", &scope.emvs, &at));
    }
    let config = &scope.emv_config;
    for (key, list) in [
        ("emv_nominal_list", Some(&config.emv_nominal_list)),
        ("emv_failsafe_list", config.emv_failsafe_list.as_ref()),
    ] {
        if let Some(list) = list {
            let at = at.key("emv_config").key(key);
            violations.extend(dangling(list, "emv_lists", &scope.emv_lists, at));
        }
    }
    violations
}

fn capk_scope(scope: &CapkScope, at: &KeyPath) -> Vec<Violation> {
    let mut violations = Vec::new();
    for (key, capk) in &scope.capks {
        let at = at.key("capks").key(key);
        violations.extend(length(&capk.rid, 5..=5, at.key("rid")));
        violations.extend(length(&capk.index, 1..=1, at.key("index")));
        violations.extend(length(&capk.modulus, 1..=512, at.key("modulus")));
        violations.extend(length(&capk.exponent, 1..=3, at.key("exponent")));
    }
    let at = at.key("capk_list");
    violations.extend(members(&scope.capk_list.capks, "capks", &scope.capks, &at));
    violations
}

fn cr_scope(scope: &CrScope, at: &KeyPath) -> Vec<Violation> {
    let mut violations = Vec::new();
    for (key, cr) in &scope.crs {
        let at = at.key("crs").key(key);
        violations.extend(length(&cr.rid, 5..=5, at.key("rid")));
        violations.extend(length(&cr.index, 1..=1, at.key("index")));
        violations.extend(length(&cr.serial_number, 3..=3, at.key("serial_number")));
    }
    let at = at.key("cr_list");
    violations.extend(members(&scope.cr_list.crs, "crs", &scope.crs, &at));
    violations
}

fn bin_scope(scope: &BinScope, at: &KeyPath) -> Vec<Violation> {
    let mut violations = Vec::new();
    for (key, bin) in &scope.bins {
        if bin.min_range > bin.max_range {
            let at = at.key("bins").key(key).key("min_range");
            violations.push(at.violation("min_range is above max_range"));
        }
    }
    for (key, list) in &scope.bin_lists {
        let at = at.key("bin_lists").key(key);
        violations.extend(members(&list.bins, "bins", &scope.bins, &at));
    }
    let at = at.key("bin_config");
    let lists = &scope.bin_config.bin_lists;
    violations.extend(members(lists, "bin_lists", &scope.bin_lists, &at));
    violations
}

/// Reports the members of a list that name nothing in `map`. In the document, both list and map are
/// named `key`.
fn members<T>(
    members: &[String],
    key: &str,
    map: &IndexMap<String, T>,
    at: &KeyPath,
) -> Vec<Violation> {
    members
        .iter()
        .enumerate()
        .filter_map(|(index, member)| dangling(member, key, map, at.key(key).key(index)))
        .collect()
}

fn dangling<T>(
    wanted: &str,
    key: &str,
    map: &IndexMap<String, T>,
    at: KeyPath,
) -> Option<Violation> {
    if map.contains_key(wanted) {
        return None;
    }
    let known = map.keys().map(String::as_str);
    Some(at.violation(Unknown::new(&format!("entry of {key}"), wanted, known)))
}

fn length(bytes: &Hex, allowed: RangeInclusive<usize>, at: KeyPath) -> Option<Violation> {
    let why = bytes.check_length(allowed).err()?;
    Some(at.violation(why))
}
