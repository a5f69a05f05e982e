//! Holds what a terminal reported against what was expected of it. No I/O.
//!
//! Judging sees the raw report, and everything that it hands on is masked.

mod assertion;
mod hindsight;
mod reckoning;
mod signals;
mod source;
mod wanted;

use std::time::Duration;

use crate::{
    emv::{Hex, Log, Masking, RawReport, Tag},
    model::{
        Assertion, Check, CheckResult, Evidence, Expectations, Expected, FieldPath, PartExpectations,
        Pattern, PaymentState, Reason, ReasonCode, SignalExpectations, Verdict,
    },
};
pub use hindsight::rejudge;
pub use reckoning::Reckoning;
pub use source::Gap;
use source::{Bytes, Source};
use wanted::Wanted;

/// All that was seen of one payment, unmasked.
#[derive(Default)]
pub struct Observed {
    pub status_code: Option<u32>,
    pub duration: Duration,
    pub state: Option<PaymentState>,
    pub report: RawReport,
    /// Why the payment did not reach its end. The report is then not the terminal's last word.
    pub fault: Option<Reason>,
    /// The probe failed, so not even the POI's status code can be held against it.
    pub probe_failed: bool,
    /// Why Switcloud refused a write, which may have held what the report lacks.
    pub refusal: Option<String>,
    pub notes: Vec<String>,
}

impl Observed {
    /// Makes a check of every expectation.
    pub fn judge(&self, expectations: &Expectations, masking: Masking) -> Vec<Check> {
        let judge = Judge { report: &self.report, masking };
        let log = |log| Bytes::of_log(log, self);
        let (all_tags, signals) = (log(Log::AllTags), log(Log::Signals));
        let (all_tags, signals) = (all_tags.parse(), signals.parse());
        let signals = signals.as_deref().map(signals::split);

        let mut checks: Vec<_> =
            expectations.status_code.map(|code| self.check_status(code, masking)).into_iter().collect();
        if let Some(restart) = &expectations.restart {
            let wanted = Wanted::fields(&restart.outcome_parameter_set)
                .chain(Wanted::fields(&restart.error_indication));
            let signal = signals.as_deref().map_err(|gap| (*gap).clone()).and_then(signals::restart);
            checks.extend(judge.all("restart", wanted, &Source::alone(signal)));
        }
        for (name, expected, text) in [
            ("authorization", &expectations.authorization, &self.report.authorization),
            ("completion", &expectations.completion, &self.report.completion),
        ] {
            let Some(expected @ PartExpectations { intermediate_signals, .. }) = expected else { continue };
            let bytes = Bytes::of_part(name, text.as_deref(), self);
            let part = bytes.parse();
            checks.extend(judge.all(name, Wanted::of_part(expected), &Source::with_log(&part, &all_tags)));
            let signals = part.as_ref().and(signals.as_deref().map_err(|gap| *gap));
            checks.extend(signals::check_in_order(&judge, name, intermediate_signals, signals));
        }
        checks
    }

    fn check_status(&self, code: u32, masking: Masking) -> Check {
        let expected = Expected::Numbers(vec![code.into()]);
        self.assert(&Assertion { field: FieldPath::StatusCode, expected, negated: false }, masking)
    }

    fn duration_ms(&self) -> u64 {
        self.duration.as_millis().try_into().unwrap_or(u64::MAX)
    }

    pub fn evidence(&self, masking: Masking) -> Evidence {
        let report = &self.report;
        let tlv = |text: &Option<String>| text.as_deref().map(|text| report.keep_tlv(text, masking));
        let log = |log: Log, text| {
            if log.is_tlv() { report.keep_tlv(text, masking) } else { report.keep_text(text, masking) }
        };
        Evidence {
            status_code: self.status_code,
            duration_ms: self.duration_ms(),
            state: self.state,
            trd: tlv(&report.trd),
            authorization: tlv(&report.authorization),
            completion: tlv(&report.completion),
            logs: report.logs.iter().map(|(&name, text)| (name, log(name, text))).collect(),
            fault: self.fault.clone(),
            notes: self.notes.iter().chain(&self.refusal).cloned().collect(),
        }
    }
}

/// What a payment's checks mean for its test: `None` if they all held.
pub fn objection(checks: &[Check]) -> Option<(Verdict, Reason)> {
    let mut failed = checks.iter().filter(|check| matches!(check.result, CheckResult::Failed(_)));
    if let Some(first) = failed.next() {
        let more = match failed.count() {
            0 => String::new(),
            more => format!(" (and {more} more)"),
        };
        let message =
            format!("{}: expected {}, got {}{more}", first.field, first.expected, first.found_in_full());
        return Some((Verdict::Fail, ReasonCode::Expectation.because(message)));
    }
    checks.iter().find_map(Check::doubt).map(|reason| (Verdict::NonConclusive, reason.clone()))
}

/// Whether an entry of `intermediate_signals` checks nothing, and so would fit any signal.
pub fn is_vacuous(entry: &SignalExpectations) -> bool {
    Wanted::of_signal(entry).next().is_none()
}

/// Makes checks of one report.
struct Judge<'a> {
    report: &'a RawReport,
    masking: Masking,
}

impl Judge<'_> {
    fn all<'e>(
        &self,
        path: &str,
        wanted: impl Iterator<Item = Wanted<'e>>,
        source: &Source<'_>,
    ) -> Vec<Check> {
        wanted.map(|wanted| self.one(path, &wanted, source)).collect()
    }

    fn one(&self, path: &str, wanted: &Wanted<'_>, source: &Source<'_>) -> Check {
        let mask = |tag, digits: &str| self.report.mask_value(tag, digits, self.masking);
        let check =
            check(format!("{path}.{}", wanted.path()), wanted.expected(mask), wanted.look(source, mask));
        if let Wanted::Value(_, tag, patterns) = *wanted { check.explained(tag, patterns) } else { check }
    }
}

/// `found` is the value, masked, and whether it is the expected one.
fn check(field: String, expected: String, found: Result<(String, bool), Gap>) -> Check {
    let (actual, result) = match found {
        Ok((actual, true)) => (Some(actual), CheckResult::Held),
        Ok((actual, false)) => (Some(actual), CheckResult::Failed(None)),
        Err(Gap::NotReported(what)) => {
            (None, CheckResult::Failed(Some(ReasonCode::Expectation.because(what))))
        }
        Err(Gap::Unknowable(reason)) => (None, CheckResult::Unchecked(reason)),
    };
    Check { field, expected, actual, differences: Vec::new(), result }
}

impl Check {
    /// Names the bits in which a value that failed differs from the nearest of the patterns.
    fn explained(self, tag: Tag, patterns: &[Pattern]) -> Self {
        let failed = self.actual.as_ref().filter(|_| self.result == CheckResult::Failed(None));
        let Some(actual) = failed.and_then(|digits| digits.parse::<Hex>().ok()) else { return self };
        let each =
            patterns.iter().filter_map(|pattern| Some(tag.differences(&pattern.nearest(&actual)?, &actual)));
        Self { differences: each.min_by_key(Vec::len).unwrap_or_default(), ..self }
    }
}

#[cfg(test)]
mod tests;
