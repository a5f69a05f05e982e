//! One test: whether it can run, its payments in order, and its verdict.

use super::{BenchSession, PaymentOutcome, request::PaymentRequest};
use crate::{
    judge::VerdictBuilder,
    model::{AttemptId, Definition, PlannedTest, Reason, ReasonCode, RunEvent, Test, Verdict},
    store::RunJournal,
    text::same_name,
};

pub struct TestOutcome {
    pub verdict: Verdict,
    /// Absent from a PASS.
    pub reason: Option<Reason>,
    /// The last payment that was made.
    pub last: Option<PaymentOutcome>,
}

impl TestOutcome {
    /// The verdict and its reason, in a line.
    pub fn summary(&self) -> String {
        self.reason.iter().fold(self.verdict.to_string(), |verdict, reason| format!("{verdict}, {reason}"))
    }

    /// What becomes of a test that cannot go on for this reason.
    pub fn ended_early(attempt: AttemptId, has_payment: bool, reason: &Reason) -> Self {
        if attempt.number > 1 && !has_payment {
            let reason = reason.code.because(format!("the retry was not made: {}", reason.message));
            return Self { verdict: Verdict::NonConclusive, reason: Some(reason), last: None };
        }
        let (verdict, code) = match (has_payment, reason.code) {
            (false, ReasonCode::Exception) => (Verdict::NotRun, ReasonCode::Interrupted),
            (false, code) => (Verdict::NotRun, code),
            (true, ReasonCode::BenchUnavailable) => (Verdict::NonConclusive, ReasonCode::Disconnected),
            (true, ReasonCode::CredentialsRefused) => (Verdict::NonConclusive, ReasonCode::DeviceError),
            (true, code) => (Verdict::NonConclusive, code),
        };
        Self { verdict, reason: Some(code.because(&reason.message)), last: None }
    }

    /// Whether a bench or the backend kept the terminal from showing what it does.
    pub fn is_retryable(&self) -> bool {
        let is_fault = |reason: &Reason| reason.code.blames_bench() || reason.code == ReasonCode::Switcloud;
        self.verdict == Verdict::NonConclusive && self.reason.as_ref().is_some_and(is_fault)
    }

    /// The event that ends the attempt.
    pub fn ending(&self, attempt: AttemptId, name: String, retried: bool) -> RunEvent {
        RunEvent::TestEnded { attempt, name, verdict: self.verdict, reason: self.reason.clone(), retried }
    }

    fn not_run(reason: Reason) -> Self {
        Self { verdict: Verdict::NotRun, reason: Some(reason), last: None }
    }
}

impl BenchSession {
    pub(super) async fn test(
        &mut self,
        attempt: AttemptId,
        planned: &PlannedTest,
        journal: &RunJournal,
    ) -> Result<TestOutcome, Reason> {
        let mut requests = PaymentRequest::all_of(planned);
        if self.context.options.skips_checks {
            requests
                .iter_mut()
                .for_each(|request| (request.expectations, request.assertions) = Default::default());
        }
        let why_not_applicable = planned
            .definition
            .as_test()
            .zip(self.context.options.ics.as_deref())
            .and_then(|(test, ics)| why_not_applicable(test, ics));
        let why_not_applicable = why_not_applicable.map(|why| ReasonCode::NotApplicable.because(why));
        match why_not_applicable.or_else(|| requests.iter().find_map(|request| self.obstacle_to(request))) {
            Some(reason) => Ok(TestOutcome::not_run(reason)),
            None => self.pay_all(attempt, planned, &requests, journal).await,
        }
    }

    async fn pay_all(
        &mut self,
        attempt: AttemptId,
        planned: &PlannedTest,
        requests: &[PaymentRequest<'_>],
        journal: &RunJournal,
    ) -> Result<TestOutcome, Reason> {
        let (mut verdicts, mut last) = (VerdictBuilder::of(requests.len()), None);
        for (index, request) in requests.iter().enumerate() {
            let guard = self.ready(attempt, request, journal).await?;
            if let Some(reason) = request.why_unsendable(&guard) {
                return Ok(TestOutcome::not_run(reason));
            }
            if index == 0 {
                journal.record(RunEvent::TestStarted {
                    attempt,
                    name: planned.name.clone(),
                    poi_id: self.bench.id.clone(),
                });
            }
            let outcome = last.insert(self.pay(guard, attempt, request, journal).await?);
            if let Some((verdict, reason)) = verdicts.take(&outcome.checks, outcome.judge.fault()) {
                return Ok(TestOutcome { verdict, reason: Some(reason), last });
            }
        }
        let mut unchecked_reason = verdicts.unchecked_reason();
        if self.context.options.skips_checks {
            unchecked_reason = Some(ReasonCode::NotChecked.because("check_expectations is false"));
        } else if let Definition::Row(row) = &planned.definition {
            unchecked_reason =
                unchecked_reason.or(row.unjudged.as_ref().map(|why| ReasonCode::NotChecked.because(why)));
        }
        Ok(TestOutcome {
            verdict: if unchecked_reason.is_some() { Verdict::NonConclusive } else { Verdict::Pass },
            reason: unchecked_reason,
            last,
        })
    }

    /// Why a payment cannot be made here, as far as that is known without the devices.
    pub(super) fn obstacle_to(&self, request: &PaymentRequest<'_>) -> Option<Reason> {
        let why =
            "the test has randoms; set payments.randoms_tag to the tag under which the terminal takes them";
        (!request.described()?.randoms.is_empty() && self.engine.payments.randoms_tag.is_none())
            .then(|| ReasonCode::Unsupported.because(why))
    }
}

fn why_not_applicable(test: &Test, capabilities: &[String]) -> Option<String> {
    let has = |wanted: &&String| capabilities.iter().any(|capability| same_name(capability, wanted));
    let lacking = test
        .ics
        .iter()
        .find(|wanted| !has(wanted))
        .map(|name| format!("the test needs `{name}`, which the terminal lacks"));
    lacking.or_else(|| {
        test.ics_not.iter().find(has).map(|name| format!("the test is for terminals without `{name}`"))
    })
}
