//! What comes of a payment, and of an attempt at a test.

use crate::{
    judge::Judge,
    model::{
        AttemptId, Check, PaymentId, PlannedTest, Reason, ReasonCode, RunEvent, Verdict, Waiver, Waivers,
    },
    store::Progress,
};

/// A payment that has been made and judged.
pub struct PaymentOutcome {
    pub payment_id: Option<PaymentId>,
    pub checks: Vec<Check>,
    pub judge: Judge,
}

pub struct TestOutcome {
    pub verdict: Verdict,
    /// A PASS has none.
    pub reason: Option<Reason>,
    /// The last payment that was made.
    pub last: Option<PaymentOutcome>,
    /// For a FAIL: the checks that did not hold, for waivers to be held against.
    pub unmet: Vec<Check>,
}

/// Whether an attempt's verdict is also that of its test.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Finality {
    Final,
    Retried,
}

impl TestOutcome {
    pub fn new(verdict: Verdict, reason: Reason) -> Self {
        Self::of(verdict, Some(reason))
    }

    pub fn of(verdict: Verdict, reason: Option<Reason>) -> Self {
        Self { verdict, reason, last: None, unmet: Vec::new() }
    }

    /// The outcome of a test in which no check failed. It passes unless something was left unchecked.
    pub fn without_failure(unchecked: Option<Reason>) -> Self {
        let verdict = if unchecked.is_some() { Verdict::NonConclusive } else { Verdict::Pass };
        Self::of(verdict, unchecked)
    }

    /// The outcome of an attempt that cannot go on for this reason.
    pub fn ended_early(attempt: AttemptId, progress: Progress, Reason { code, message }: &Reason) -> Self {
        let (verdict, code) = match (progress, *code) {
            (Progress::NothingSent, code) if attempt.number > 1 => {
                let reason = code.because(format!("the retry was not made: {message}"));
                return Self::new(Verdict::NonConclusive, reason);
            }
            (Progress::NothingSent, ReasonCode::Exception) => (Verdict::NotRun, ReasonCode::Interrupted),
            (Progress::NothingSent, code) => (Verdict::NotRun, code),
            (Progress::PaymentSent, ReasonCode::BenchUnavailable) => {
                (Verdict::NonConclusive, ReasonCode::Disconnected)
            }
            (Progress::PaymentSent, ReasonCode::CredentialsRefused) => {
                (Verdict::NonConclusive, ReasonCode::DeviceError)
            }
            (Progress::PaymentSent, code) => (Verdict::NonConclusive, code),
        };
        Self::new(verdict, code.because(message))
    }

    /// The verdict and its reason, in one line.
    pub fn summary(&self) -> String {
        self.reason.iter().fold(self.verdict.to_string(), |verdict, reason| format!("{verdict}, {reason}"))
    }

    /// Whether a fault of the bench or the backend kept the terminal from showing what it does.
    pub fn is_retryable(&self) -> bool {
        let is_fault = |reason: &Reason| reason.code.blames_bench() || reason.code == ReasonCode::Switcloud;
        self.verdict == Verdict::NonConclusive && self.reason.as_ref().is_some_and(is_fault)
    }

    /// Returns the waiver that covers this outcome of the test.
    pub fn waiver(&self, test: &PlannedTest, waivers: &Waivers) -> Option<Box<Waiver>> {
        waivers.covering(&test.name, test.definition.id(), self.verdict, &self.unmet)
    }

    /// The event that ends the attempt.
    pub fn event(
        &self,
        attempt: AttemptId,
        name: String,
        finality: Finality,
        waiver: Option<Box<Waiver>>,
    ) -> RunEvent {
        let (verdict, reason, retried) = (self.verdict, self.reason.clone(), finality == Finality::Retried);
        RunEvent::TestEnded { attempt, name, verdict, reason, retried, waiver, carried_from: None }
    }
}
