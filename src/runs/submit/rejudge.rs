//! Judging an old run's evidence against edited tests, as a new run that needs no terminal.

use std::sync::Arc;

use super::{SubmitError, must_have_ended, planning, planning::PlanError};
use crate::{
    card,
    engine::{Finality, TestOutcome},
    judge,
    judge::{SetUp, StoredPayment, VerdictBuilder},
    model::{
        AttemptId, Card, Config, Counterparts, Definition, IssuerSettings, PlannedTest, Reason,
        ReasonCode, Run, RunEvent, RunId, Test, TestDetail, TestPayment, Timestamp, Verdict,
        Waivers,
    },
    runs::{Runs, execute::closing},
    store::{NewRun, RunJournal},
    text::plural,
};

const TESTS_PER_COMMIT: u32 = 100;

impl Runs {
    /// `json` is a request for a run, without a POI or a pool. Returns when the new run has ended.
    pub async fn rejudge(self: &Arc<Self>, old: Run, json: String) -> Result<RunId, SubmitError> {
        must_have_ended(&old)?;
        let runs = self.clone();
        self.detached(async move { runs.store_rejudged(old, json).await })
            .await
    }

    async fn store_rejudged(
        self: &Arc<Self>,
        old: Run,
        json: String,
    ) -> Result<RunId, SubmitError> {
        let planned = self.prepare(move |runs| {
            let (mut written, mut request) = planning::read(&json)?;
            if request.poi_id.is_some() || request.pool.is_some() {
                return Err(PlanError::Unsuitable(
                    "evidence is judged without a terminal; leave out `poi_id` and `pool`"
                        .to_owned(),
                ));
            }
            Ok((runs.planner.tests(&mut request, &mut written)?, request))
        });
        let (
            planning::Selected {
                tests,
                mut warnings,
                ..
            },
            request,
        ) = planned.await?;

        let mut old_tests = Counterparts::default();
        for test in self
            .store
            .summaries(old.id, &[], 0, old.tests as usize)
            .await?
            .items
        {
            old_tests.add(test.name, test.id, (test.index, test.verdict));
        }
        let old_indexes: Vec<_> = tests
            .iter()
            .map(|test| Some(old_tests.take(&test.name, test.definition.id())?.0))
            .collect();
        let unmatched: Vec<_> = old_tests.rest().map(|(_, verdict)| verdict).collect();
        if !unmatched.is_empty() {
            warnings.push(format!(
                "left out {} of run {} ({} FAIL), for lack of a test of the same id or name",
                plural(unmatched.len(), "result"),
                old.id,
                unmatched
                    .iter()
                    .filter(|verdict| **verdict == Some(Verdict::Fail))
                    .count()
            ));
        }

        let labels = old
            .labels
            .clone()
            .into_iter()
            .chain(request.labels)
            .collect();
        let waivers = Waivers::new(request.waivers, &labels, Timestamp::now().local().date());
        warnings.extend(waivers.warnings(&tests));
        let name = request.suite.or(request.name);
        let new = NewRun::rejudging(
            &old,
            name,
            request.suite_heading,
            labels,
            warnings,
            &waivers,
        );
        let id = self.store.create(new).await?;
        let (journal, activity) = (
            self.store.journal(id),
            self.activate(id).expect("the ID is new"),
        );
        journal.add_tests(0, &tests);
        let judging = async {
            for ((planned, old_result), index) in tests.iter().zip(old_indexes).zip(0..) {
                let old_result = async {
                    if let Some(old_result) = old_result {
                        self.store.test(&old, old_result).await
                    } else {
                        Ok(None)
                    }
                };
                let old_result = activity.halt.unless(old_result).await??;
                let attempt = AttemptId::first(index);
                let outcome = judge_test(attempt, planned, old_result, &waivers, &journal);
                journal.record(outcome.event(attempt, planned.name.clone(), Finality::Final));
                if index % TESTS_PER_COMMIT == 0 {
                    journal.flush().await;
                }
            }
            journal.record(RunEvent::SessionEnded);
            Ok(())
        };
        let judged = self.guard(id, judging).await.flatten();
        if let Err(reason) = journal.try_flush().await.map_err(Reason::from).and(judged) {
            closing::end_early(&self.store, id, &reason).await;
        }

        Ok(id)
    }
}

