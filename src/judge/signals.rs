//! The signals that a kernel sent on its way to the outcome.

use std::collections::HashSet;

use super::{
    Judge,
    source::{Gap, Source},
    wanted::Wanted,
};
use crate::{
    emv::{Tag, Tlv, outcome},
    model::{Check, CheckResult, SignalExpectations},
};

type Signal<'a> = &'a [Tlv<'a>];

/// Cuts the log into signals. A constructed element is a signal, unless it is one of the two that
/// belong to an outcome; in a flat list, a new signal starts when a tag repeats.
pub fn split<'a>(log: &'a [Tlv<'a>]) -> Vec<Signal<'a>> {
    let is_signal =
        |tag: Tag| tag.is_constructed() && !matches!(tag, Tag::DATA_RECORD | Tag::DISCRETIONARY_DATA);
    let mut seen = HashSet::new();
    let belongs = |last: &Tlv<'_>, next: &Tlv<'_>| {
        seen.insert(last.tag);
        let belongs = !is_signal(last.tag) && !is_signal(next.tag) && !seen.contains(&next.tag);
        if !belongs {
            seen = HashSet::new();
        }
        belongs
    };
    log.chunk_by(belongs).collect()
}

/// The first signal that asks for a restart.
pub fn restart<'a>(signals: &[Signal<'a>]) -> Result<Signal<'a>, Gap> {
    let restarts =
        |signal: &&Signal<'_>| outcome::start(signal).is_some_and(|start| start != outcome::NOT_APPLICABLE);
    signals
        .iter()
        .find(restarts)
        .copied()
        .ok_or_else(|| Gap::NotReported("no signal asks for a restart".to_owned()))
}

/// Holds each entry against the first signal that fits it, after the one that fitted the last. If
/// none fits, the entry's checks are those of the nearest miss.
pub fn check_in_order(
    judge: &Judge<'_>,
    part: &str,
    entries: &[SignalExpectations],
    mut rest: Result<&[Signal<'_>], &Gap>,
) -> Vec<Check> {
    let mut checks = Vec::new();
    for (index, entry) in entries.iter().enumerate() {
        let path = format!("{part}.intermediate_signals.{index}");
        let against = |signal| judge.all(&path, Wanted::of_signal(entry), &Source::alone(signal));
        let misses = |signal: Signal<'_>| {
            let checks = judge.all(&path, Wanted::of_signal(entry), &Source::alone(Ok(signal)));
            checks.iter().filter(|check| check.result != CheckResult::Held).count()
        };
        let nearest = rest.map_err(Gap::clone).and_then(|signals| {
            let nearest = signals.iter().enumerate().map(|(at, signal)| (misses(signal), at)).min();
            let (misses, at) =
                nearest.ok_or_else(|| Gap::NotReported("there is no further signal".to_owned()))?;
            if misses == 0 {
                rest = Ok(&signals[at + 1..]);
            }
            Ok(signals[at])
        });
        checks.extend(against(nearest));
    }
    checks
}
