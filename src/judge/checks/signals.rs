//! Checks the signals that a kernel sent before its outcome.

use super::{Judge, lookup::in_signal};
use crate::{
    judge::{
        compare::in_order::InOrder,
        facts::{no_value::NoValue, signals::first_unread, source::TlvSource},
    },
    model::{Check, CheckField, Part, SignalExpectations},
};

impl Judge {
    /// Matches the entries to the signals, in order.
    pub(super) fn check_signals(&self, part: Part, entries: &[SignalExpectations]) -> Vec<Check> {
        let logged = self.facts.signals.as_deref().map_err(NoValue::clone);
        let logged = self.facts.part(part).is_reported().and(logged);
        let doubt = match first_unread(logged.as_deref().unwrap_or_default()) {
            Some(NoValue::Unknowable(reason)) => Some(reason),
            _ => None,
        };
        let mut signals = InOrder::new(logged, doubt);
        let mut checks = Vec::new();
        for (index, entry) in entries.iter().enumerate() {
            let check = |signal| self.check_signal(signal, part, entry, index);
            checks.extend(signals.next_entry("signal", |_| true, check));
        }
        checks
    }

    fn check_signal(
        &self,
        signal: Result<&TlvSource, NoValue>,
        part: Part,
        entry: &SignalExpectations,
        index: usize,
    ) -> Vec<Check> {
        let mut checks = Vec::new();
        for assertion in entry.assertions(part) {
            let actual = signal
                .clone()
                .and_then(|signal| in_signal(signal, assertion.field));
            checks.push(Check {
                field: CheckField::Signal(index, assertion.field),
                ..self.compare(&assertion, actual)
            });
        }
        checks
    }
}
