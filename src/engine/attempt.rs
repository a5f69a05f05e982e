//! One attempt at a test: whether it can run, its payments in order, and its verdict.

use super::{
    bench::{session::BenchSession, sessions::BenchSessions},
    case,
    outcome::{SKIPS_CHECKS, TestOutcome},
    payment::request::PaymentRequest,
    run::halt::Halt,
};
use crate::{
    judge::VerdictBuilder,
    model::{
        AttemptId, Capabilities, Definition, PlannedTest, PoiId, Reason, ReasonCode, RunEvent,
        Verdict,
    },
    store::RunJournal,
};

/// `benches` must include the test's [`PlannedTest::benches`]. An error leaves the attempt without
/// a verdict.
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
    let session = benches
        .get_mut(poi)
        .expect("the run holds the test's bench");
    let options = &session.context.options;
    let mut requests = PaymentRequest::all_of(planned);
    if options.skips_checks {
        for request in &mut requests {
            request.drop_checks();
        }
    }
    if let Some(test) = planned.definition.as_test()
        && let Some(ics) = options.ics.as_deref()
        && let Some(why) = Capabilities(ics).why_not_applicable(&test.ics, &test.ics_not)
    {
        let reason = ReasonCode::NotApplicable.because(why);
        return Ok(TestOutcome::new(Verdict::NotRun, reason));
    }
    for request in &requests {
        if let Some(reason) = session.why_unsupported(request) {
            return Ok(TestOutcome::new(Verdict::NotRun, reason));
        }
    }
    pay_all(session, attempt, planned, &requests, journal).await
}

/// Makes the payments in order, until one ends the test. After a waived failure the test goes on
/// but is already FAIL, so a bench that cannot pay then gives that verdict and not an error.
async fn pay_all(
    session: &mut BenchSession,
    attempt: AttemptId,
    planned: &PlannedTest,
    requests: &[PaymentRequest<'_>],
    journal: &RunJournal,
) -> Result<TestOutcome, Reason> {
    let context = session.context.clone();
    let mut verdicts =
        VerdictBuilder::new(requests.len(), context.options.waivers.for_test(planned));
    let mut last = None;
    for (index, request) in requests.iter().enumerate() {
        let has_waived_failure = verdicts.waived_failure().is_some();
        let guard = match session.lock_for(attempt, request, journal).await {
            Ok(guard) => guard,
            Err(obstacle) if has_waived_failure => return Ok(verdicts.stop(obstacle).into()),
            Err(obstacle) => return Err(obstacle),
        };
        let is_stepped = context.gate.is_some();
        let mut remaining = requests[index..].iter();
        let unfit = remaining.find_map(|one| one.why_poi_cannot(&guard.poi.features, is_stepped));
        match unfit.or_else(|| request.why_unsendable(&guard)) {
            Some(reason) if index == 0 => return Ok(TestOutcome::new(Verdict::NotRun, reason)),
            Some(reason) => return Ok(verdicts.stop(reason).into()),
            None => {}
        }
        if index == 0 {
            let name = planned.name.clone();
            journal.record(RunEvent::TestStarted {
                attempt,
                name,
                poi_id: session.bench.id.clone(),
            });
        }
        let payment = match session.pay(guard, attempt, request, journal).await {
            Ok(payment) => payment,
            Err(obstacle) if has_waived_failure => return Ok(verdicts.stop(obstacle).into()),
            Err(obstacle) => return Err(obstacle),
        };
        let payment = last.insert(payment);
        if let Some(ending) = verdicts.add_payment(&payment.checks, payment.judge.fault()) {
            let is_interrupted = payment
                .judge
                .fault()
                .is_some_and(|fault| fault.code == ReasonCode::Interrupted);
            if is_interrupted && ending.verdict != Verdict::Fail {
                return Err(Halt::interrupted());
            }
            return Ok(TestOutcome {
                last,
                ..ending.into()
            });
        }
        if !has_waived_failure && let Some(reason) = verdicts.waived_failure() {
            journal.record(RunEvent::TestFailing {
                attempt,
                reason: reason.clone(),
            });
        }
    }
    let unjudged = match &planned.definition {
        _ if context.options.skips_checks => Some(SKIPS_CHECKS),
        Definition::Row(row) => row.unjudged.as_deref(),
        _ => None,
    };
    if let Some(why) = unjudged {
        verdicts.leave_unchecked(ReasonCode::NotChecked.because(why));
    }
    Ok(TestOutcome {
        last,
        ..verdicts.finish().into()
    })
}
