//! Compares the fields of two payments.

use indexmap::{IndexMap, IndexSet};
use sha2::{Digest, Sha256};

use crate::{
    emv::{Hex, Tag, apdu::Exchange},
    judge::Judge,
    model::{
        Check, CheckResult, Difference, FieldPath, PRESENT, Part, PaymentResult, describe_bytes,
        differing_bytes,
    },
    text::{join, plural},
};

/// What is compared of a payment that reached its end.
pub struct ComparedPayment<'a> {
    judge: Judge,
    sections: IndexMap<Section, Fields>,
    checks: IndexMap<&'a str, &'a Check>,
    /// The titles of the commands to the card, if there is a whole trace.
    commands: Option<Vec<String>>,
}

/// Fields that a payment has either all or none of.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Section {
    Reply,
    OutcomeStatus,
    Card,
    Part(Part),
    Signal(usize),
}

type Fields = IndexMap<String, Value>;

#[derive(Debug, PartialEq)]
enum Value {
    Exact(String),
    /// The length of a tag whose value changes with every payment.
    Volatile(usize),
}

impl<'a> ComparedPayment<'a> {
    pub fn of(payment: &'a PaymentResult) -> Option<Self> {
        let evidence = payment
            .evidence
            .as_ref()
            .filter(|evidence| evidence.fault.is_none())?;
        let (judge, mut sections) = (Judge::of_stored(evidence), IndexMap::<_, Fields>::new());
        sections.entry(Section::Reply).or_default();
        sections.extend(
            evidence
                .outcome_status
                .map(|_| (Section::OutcomeStatus, Fields::new())),
        );
        for (path, value) in judge.fields() {
            let section = match path {
                FieldPath::OutcomeStatus => Section::OutcomeStatus,
                FieldPath::Card(_) => Section::Card,
                _ => path.part().map_or(Section::Reply, Section::Part),
            };
            sections
                .entry(section)
                .or_default()
                .insert(path.to_string(), Value::new(path.tag(), value));
        }
        for (index, fields) in judge.signal_fields().into_iter().flatten().enumerate() {
            let name = |path: FieldPath| {
                path.to_string()
                    .replacen(Part::Restart.name(), &format!("signals.{index}"), 1)
            };
            let fields = fields
                .into_iter()
                .map(|(path, value)| (name(path), Value::new(path.tag(), value)));
            sections.insert(Section::Signal(index), fields.collect());
        }
        let trace = evidence.trace().filter(|_| !evidence.exchanges_cut);
        let commands = trace.map(|trace| trace.exchanges().map(Exchange::title).collect());
        let checks = payment
            .checks
            .iter()
            .map(|check| (check.field.as_str(), check))
            .collect();
        Some(Self {
            judge,
            sections,
            checks,
            commands,
        })
    }

    /// Two payments that add the same do not differ.
    pub fn add_to(&self, hash: &mut Sha256) {
        hash.update(format!("{:?}{:?}", self.sections, self.commands));
        for (field, check) in &self.checks {
            let actual = check.actual.as_ref().filter(|_| !is_volatile(field));
            hash.update(format!(
                "{field:?}{:?}{actual:?}",
                check.result == CheckResult::Held
            ));
        }
    }

    pub fn differences(&self, later: &Self, payment: u32) -> Vec<Difference> {
        let mut found = IndexMap::new();
        for section in union(&self.sections, &later.sections) {
            match (
                self.sections.get(section),
                later.sections.get(section),
                section,
            ) {
                (Some(before), Some(after), _) => {
                    let each = union(before, after).into_iter().map(|field| {
                        (
                            field.clone(),
                            Value::shown(before.get(field), after.get(field)),
                        )
                    });
                    found.extend(each);
                }
                // What only one payment has counts as one difference, and not as one for each of
                // its fields.
                (before, after, Section::Part(part)) => {
                    _ = found.insert(part.to_string(), [before, after].map(presence))
                }
                (before, after, Section::Signal(index)) => {
                    _ = found.insert(format!("signals.{index}"), [before, after].map(presence))
                }
                _ => {}
            }
        }
        if let Some((before, after)) = self.commands.as_ref().zip(later.commands.as_ref()) {
            found.insert("card.commands".to_owned(), changed_commands(before, after));
        }
        for field in union(&self.checks, &later.checks) {
            let [before, after] = [self, later].map(|side| {
                side.checks
                    .get(field)
                    .map(|check| check.result == CheckResult::Held)
            });
            let has_turned = before
                .zip(after)
                .is_some_and(|(before, after)| before != after);
            let is_new = !is_volatile(field)
                && !found.contains_key(*field)
                && self.has_same_part(later, field);
            if let (true, Some(before), Some(after)) = (
                is_new || has_turned && is_volatile(field),
                self.judged(field),
                later.judged(field),
            ) {
                found.insert((*field).to_owned(), [before, after]);
            }
        }
        let differing = found
            .into_iter()
            .filter(|(_, [before, after])| !is_alike(before.as_deref(), after.as_deref()));
        differing
            .map(|(field, [before, after])| {
                let details = before
                    .as_ref()
                    .zip(after.as_ref())
                    .map(|(before, after)| details(&field, before, after));
                Difference {
                    payment,
                    details: details.unwrap_or_default(),
                    field,
                    before,
                    after,
                }
            })
            .collect()
    }

