//! Looks up the value of a field by its path.

use indexmap::IndexSet;

use super::Judge;
use crate::{
    emv::{
        List, Tag,
        outcome::{NOT_APPLICABLE, START, Structure, StructureField},
    },
    judge::{
        compare::actual::Actual,
        facts::{
            no_value::NoValue,
            signals::first_unread,
            source::{TagMatches, TlvSource},
        },
    },
    model::{FieldPath, Group, Occurrence, Part},
};

/// A delay in swittest up to this long never prevents a payment's duration from being read.
const NEGLIGIBLE_DELAY_MS: u64 = 100;

impl Judge {
    /// Returns a field's masked value, for display or for FitNesse to compare.
    pub fn read(&self, field: FieldPath) -> Result<String, NoValue> {
        match (field, self.look_up(field)?) {
            (FieldPath::Presence(.., asked), Actual::Presence(is_present)) => {
                Ok((is_present == asked).to_string())
            }
            (FieldPath::Duration, Actual::Number { value, too_high_by })
                if too_high_by > NEGLIGIBLE_DELAY_MS.max(value / 2) =>
            {
                Err(NoValue::not_checked(format!(
                    "{too_high_by} ms of the duration may be swittest's own"
                )))
            }
            (_, Actual::AtLeast(_, doubt)) => Err(NoValue::Unknowable(doubt)),
            (_, actual) => Ok(actual.show(&self.masker)),
        }
    }

    /// Returns every readable field of the authorization and the completion, and the main ones of
    /// the whole payment and of the exchanges, with its value. Recordings and comparisons of runs
    /// are made from these.
    pub fn fields(&self) -> Vec<(FieldPath, String)> {
        let mut paths = IndexSet::from([
            FieldPath::StatusCode,
            FieldPath::OutcomeStatus,
            FieldPath::Arqc,
            FieldPath::Reversal,
        ]);
        for part in [Part::Authorization, Part::Completion] {
            if let Ok(list) = &self.facts.part(part).list {
                collect_paths(part, Group::TransactionData, list, &mut paths);
            }
        }
        paths.extend(self.card_paths());
        paths
            .into_iter()
            .filter_map(|path| Some((path, self.read(path).ok()?)))
            .collect()
    }

    /// Returns the readable fields of each signal, or `None` if there is no log of them.
    pub fn signal_fields(&self) -> Option<Vec<Vec<(FieldPath, String)>>> {
        let signals = self.facts.signals.as_ref().ok()?;
        Some(
            signals
                .iter()
                .map(|signal| self.fields_of_signal(signal))
                .collect(),
        )
    }

    fn fields_of_signal(&self, signal: &TlvSource) -> Vec<(FieldPath, String)> {
        let mut paths = IndexSet::new();
        if let Ok(list) = &signal.list {
            collect_paths(Part::Restart, Group::TransactionData, list, &mut paths);
        }
        let mut fields = Vec::new();
        for path in paths {
            if let Ok(actual) = in_signal(signal, path) {
                fields.push((path, actual.show(&self.masker)));
            }
        }
        fields
    }

