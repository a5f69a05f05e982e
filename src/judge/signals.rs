//! The signals that a kernel sent on its way to the outcome.

use std::collections::HashSet;

use super::{
    Judge, NoValue,
    lookup::in_signal,
    matcher::Actual,
    source::{Kind, Source},
};
use crate::{
    emv::{
        List, Log, Tag, Tlv,
        outcome::{NOT_APPLICABLE, START, Structure},
    },
    model::{Assertion, Check, CheckResult, FieldPath, Group, Part, Reason, SignalExpectations},
};

/// Cuts the log into signals. A constructed element is a signal, unless it is a data record or discretionary
/// data; in a flat list, a new signal starts when a tag repeats.
pub fn split(log: Source) -> Result<Vec<Source>, NoValue> {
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
    // What could not be read may be the rest of a flat signal, as well as further signals.
    match signals.last_mut() {
        Some(last) if !is_signal(last.elements[0].tag) => last.unread = unread,
        _ if unread.is_some() => signals.push(List { elements: Vec::new(), unread }),
        _ => {}
    }
    Ok(signals.into_iter().map(|list| Source { kind: Kind::Log(Log::Signals), list: Ok(list) }).collect())
}

impl Judge {
    /// The first signal that asks for a restart.
    pub(super) fn restart_signal(&self) -> Result<&Source, NoValue> {
        let signals = self.signals.as_deref().map_err(NoValue::clone)?;
        for signal in signals {
            match in_signal(signal, FieldPath::Coded(Part::Restart, Structure::Outcome, &START)) {
                Ok(Actual::Name(start)) if start != NOT_APPLICABLE => return Ok(signal),
                Err(gap @ NoValue::Unknowable(_)) => return Err(gap),
                _ => {}
            }
        }
        Err(first_unread(signals)
            .unwrap_or_else(|| NoValue::NotReported("no signal asks for a restart".to_owned())))
    }

    /// Holds each entry against the first signal that fits it, after the one that fitted the last entry. If
    /// none fits, the entry's checks are those of the nearest miss.
    pub(super) fn check_signals(&self, part: Part, entries: &[SignalExpectations]) -> Vec<Check> {
        let mut rest = self.part(part).is_reported().and(self.signals.as_deref().map_err(NoValue::clone));
        // Why a signal that was passed over may have fitted after all. A later failure then proves nothing.
        let mut unchecked_reason = match first_unread(rest.as_deref().unwrap_or_default()) {
            Some(NoValue::Unknowable(reason)) => Some(reason),
            _ => None,
        };
        let mut checks = Vec::new();
        for (index, entry) in entries.iter().enumerate() {
            let assertions: Vec<_> = entry.assertions(part).collect();
            let nearest =
                rest.clone().and_then(|signals| self.nearest(signals, &assertions, &mut unchecked_reason));
            let mut made = self.against(nearest.as_ref().map(|signals| &signals[0]), &assertions);
            if made.iter().all(|check| check.result == CheckResult::Held) {
                rest = nearest.map(|signals| &signals[1..]);
            }
            for check in &mut made {
                check.field = check.field.replacen('.', &format!(".intermediate_signals.{index}."), 1);
                if let (CheckResult::Failed(_), Some(unchecked_reason)) = (&check.result, &unchecked_reason) {
                    check.result = CheckResult::Unchecked(unchecked_reason.clone());
                }
            }
            checks.extend(made);
        }
        checks
    }

    /// The signals from the first one on that has the fewest checks that do not hold.
    fn nearest<'s>(
        &self,
        signals: &'s [Source],
        assertions: &[Assertion],
        unchecked_reason: &mut Option<Reason>,
    ) -> Result<&'s [Source], NoValue> {
        let mut best = None;
        for (at, signal) in signals.iter().enumerate() {
            let checks = self.against(Ok(signal), assertions);
            let misses = checks.iter().filter(|check| check.result != CheckResult::Held).count();
            if misses == 0 {
                return Ok(&signals[at..]);
            }
            if checks.iter().filter_map(Check::unchecked_reason).count() == misses {
                *unchecked_reason = unchecked_reason
                    .take()
                    .or_else(|| checks.iter().find_map(Check::unchecked_reason).cloned());
            }
            best = Some(best.map_or((misses, at), |best: (usize, usize)| best.min((misses, at))));
        }
        best.map(|(_, at)| &signals[at..])
            .ok_or_else(|| NoValue::NotReported("there is no further signal".to_owned()))
    }

    fn against(&self, signal: Result<&Source, &NoValue>, assertions: &[Assertion]) -> Vec<Check> {
        let check = |assertion: &Assertion| {
            let actual = signal.map_err(NoValue::clone).and_then(|signal| in_signal(signal, assertion.field));
            super::matcher::check(assertion, actual, &self.masker)
        };
        assertions.iter().map(check).collect()
    }
}

fn first_unread(signals: &[Source]) -> Option<NoValue> {
    signals
        .iter()
        .find_map(|signal| Some(signal.kind.gap_of(signal.list.as_ref().ok()?.all_unread().next()?)))
}