    /// Whether both payments have the part that this field is in, or neither has.
    fn has_same_part(&self, other: &Self, field: &str) -> bool {
        let part = field
            .split('.')
            .next()
            .and_then(|name| name.parse().ok())
            .map(Section::Part);
        part.is_none_or(|part| {
            self.sections.contains_key(&part) == other.sections.contains_key(&part)
        })
    }

    /// Returns what was found for a field that either payment's test has judged, or `None` if that
    /// is not known.
    fn judged(&self, field: &str) -> Option<Option<String>> {
        match self.checks.get(field) {
            Some(check) => Some(check.actual.clone()),
            None => self
                .judge
                .read(
                    field
                        .parse()
                        .ok()
                        .filter(|path: &FieldPath| path.tag().is_some())?,
                )
                .ok()
                .map(Some),
        }
    }
}

impl Value {
    fn new(tag: Option<Tag>, value: String) -> Self {
        if tag.is_some_and(Tag::is_volatile) {
            Self::Volatile(value.len() / 2)
        } else {
            Self::Exact(value)
        }
    }

    fn shown(before: Option<&Self>, after: Option<&Self>) -> [Option<String>; 2] {
        let show = |value: &Self| match value {
            Self::Exact(value) => value.clone(),
            Self::Volatile(length) if before.and(after).is_some() => plural(*length, "byte"),
            Self::Volatile(_) => PRESENT.to_owned(),
        };
        [before.map(show), after.map(show)]
    }
}

fn union<'m, K: std::hash::Hash + Eq, V>(
    one: &'m IndexMap<K, V>,
    other: &'m IndexMap<K, V>,
) -> IndexSet<&'m K> {
    one.keys().chain(other.keys()).collect()
}

fn presence(fields: Option<&Fields>) -> Option<String> {
    fields.map(|_| PRESENT.to_owned())
}

fn tag_of(field: &str) -> Option<Tag> {
    field.rsplit('.').next()?.parse().ok()
}

/// Whether the value of a judged field may change with every payment. A command's data has random
/// numbers in it.
fn is_volatile(field: &str) -> bool {
    field == FieldPath::Duration.to_string()
        || field.ends_with(".data")
        || tag_of(field).is_some_and(Tag::is_volatile)
}

/// Returns the commands of each payment, without those at the start and the end that both have.
fn changed_commands(mut before: &[String], mut after: &[String]) -> [Option<String>; 2] {
    let start = before
        .iter()
        .zip(after)
        .take_while(|(one, other)| one == other)
        .count();
    (before, after) = (&before[start..], &after[start..]);
    let end = before
        .iter()
        .rev()
        .zip(after.iter().rev())
        .take_while(|(one, other)| one == other)
        .count();
    [before, after].map(|all| (all.len() > end).then(|| join(&all[..all.len() - end], "; ")))
}

/// Whether both values are equal. A masked digit matches any digit, since only one run may have
/// masked card data.
fn is_alike(before: Option<&str>, after: Option<&str>) -> bool {
    let Some((before, after)) = before.zip(after) else {
        return before == after;
    };
    before.len() == after.len()
        && before
            .bytes()
            .zip(after.bytes())
            .all(|(a, b)| a == b || a == b'*' || b == b'*')
}

/// Names the bits that differ or, if they have no names, the bytes.
fn details(field: &str, before: &str, after: &str) -> Vec<String> {
    let bits = || {
        let (before, after): (Hex, Hex) = (before.parse().ok()?, after.parse().ok()?);
        let sections = tag_of(field)
            .filter(|_| before.len() == after.len())?
            .differing_sections(&before, &after);
        let bits: Vec<_> = sections
            .map(|(before, after)| {
                format!(
                    "{} ({}): {} -> {}",
                    after.place(),
                    after.label,
                    before.reading,
                    after.reading
                )
            })
            .collect();
        (!bits.is_empty()).then_some(bits)
    };
    bits().unwrap_or_else(|| {
        differing_bytes(field, before, after)
            .and_then(|numbers| describe_bytes(&numbers))
            .into_iter()
            .collect()
    })
}
