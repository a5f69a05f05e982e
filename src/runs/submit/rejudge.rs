//! Judging an old run's evidence against edited tests, as a new run that needs no terminal.

use crate::{
    card,
    engine::{Finality, TestOutcome},
    judge::{self, Circumstances, Judge, Rejudged, SetUp, StoredPayment, VerdictBuilder},
    model::{
        AttemptId, Card, Config, Counterparts, Definition, Expectations, PlannedTest, Provenance,
        Reason, ReasonCode, Run, RunEvent, RunHeading, RunOrigin, Test, TestDetail, TestPayment,
        TestSummary, Timestamp, Verdict, Waivers,
    },
    runs::{
        closing,
        error::PlanError,
        plan::{planner::Planner, request},
        runner::Activity,
    },
    store::{NewRun, RunJournal},
    text::plural,
};

const TESTS_PER_COMMIT: u32 = 100;

pub struct Rejudging {
    old: Run,
    heading: RunHeading,
    waivers: Waivers,
    tests: Vec<PlannedTest>,
    /// For each test, the index of the old run's test that has its ID or its name.
    old_indexes: Vec<Option<u32>>,
}

impl Rejudging {
    /// Reads files, and so blocks.
    pub fn plan(
        planner: &Planner,
        old: Run,
        old_results: Vec<TestSummary>,
        json: &str,
    ) -> Result<Self, PlanError> {
        let (mut written, mut request) = request::read(json)?;
        if request.poi_id.is_some() || request.pool.is_some() {
            let why = "evidence is judged without a terminal; leave out `poi_id` and `pool`";
            return Err(PlanError::Unsuitable(why.to_owned()));
        }
        let selected = planner.tests(&mut request, &mut written)?;
        let tests = selected.tests;
        let mut warnings = selected.warnings;

        let mut old_tests = Counterparts::default();
        for test in old_results {
            old_tests.add(test.name, test.id, (test.index, test.verdict));
        }
        let mut old_indexes = Vec::new();
        for test in &tests {
            let counterpart = old_tests.take(&test.name, test.definition.id());
            old_indexes.push(counterpart.map(|(index, _)| index));
        }
        let unmatched: Vec<_> = old_tests.rest().map(|(_, verdict)| verdict).collect();
        if !unmatched.is_empty() {
            let results = plural(unmatched.len(), "result");
            let fails = unmatched
                .iter()
                .filter(|verdict| **verdict == Some(Verdict::Fail))
                .count();
            warnings.push(format!(
                "left out {results} of run {} ({fails} FAIL), \
                 for lack of a test of the same id or name",
                old.id
            ));
        }

        let mut labels = old.labels.clone();
        labels.extend(request.labels);
        let waivers = Waivers::new(request.waivers, &labels, Timestamp::now().local().date());
        warnings.extend(waivers.warnings(&tests));
        let heading = RunHeading {
            origin: RunOrigin::Rejudged(old.id),
            suite: request.suite.or(request.name),
            labels,
            provenance: Provenance {
                suite_heading: request.suite_heading,
                ..old.provenance.clone()
            },
            is_partial: true,
            is_exploration: old.is_exploration,
            warnings,
        };
        Ok(Self {
            old,
            heading,
            waivers,
            tests,
            old_indexes,
        })
    }

    pub fn new_run(&self) -> NewRun {
        NewRun::open(
            self.heading.clone(),
            self.old.asked_of(),
            self.waivers.clone(),
        )
    }

    /// Returns when the new run has ended.
    pub async fn run(self, activity: Activity) {
        let store = &activity.runner.store;
        let journal = store.journal(activity.id);
        journal.add_tests(0, &self.tests);
        let judged = activity
            .guard(self.judge_all(&activity, &journal))
            .await
            .flatten();
        let flushed = journal.try_flush().await.map_err(Reason::from);
        if let Err(reason) = flushed.and(judged) {
            closing::end_early(store, activity.id, &reason).await;
        }
    }

