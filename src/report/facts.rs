//! What a terminal reported in a payment, under the names that checks use.

use crate::{
    emv::{Decoded, Kept, Tag, outcome::Structure},
    model::{Evidence, FieldPath, Group, Part},
};

/// Where a tag repeats, the first counts, as it does for a check. Values may be masked.
pub fn of(evidence: &Evidence) -> Vec<(FieldPath, String)> {
    let mut facts: Vec<_> =
        evidence.status_code.map(|code| (FieldPath::StatusCode, code.to_string())).into_iter().collect();
    for (part, kept) in
        [(Part::Authorization, &evidence.authorization), (Part::Completion, &evidence.completion)]
    {
        for (path, value) in kept.iter().flat_map(|kept| of_part(part, kept)) {
            if facts.iter().all(|(known, _)| *known != path) {
                facts.push((path, value));
            }
        }
    }
    facts
}

fn of_part(part: Part, kept: &Kept) -> Vec<(FieldPath, String)> {
    let mut facts = Vec::new();
    gather(part, Group::TransactionData, &Decoded::of_kept(kept).unwrap_or_default(), &mut facts);
    facts
}

fn gather(part: Part, group: Group, list: &[Decoded], facts: &mut Vec<(FieldPath, String)>) {
    for Decoded { tag, value, children, .. } in list {
        match (children, *tag, Structure::of(*tag)) {
            (Some(children), Tag::DATA_RECORD, _) => gather(part, Group::DataRecord, children, facts),
            (Some(children), Tag::DISCRETIONARY_DATA, _) => {
                gather(part, Group::DiscretionaryData, children, facts)
            }
            (Some(children), ..) => gather(part, group, children, facts),
            (None, _, Some(structure)) => {
                let bytes = hex::decode(value).unwrap_or_default();
                let fields = structure.fields().iter();
                facts.extend(fields.filter_map(|field| {
                    Some((FieldPath::Coded(part, structure, field), field.read(&bytes)?))
                }));
            }
            (None, tag, None) => facts.push((FieldPath::Value(part, group, tag), value.clone())),
        }
    }
}