/// Records the old payments with their new checks.
fn judge_test(
    attempt: AttemptId,
    planned: &PlannedTest,
    old: Option<TestDetail>,
    waivers: &Waivers,
    journal: &RunJournal,
) -> TestOutcome {
    let not_run =
        |why: &str| TestOutcome::new(Verdict::NotRun, ReasonCode::Unsupported.because(why));
    let Some(TestDetail {
        result,
        definition,
        config,
    }) = old
    else {
        return not_run("the old run has no test of this id or name");
    };
    let (Definition::Test(test), Definition::Test(before)) = (&planned.definition, &definition)
    else {
        return not_run("only tests are judged anew: a script's path depends on its checks");
    };
    if !has_same_inputs((test, &planned.config), (before, &config)) {
        return not_run(
            "the test asks the terminal something else than it did then; only expectations may change",
        );
    }
    let Some(poi_id) = result.poi_id else {
        return TestOutcome::of(Verdict::NotRun, result.reason);
    };

    journal.record(RunEvent::TestStarted {
        attempt,
        name: planned.name.clone(),
        poi_id,
    });
    let mut verdicts = VerdictBuilder::new(test.payments.len(), waivers.for_test(planned));
    let mut made = result.payments.into_iter();
    for (index, wanted) in test.payments.iter().enumerate() {
        let Some((outcome, evidence)) = made
            .next()
            .and_then(|mut outcome| outcome.evidence.take().map(|evidence| (outcome, evidence)))
        else {
            let lack = ReasonCode::NotChecked.because("the old run has no result of this payment");
            return verdicts
                .take(&[], Some(&lack))
                .expect("a fault ends a test")
                .into();
        };
        let expectations = &before.payments[index].expectations;
        let stored = StoredPayment {
            evidence: &evidence,
            expectations,
            checks: &outcome.checks,
        };
        let (checks, fault) =
            judge::rejudge(stored, &wanted.expectations, &SetUp::of_test(test, index));
        let ending = verdicts.take(&checks, fault.as_ref());
        let (poi_id, payment_id, evidence) =
            (outcome.poi_id, outcome.payment_id, Box::new(evidence));
        journal.record(RunEvent::PaymentStarted {
            attempt,
            poi_id: poi_id.clone(),
            payment_id: payment_id.clone(),
            prompt: None,
        });
        journal.record(RunEvent::PaymentEnded {
            attempt,
            poi_id,
            payment_id,
            checks,
            evidence,
            messages: Vec::new(),
        });
        if let Some(ending) = ending {
            return ending.into();
        }
    }
    verdicts.finish().into()
}

fn has_same_inputs(
    (new, new_config): (&Test, &Config),
    (old, old_config): (&Test, &Config),
) -> bool {
    let input = |test: &'_ Test, index: usize| {
        let payment = test.payments.get(index).cloned();
        (
            payment.map(|payment| TestPayment {
                prompt: None,
                card: None,
                issuer: payment.issuer().map(|issuer| IssuerSettings {
                    optional: false,
                    ..issuer
                }),
                expectations: Default::default(),
                ..payment
            }),
            test.vcard(index).map(str::to_owned),
            test.card(index).map(as_played),
        )
    };
    new_config.scopes().eq(old_config.scopes())
        && new_config.overrides() == old_config.overrides()
        && (0..new.payments.len()).all(|index| input(new, index) == input(old, index))
}

/// Returns the card as the terminal met it. Whether a rule is optional makes no difference to the
/// terminal.
fn as_played(card: &Card) -> Option<Card> {
    let mut card = card::complete(card)?;
    let of_entries = card
        .applications
        .iter_mut()
        .flatten()
        .flat_map(|entry| &mut entry.rules);
    for rule in of_entries.chain(&mut card.rules) {
        rule.optional = false;
    }
    Some(card)
}