    async fn judge_all(&self, activity: &Activity, journal: &RunJournal) -> Result<(), Reason> {
        let results = &activity.runner.store.results;
        for (index, planned) in (0..).zip(&self.tests) {
            activity.halt.check()?;
            let old_result = match self.old_indexes[index as usize] {
                Some(old_index) => {
                    activity
                        .halt
                        .unless(results.detail(&self.old, old_index))
                        .await??
                }
                None => None,
            };
            let attempt = AttemptId::first(index);
            let outcome = judge_test(attempt, planned, old_result, &self.waivers, journal);
            let id = planned.definition.id().map(str::to_owned);
            journal.record(outcome.event(attempt, planned.name.clone(), id, Finality::Final));
            if index % TESTS_PER_COMMIT == 0 {
                journal.flush().await;
            }
        }
        journal.record(RunEvent::SessionEnded);
        Ok(())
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
    let Some(old) = old else {
        return not_run("the old run has no test of this id or name");
    };
    let (Definition::Test(test), Definition::Test(before)) = (&planned.definition, &old.definition)
    else {
        return not_run("only tests are judged anew: a script's path depends on its checks");
    };
    if !has_same_config(&planned.config, &old.config) || !has_same_inputs(test, before) {
        return not_run(
            "the test asks the terminal something else than it did then; \
             only expectations may change",
        );
    }
    let Some(poi_id) = old.result.poi_id else {
        return TestOutcome::of(Verdict::NotRun, old.result.reason);
    };

    journal.record(RunEvent::TestStarted {
        attempt,
        name: planned.name.clone(),
        poi_id,
    });
    let mut verdicts = VerdictBuilder::new(test.payments.len(), waivers.for_test(planned));
    let mut old_payments = old.result.payments.into_iter();
    let mut earlier_numbers = Vec::new();
    for (index, wanted) in test.payments.iter().enumerate() {
        let mut made = old_payments.next();
        let evidence = made.as_mut().and_then(|made| made.evidence.take());
        let Some((made, mut evidence)) = made.zip(evidence) else {
            let lack = ReasonCode::NotChecked.because("the old run has no result of this payment");
            return verdicts
                .add_payment(&[], Some(&lack))
                .expect("a fault ends a test")
                .into();
        };
        let stored = StoredPayment {
            evidence: &evidence,
            expectations: &before.payments[index].expectations,
            checks: &made.checks,
        };
        let set_up = SetUp::of_test(test, index);
        let card = test.card(index).and_then(card::complete);
        let rids = card.iter().flat_map(card::rids_of_shipped_keys).collect();
        let circumstances = Circumstances {
            config: &card::with_shipped_ca(&planned.config, &rids).with_overrides_made(),
            payment: wanted,
            card: card.as_ref(),
            ics_not: &test.ics_not,
            earlier_numbers: &earlier_numbers,
        };
        let Rejudged {
            mut checks,
            left_out,
            fault,
        } = judge::rejudge(stored, circumstances, &set_up);
        evidence.left_out = left_out;
        // A check that keeps its old result must not keep its old line.
        for check in &mut checks {
            check.source = None;
        }
        if let Some(source) = &planned.source {
            source.locate(index, &mut checks);
        }
        if index + 1 < test.payments.len() {
            earlier_numbers.extend(Judge::of_stored(&evidence).unpredictable_numbers());
        }
        let ending = verdicts.add_payment(&checks, fault.as_ref());
        journal.record(RunEvent::PaymentStarted {
            attempt,
            poi_id: made.poi_id.clone(),
            payment_id: made.payment_id.clone(),
            prompt: None,
        });
        journal.record(RunEvent::PaymentEnded {
            attempt,
            poi_id: made.poi_id,
            payment_id: made.payment_id,
            checks,
            evidence: Box::new(evidence),
            messages: Vec::new(),
        });
        if let Some(ending) = ending {
            return ending.into();
        }
    }
    verdicts.finish().into()
}

fn has_same_config(new: &Config, old: &Config) -> bool {
    new.scopes().eq(old.scopes()) && new.overrides() == old.overrides()
}

fn has_same_inputs(new: &Test, old: &Test) -> bool {
    (0..new.payments.len()).all(|index| {
        old.payments.get(index).map(as_asked) == Some(as_asked(&new.payments[index]))
            && old.vcard(index) == new.vcard(index)
            && old.card(index).map(as_played) == new.card(index).map(as_played)
    })
}

/// Returns what the payment asks of the terminal, apart from its card.
fn as_asked(payment: &TestPayment) -> TestPayment {
    let mut issuer = payment.issuer();
    if let Some(issuer) = &mut issuer {
        issuer.optional = false;
    }
    TestPayment {
        prompt: None,
        card: None,
        issuer,
        expectations: Expectations::default(),
        ..payment.clone()
    }
}

/// Returns the card as the terminal met it. Whether a rule is optional makes no difference to the
/// terminal.
fn as_played(card: &Card) -> Option<Card> {
    let mut card = card::complete(card)?.written_out().clone();
    make_rules_required(&mut card);
    Some(card)
}

fn make_rules_required(card: &mut Card) {
    for rule in &mut card.rules {
        rule.optional = false;
    }
    for part in card.parts_mut() {
        make_rules_required(part);
    }
}
