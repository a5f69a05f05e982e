//! One attempt at a test: whether it can run, its payments in order, and its verdict.

use super::{BenchSession, BenchSessions, TestOutcome, case, request::PaymentRequest};
use crate::{
    judge::VerdictBuilder,
    model::{AttemptId, Capabilities, Definition, PlannedTest, PoiId, Reason, ReasonCode, RunEvent, Verdict},
    store::RunJournal,
};

/// `benches` must include the test's [`PlannedTest::benches`]. An error leaves the attempt without a verdict.
pub async fn run_attempt(
    benches: &mut BenchSessions,
    poi: &PoiId,
    attempt: AttemptId,
    planned: &PlannedTest,
    journal: &RunJournal,
) -> Result<TestOutcome, Reason> {
    if let Definition::Case(case) = &planned.definition {
        return case::run(benches, poi, attempt, planned, case, journal).await;
    }
    let session = benches.get_mut(poi).expect("the run holds the test's bench");
    let options = &session.context.options;
    let mut requests = PaymentRequest::all_of(planned);
    if options.skips_checks {
        requests
            .iter_mut()
            .for_each(|request| (request.expectations, request.assertions) = Default::default());
    }
    let test = planned.definition.as_test();
    let not_applicable = test
        .zip(options.ics.as_deref())
        .and_then(|(test, ics)| Capabilities(ics).why_not_applicable(&test.ics, &test.ics_not));
    let not_applicable = not_applicable.map(|why| ReasonCode::NotApplicable.because(why));
    match not_applicable.or_else(|| requests.iter().find_map(|request| session.why_unsupported(request))) {
        Some(reason) => Ok(TestOutcome::new(Verdict::NotRun, reason)),
        None => pay_all(session, attempt, planned, &requests, journal).await,
    }
}

async fn pay_all(
    session: &mut BenchSession,
    attempt: AttemptId,
    planned: &PlannedTest,
    requests: &[PaymentRequest<'_>],
    journal: &RunJournal,
) -> Result<TestOutcome, Reason> {
    let (mut verdicts, mut last) = (VerdictBuilder::of(requests.len()), None);
    for (index, request) in requests.iter().enumerate() {
        let guard = session.lock_for(attempt, request, journal).await?;
        if let Some(reason) = request.why_unsendable(&guard) {
            return Ok(TestOutcome::new(
                if index == 0 { Verdict::NotRun } else { Verdict::NonConclusive },
                reason,
            ));
        }
        if index == 0 {
            let (name, poi_id) = (planned.name.clone(), session.bench.id.clone());
            journal.record(RunEvent::TestStarted { attempt, name, poi_id });
        }
        let payment = last.insert(session.pay(guard, attempt, request, journal).await?);
        if let Some((verdict, reason)) = verdicts.take(&payment.checks, payment.judge.fault()) {
            return Ok(TestOutcome { verdict, reason: Some(reason), last, unmet: verdicts.unmet });
        }
    }
    let not_checked = |why: &str| ReasonCode::NotChecked.because(why);
    let unchecked = match &planned.definition {
        _ if session.context.options.skips_checks => Some(not_checked("check_expectations is false")),
        Definition::Row(row) => verdicts.unchecked_reason().or(row.unjudged.as_deref().map(not_checked)),
        _ => verdicts.unchecked_reason(),
    };
    Ok(TestOutcome { last, ..TestOutcome::without_failure(unchecked) })
}
