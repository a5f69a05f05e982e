//! Checks the signals that a kernel sent before its outcome.

use std::collections::HashSet;

use super::{
    Judge, NoValue,
    lookup::in_signal,
    matcher::Actual,
    source::{SourceKind, TlvSource},
};
use crate::{
    emv::{
        List, Log, Tag, Tlv,
        outcome::{NOT_APPLICABLE, START, Structure},
    },
    model::{Assertion, Check, CheckResult, FieldPath, Group, Part, Reason, SignalExpectations},
};

/// Splits the log into signals. A constructed element is a signal, unless it is a data record or discretionary
/// data. In a flat list, a new signal starts when a tag repeats.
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
        .map(|elements| List { elements: elements.to_vec(), unread: None })
        .collect();
    // Unreadable bytes may hold the rest of a flat signal, as well as further signals.
    match signals.last_mut() {
        Some(last) if !is_signal(last.elements[0].tag) => last.unread = unread,
        _ if unread.is_some() => signals.push(List { elements: Vec::new(), unread }),
        _ => {}
    }
    Ok(signals
        .into_iter()
        .map(|list| TlvSource { kind: SourceKind::Log(Log::Signals), list: Ok(list) })
        .collect())
}

impl Judge {
    /// Returns the first signal that asks for a restart.
    pub(super) fn restart_signal(&self) -> Result<&TlvSource, NoValue> {
        let signals = self.signals.as_deref().map_err(NoValue::clone)?;
        for signal in signals {
            match in_signal(signal, FieldPath::Coded(Part::Restart, Structure::Outcome, &START)) {
                Ok(Actual::Name(start)) if start != NOT_APPLICABLE => return Ok(signal),
                Err(no_value @ NoValue::Unknowable(_)) => return Err(no_value),
                _ => {}
            }
        }
        Err(first_unread(signals)
            .unwrap_or_else(|| NoValue::NotReported("no signal asks for a restart".to_owned())))
    }

    /// Matches the entries to signals in order: each entry takes the first matching signal after the previous
    /// entry's. If no signal matches an entry, its checks are made against the closest one.
    pub(super) fn check_signals(&self, part: Part, entries: &[SignalExpectations]) -> Vec<Check> {
        let mut rest = self.part(part).is_reported().and(self.signals.as_deref().map_err(NoValue::clone));
        // This is set if a signal that could not be checked may have matched. A failure then proves nothing.
        let mut unchecked_reason = match first_unread(rest.as_deref().unwrap_or_default()) {
            Some(NoValue::Unknowable(reason)) => Some(reason),
            _ => None,
        };
        let mut checks = Vec::new();
        for (index, entry) in entries.iter().enumerate() {
            let assertions: Vec<_> = entry.assertions(part).collect();
            let closest =
                rest.clone().and_then(|signals| self.closest(signals, &assertions, &mut unchecked_reason));
            let mut entry_checks =
                self.check_signal(closest.as_ref().map(|signals| &signals[0]), &assertions);
            if entry_checks.iter().all(|check| check.result == CheckResult::Held) {
                rest = closest.map(|signals| &signals[1..]);
            }
            for check in &mut entry_checks {
                check.field = check.field.replacen('.', &format!(".intermediate_signals.{index}."), 1);
                if let (CheckResult::Failed(_), Some(unchecked_reason)) = (&check.result, &unchecked_reason) {
                    check.result = CheckResult::Unchecked(unchecked_reason.clone());
                }
            }
            checks.extend(entry_checks);
        }
        checks
    }

    /// Finds the first signal with the fewest checks that do not hold, and returns the signals from that one on.
    fn closest<'s>(
        &self,
        signals: &'s [TlvSource],
        assertions: &[Assertion],
        unchecked_reason: &mut Option<Reason>,
    ) -> Result<&'s [TlvSource], NoValue> {
        let mut scores = Vec::new();
        for (at, signal) in signals.iter().enumerate() {
            let checks = self.check_signal(Ok(signal), assertions);
            let unmet = checks.iter().filter(|check| check.result != CheckResult::Held).count();
            if unmet == 0 {
                return Ok(&signals[at..]);
            }
            let unchecked: Vec<_> = checks.iter().filter_map(Check::unchecked_reason).collect();
            if unchecked.len() == unmet {
                unchecked_reason.get_or_insert_with(|| unchecked[0].clone());
            }
            scores.push((unmet, at));
        }
        let best = scores.into_iter().min().map(|(_, at)| &signals[at..]);
        best.ok_or_else(|| NoValue::NotReported("there is no further signal".to_owned()))
    }

    fn check_signal(&self, signal: Result<&TlvSource, &NoValue>, assertions: &[Assertion]) -> Vec<Check> {
        let check = |assertion: &Assertion| {
            let actual = signal.map_err(NoValue::clone).and_then(|signal| in_signal(signal, assertion.field));
            super::matcher::check(assertion, actual, &self.masker)
        };
        assertions.iter().map(check).collect()
    }
}

fn first_unread(signals: &[TlvSource]) -> Option<NoValue> {
    signals
        .iter()
        .find_map(|signal| Some(signal.kind.unreadable(signal.list.as_ref().ok()?.all_unread().next()?)))
}
