//! Checks the signals that a kernel sent before its outcome.

use std::collections::HashSet;

use super::{
    Judge, NoValue,
    in_order::InOrder,
    lookup::in_signal,
    matcher::Actual,
    source::{SourceKind, TlvSource},
};
use crate::{
    emv::{
        List, Log, Tag, Tlv,
        outcome::{NOT_APPLICABLE, START, Structure},
    },
    model::{Assertion, Check, FieldPath, Group, Part, SignalExpectations},
};

/// Splits the log into signals. A constructed element is a signal, unless it is a data record or
/// discretionary data. In a flat list, a new signal starts when a tag repeats.
pub fn split(log: TlvSource) -> Result<Vec<TlvSource>, NoValue> {
    let List { elements, unread } = log.list?;
    let is_signal = |tag: Tag| tag.is_constructed() && Group::of_container(tag).is_none();
    let mut seen = HashSet::new();
    let belongs = |last: &Tlv, next: &Tlv| {
        seen.insert(last.tag);
        let belongs = !is_signal(last.tag) && !is_signal(next.tag) && !seen.contains(&next.tag);
        if !belongs {
            seen = HashSet::new();
        }
        belongs
    };
    let mut signals: Vec<_> = elements
        .chunk_by(belongs)
        .map(|elements| List {
            elements: elements.to_vec(),
            unread: None,
        })
        .collect();
    // Unreadable bytes may hold the rest of a flat signal, as well as further signals.
    match signals.last_mut() {
        Some(last) if !is_signal(last.elements[0].tag) => last.unread = unread,
        _ if unread.is_some() => signals.push(List {
            elements: Vec::new(),
            unread,
        }),
        _ => {}
    }
    Ok(signals
        .into_iter()
        .map(|list| TlvSource::new(SourceKind::Log(Log::Signals), Ok(list)))
        .collect())
}

impl Judge {
    /// Returns the first signal that asks for a restart.
    pub(super) fn restart_signal(&self) -> Result<&TlvSource, NoValue> {
        let signals = self.facts.signals.as_deref().map_err(NoValue::clone)?;
        for signal in signals {
            match in_signal(
                signal,
                FieldPath::Coded(Part::Restart, Structure::Outcome, &START),
            ) {
                Ok(Actual::Name(start)) if start != NOT_APPLICABLE => return Ok(signal),
                Err(no_value @ NoValue::Unknowable(_)) => return Err(no_value),
                _ => {}
            }
        }
        Err(first_unread(signals)
            .unwrap_or_else(|| NoValue::NotReported("no signal asks for a restart".to_owned())))
    }

    /// Matches the entries to the signals, in order.
    pub(super) fn check_signals(&self, part: Part, entries: &[SignalExpectations]) -> Vec<Check> {
        let rest = self
            .facts
            .part(part)
            .is_reported()
            .and(self.facts.signals.as_deref().map_err(NoValue::clone));
        let unchecked_reason = match first_unread(rest.as_deref().unwrap_or_default()) {
            Some(NoValue::Unknowable(reason)) => Some(reason),
            _ => None,
        };
        let mut signals = InOrder::new(rest, unchecked_reason);
        let check_entry = |(index, entry): (usize, &SignalExpectations)| {
            let check = |signal: &Result<&TlvSource, NoValue>, assertion: Assertion| {
                let actual = signal
                    .clone()
                    .and_then(|signal| in_signal(signal, assertion.field));
                let check = self.compare(&assertion, actual);
                Check {
                    field: check
                        .field
                        .replacen('.', &format!(".intermediate_signals.{index}."), 1),
                    ..check
                }
            };
            signals.next_entry(
                "signal",
                |_| true,
                |signal| {
                    entry
                        .assertions(part)
                        .map(|one| check(&signal, one))
                        .collect()
                },
            )
        };
        entries.iter().enumerate().flat_map(check_entry).collect()
    }
}

fn first_unread(signals: &[TlvSource]) -> Option<NoValue> {
    signals.iter().find_map(|signal| {
        Some(
            signal
                .kind
                .unreadable(signal.list.as_ref().ok()?.all_unread().next()?),
        )
    })
}
