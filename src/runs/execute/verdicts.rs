//! What a run does with an attempt's verdict.

use crate::{
    engine::{RunContext, TestOutcome},
    model::{AttemptId, PlannedTest, PoiId, Verdict},
    store::RunJournal,
};

/// Records the verdict, and says whether another attempt follows.
pub fn settle(
    outcome: &TestOutcome,
    attempt: AttemptId,
    planned: &PlannedTest,
    bench: &PoiId,
    context: &RunContext,
    journal: &RunJournal,
) -> bool {
    let (test, bench, verdict) = (attempt.test, bench.as_str(), outcome.verdict.name());
    match &outcome.reason {
        Some(reason) => tracing::info!(test, bench, verdict, reason = reason.to_string()),
        None => tracing::debug!(test, bench, verdict),
    }
    let retried = attempt.number <= context.options.retries
        && outcome.is_retryable()
        && !planned.definition.has_own_payment_id();
    journal.record(outcome.ending(attempt, planned.name.clone(), retried));
    if context.options.fail_fast && outcome.verdict == Verdict::Fail {
        context.halt.fail_fast(attempt.test);
    }
    retried
}
