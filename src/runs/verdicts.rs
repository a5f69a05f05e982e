//! What a run does with an attempt's verdict.

use crate::{
    engine::{Terms, Tested},
    model::{PlannedTest, PoiId, Step, Verdict},
    store::RunJournal,
};

/// Records the verdict, and says whether another attempt follows.
pub fn settle(
    tested: &Tested,
    step: Step,
    planned: &PlannedTest,
    bench: &PoiId,
    terms: &Terms,
    journal: &RunJournal,
) -> bool {
    let (test, bench, verdict) = (step.test, bench.as_str(), tested.verdict.name());
    match &tested.reason {
        Some(reason) => tracing::info!(test, bench, verdict, reason = reason.to_string()),
        None => tracing::debug!(test, bench, verdict),
    }
    let retried = step.attempt <= terms.options.retries
        && tested.is_spoiled()
        && !planned.definition.has_users_payment();
    journal.record(tested.ending(step, planned.name.clone(), retried));
    if terms.options.fail_fast && tested.verdict == Verdict::Fail {
        terms.halt.fail_fast(step.test);
    }
    retried
}
