//! From a field's path to its value.

use std::time::Duration;

use indexmap::IndexSet;

use super::{
    Judge, NoValue,
    matcher::Actual,
    source::{Found, Repeats, Source},
};
use crate::{
    emv::{
        List, Tag,
        outcome::{Field, Structure},
    },
    model::{FieldPath, Group, Part},
};

/// A shorter delay of swittest's own does not keep a duration from being shown.
const NEGLIGIBLE_DELAY: Duration = Duration::from_millis(100);

impl Judge {
    /// A field's value, masked, for showing it or for FitNesse to compare.
    pub fn read(&self, field: FieldPath) -> Result<String, NoValue> {
        match (field, self.look_up(field)?) {
            (FieldPath::Presence(.., asked), Actual::Presence(is_present)) => {
                Ok((is_present == asked).to_string())
            }
            (FieldPath::Duration, _) if self.own_delay > NEGLIGIBLE_DELAY.max(self.duration / 2) => {
                Err(NoValue::not_checked(format!(
                    "{} ms of the duration may be swittest's own",
                    millis(self.own_delay)
                )))
            }
            (_, actual) => Ok(actual.show(&self.masker)),
        }
    }

    /// Every field of the authorization and the completion that can be read, with its value.
    pub fn fields(&self) -> Vec<(FieldPath, String)> {
        let mut paths = IndexSet::from([FieldPath::StatusCode]);
        for part in [Part::Authorization, Part::Completion] {
            self.part(part)
                .list
                .iter()
                .for_each(|list| gather(part, Group::TransactionData, list, &mut paths));
        }
        paths.into_iter().filter_map(|path| Some((path, self.read(path).ok()?))).collect()
    }

    pub(super) fn look_up(&self, field: FieldPath) -> Result<Actual<'_>, NoValue> {
        let unfinished = self.fault.clone().map(NoValue::Unknowable);
        match (field, field.part()) {
            (FieldPath::Duration, _) => unfinished.map_or(
                Ok(Actual::Number { value: millis(self.duration), too_high_by: millis(self.own_delay) }),
                Err,
            ),
            (_, None) => {
                match self.status_code {
                    Some(code) => Ok(Actual::Number { value: code.into(), too_high_by: 0 }),
                    None => Err(unfinished
                        .unwrap_or_else(|| NoValue::NotReported("the POI gave no status code".into()))),
                }
            }
            (_, Some(Part::Restart)) => in_signal(self.restart_signal()?, field),
            // An authorization is the payment's first word, and a completion its last.
            (_, Some(part @ Part::Authorization)) => self.in_part(self.part(part), Repeats::First, field),
            (_, Some(part @ Part::Completion)) => self.in_part(self.part(part), Repeats::Last, field),
        }
    }

    /// Transaction data that the part lacks may be the PIN block, or be in the log of all tags.
    fn in_part<'a>(
        &'a self,
        part: &'a Source,
        repeats: Repeats,
        field: FieldPath,
    ) -> Result<Actual<'a>, NoValue> {
        in_source(part, repeats, field, |tag| {
            let pin_block = if tag == Tag::PIN_DATA { self.pin_block.as_ref() } else { Ok(&None) };
            if let Ok(Some(counted)) = pin_block {
                return Ok(Some(Found { counted, all: vec![counted], repeats, source: part.kind }));
            }
            match self.all_tags.find(&[], &[tag], repeats)? {
                None => pin_block.map(|_| None).map_err(NoValue::clone),
                found => Ok(found),
            }
        })
    }
}

pub(super) fn in_signal(signal: &Source, field: FieldPath) -> Result<Actual<'_>, NoValue> {
    in_source(signal, Repeats::First, field, |_| Ok(None))
}

fn in_source<'a>(
    source: &'a Source,
    repeats: Repeats,
    field: FieldPath,
    elsewhere: impl Fn(Tag) -> Result<Option<Found<'a>>, NoValue>,
) -> Result<Actual<'a>, NoValue> {
    let find = |group: Group, tag| match source.find(group.containers(), &[tag], repeats)? {
        None if group == Group::TransactionData => elsewhere(tag),
        found => Ok(found),
    };
    match field {
        FieldPath::Coded(_, structure, field) => coded(source, repeats, structure, field).map(Actual::Name),
        FieldPath::Value(_, group, tag) => {
            Ok(find(group, tag)?.map_or(Actual::Absent(group, tag), Actual::Value))
        }
        FieldPath::Presence(_, group, tag, _) => Ok(Actual::Presence(find(group, tag)?.is_some())),
        FieldPath::StatusCode | FieldPath::Duration => unreachable!("these are in no part"),
    }
}

fn coded(source: &Source, repeats: Repeats, structure: Structure, field: &Field) -> Result<String, NoValue> {
    // A second request to the user interface is the one for a restart, and does not replace the first.
    let repeats = if structure == Structure::UserInterface { Repeats::First } else { repeats };
    let found = source.find(&[], structure.tags(), repeats)?;
    let element = found.ok_or_else(|| NoValue::NotReported(format!("there is no {structure}")))?.counted;
    if element.is_masked() {
        return Err(NoValue::not_checked(format!("the {structure} is masked in the evidence")));
    }
    field
        .read(&element.value)
        .ok_or_else(|| NoValue::NotReported(format!("the {structure} ends before this field")))
}

fn gather(part: Part, group: Group, list: &List, paths: &mut IndexSet<FieldPath>) {
    for element in &list.elements {
        if let Some(structure) = Structure::of(element.tag) {
            paths.extend(structure.fields().iter().map(|field| FieldPath::Coded(part, structure, field)));
        } else if element.tag.is_constructed() {
            gather(part, Group::of_container(element.tag).unwrap_or(group), &element.children, paths);
        } else {
            paths.insert(FieldPath::Value(part, group, element.tag));
        }
    }
}

fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}