    pub(super) fn look_up(&self, field: FieldPath) -> Result<Actual<'_>, NoValue> {
        let found = self.look_up_as_reported(field);
        let is_missing = matches!(
            found,
            Err(NoValue::NotReported(_)) | Ok(Actual::Absent(..) | Actual::Presence(false))
        );
        if is_missing && self.may_be_unseen(field) {
            return Err(NoValue::not_checked(format!(
                "the terminal has no adapter, and nobody outside it has reported {field}"
            )));
        }
        found
    }

    /// Whether a POI outside its terminal may lack a field that the terminal has. A host gets only
    /// some of the terminal's data.
    fn may_be_unseen(&self, field: FieldPath) -> bool {
        let Some(outside) = self.facts.outside else {
            return false;
        };
        match field.part() {
            Some(Part::Authorization) if outside.has_host => true,
            Some(Part::Restart) => false,
            Some(part) => !self.facts.written_parts.contains(&part),
            None => field == FieldPath::OutcomeStatus,
        }
    }

    fn look_up_as_reported(&self, field: FieldPath) -> Result<Actual<'_>, NoValue> {
        let facts = &self.facts;
        let unfinished = facts.unfinished.clone().map(NoValue::Unknowable);
        match field {
            FieldPath::Duration => match unfinished {
                Some(unfinished) => Err(unfinished),
                None => Ok(Actual::Number {
                    value: facts.duration_ms,
                    too_high_by: facts.own_delay_ms,
                }),
            },
            FieldPath::StatusCode => match (facts.status_code, unfinished) {
                (Some(code), _) => Ok(Actual::exactly(code.into())),
                (None, Some(unfinished)) => Err(unfinished),
                (None, None) => Err(NoValue::NotReported("the POI gave no status code".into())),
            },
            FieldPath::OutcomeStatus => Ok(Actual::Name(facts.outcome_status.clone()?.to_string())),
            FieldPath::Arqc => {
                let issuer = facts.issuer.clone()?;
                Ok(Actual::Explained(issuer.arqc.to_string(), issuer.causes))
            }
            FieldPath::Reversal => Ok(Actual::Name(facts.reversal.clone()?.to_string())),
            FieldPath::Card(field) => self.in_exchanges(field),
            FieldPath::Coded(part, ..)
            | FieldPath::Value(part, ..)
            | FieldPath::Presence(part, ..) => {
                match part {
                    Part::Restart => in_signal(self.restart_signal()?, field),
                    // If a tag repeats, its first value counts in the authorization and its last in
                    // the completion.
                    Part::Authorization => self.in_part(facts.part(part), Occurrence::First, field),
                    Part::Completion => self.in_part(facts.part(part), Occurrence::Last, field),
                }
            }
        }
    }

    /// Returns the first signal that asks for a restart.
    fn restart_signal(&self) -> Result<&TlvSource, NoValue> {
        let signals = self.facts.signals.as_deref().map_err(NoValue::clone)?;
        let start = FieldPath::Coded(Part::Restart, Structure::Outcome, &START);
        for signal in signals {
            match in_signal(signal, start) {
                Ok(Actual::Name(start)) if start != NOT_APPLICABLE => return Ok(signal),
                Err(no_value @ NoValue::Unknowable(_)) => return Err(no_value),
                _ => {}
            }
        }
        let none = || NoValue::NotReported("no signal asks for a restart".to_owned());
        Err(first_unread(signals).unwrap_or_else(none))
    }

    /// Looks a field up in a part. Transaction data that the part lacks is then looked for in the
    /// PIN block and in the `all_tags` log.
    fn in_part<'a>(
        &'a self,
        part: &'a TlvSource,
        occurrence: Occurrence,
        field: FieldPath,
    ) -> Result<Actual<'a>, NoValue> {
        in_source(part, occurrence, field, |tag| {
            let is_pin_block = tag == Tag::PIN_DATA;
            if is_pin_block && let Ok(Some(counted)) = &self.facts.pin_block {
                return Ok(Some(TagMatches {
                    counted,
                    all: vec![counted],
                    occurrence,
                    source: part.kind,
                }));
            }
            let found = self.facts.all_tags.find(&[], &[tag], occurrence)?;
            match &self.facts.pin_block {
                Err(no_value) if is_pin_block && found.is_none() => Err(no_value.clone()),
                _ => Ok(found),
            }
        })
    }
}

pub(super) fn in_signal(signal: &TlvSource, field: FieldPath) -> Result<Actual<'_>, NoValue> {
    in_source(signal, Occurrence::First, field, |_| Ok(None))
}

fn in_source<'a>(
    source: &'a TlvSource,
    occurrence: Occurrence,
    field: FieldPath,
    fallback: impl Fn(Tag) -> Result<Option<TagMatches<'a>>, NoValue>,
) -> Result<Actual<'a>, NoValue> {
    let find = |group: Group, tag| match source.find(group.containers(), &[tag], occurrence)? {
        None if group == Group::TransactionData => fallback(tag),
        found => Ok(found),
    };
    match field {
        FieldPath::Coded(_, structure, field) => {
            coded(source, occurrence, structure, field).map(Actual::Name)
        }
        FieldPath::Value(_, group, tag) => {
            Ok(find(group, tag)?.map_or(Actual::Absent(group, tag), Actual::Value))
        }
        FieldPath::Presence(_, group, tag, _) => Ok(Actual::Presence(find(group, tag)?.is_some())),
        FieldPath::StatusCode
        | FieldPath::Duration
        | FieldPath::OutcomeStatus
        | FieldPath::Arqc
        | FieldPath::Reversal
        | FieldPath::Card(_) => {
            unreachable!("these are in no part")
        }
    }
}

fn coded(
    source: &TlvSource,
    occurrence: Occurrence,
    structure: Structure,
    field: &StructureField,
) -> Result<String, NoValue> {
    // A second user interface request is the one for a restart, and does not replace the first.
    let occurrence = if structure == Structure::UserInterface {
        Occurrence::First
    } else {
        occurrence
    };
    let found = source.find(&[], structure.tags(), occurrence)?;
    let element = found
        .ok_or_else(|| NoValue::NotReported(format!("there is no {structure}")))?
        .counted;
    if element.is_masked() {
        return Err(NoValue::not_checked(format!(
            "the {structure} is masked in the evidence"
        )));
    }
    field
        .read(&element.value)
        .ok_or_else(|| NoValue::NotReported(format!("the {structure} ends before this field")))
}

fn collect_paths(part: Part, group: Group, list: &List, paths: &mut IndexSet<FieldPath>) {
    for element in &list.elements {
        if let Some(structure) = Structure::of(element.tag) {
            for field in structure.fields() {
                paths.insert(FieldPath::Coded(part, structure, field));
            }
        } else if element.tag.is_constructed() {
            let group = Group::of_container(element.tag).unwrap_or(group);
            collect_paths(part, group, &element.children, paths);
        } else {
            paths.insert(FieldPath::Value(part, group, element.tag));
        }
    }
}
