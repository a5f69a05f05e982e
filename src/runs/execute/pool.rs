//! A run on a pool. Each bench has a worker, which claims one test at a time from the store.

use std::{collections::HashMap, convert::Infallible, future::pending, sync::Arc};

use futures_util::{FutureExt, future::join_all};
use parking_lot::Mutex;

use super::{availability::PoolAvailability, task::EarlyExit, verdicts};
use crate::{
    engine::{BenchSession, BenchSessions, RunContext, TestOutcome},
    lab::{Bench, Lease, Rank},
    model::{AttemptId, PlannedTest, PoiId, Reason, ReasonCode, RunEvent, RunId},
    runs::Runs,
    store::{Availability, Claim, RunJournal},
};

/// Why a bench stops taking tests.
enum Break {
    NoneLeft,
    /// It has dropped out, or a run of a higher priority wants it.
    Called,
    CannotLogIn(Reason),
}

pub struct PoolRun<'a> {
    runs: &'a Runs,
    id: RunId,
    pool: &'a str,
    rank: Rank,
    tests: &'a [PlannedTest],
    context: &'a RunContext,
    benches: Vec<Arc<Bench>>,
    /// Other daemons take tests of it too.
    is_shared: bool,
    availability: PoolAvailability,
    /// For each test that has been retried, the bench that spoiled it first.
    first_faults: Mutex<HashMap<u32, PoiId>>,
}

impl<'a> PoolRun<'a> {
    pub fn new(
        runs: &'a Runs,
        id: RunId,
        pool: &'a str,
        rank: Rank,
        tests: &'a [PlannedTest],
        context: &'a RunContext,
        is_shared: bool,
    ) -> Self {
        let benches = runs.engine.lab.members(pool);
        Self {
            runs,
            id,
            pool,
            rank,
            tests,
            context,
            benches,
            is_shared,
            availability: Default::default(),
            first_faults: Default::default(),
        }
    }

    pub async fn run(self) -> Result<(), EarlyExit> {
        let (store, halt) = (&self.runs.store, &self.context.halt);
        let workers = async {
            join_all(self.benches.iter().map(|bench| self.work(bench))).await;
            let Err(halted) = halt.unless(pending::<Infallible>()).await;
            halted
        };
        let limit = self.runs.engine.lab.timeouts.bench;
        let lack = self.availability.wait_until_none_serves(self.pool, &self.benches, limit, store, self.id);
        let halted = tokio::select! {
            biased;
            halted = workers => halted,
            () = store.until(self.id, |status| status.run.state.has_ended()) => return Ok(()),
            () = self.availability.share(store, self.id), if self.is_shared => unreachable!("it never returns"),
            lack = lack => return Err(EarlyExit::Abort(lack)),
        };
        match store.run(self.id).await {
            Ok(Some(run)) if run.started_at.is_none() => Err(EarlyExit::before_start(halted, self.context)),
            _ => Err(EarlyExit::Abort(halted)),
        }
    }

    /// Returns when the run is halted and the bench's test has ended.
    async fn work(&self, bench: &Arc<Bench>) {
        let journal = self.runs.store.journal(self.id);
        while self.shift(bench, &journal).await.is_ok() {}
        journal.flush().await;
    }

    /// Waits for the bench, uses it for as long as it can, and waits for a reason to do so again.
    async fn shift(&self, bench: &Arc<Bench>, journal: &RunJournal) -> Result<(), Reason> {
        let (halt, probe) = (&self.context.halt, self.context.probe_at(bench));
        if bench.serves(probe).now_or_never().is_none() {
            self.availability.set(bench, Availability::NoneInService, None);
            halt.unless(bench.serves(probe)).await?;
        }
        let lease = self.runs.engine.lab.lease(self.id, self.rank, [&bench.id]);
        if lease.ahead().is_some() {
            self.availability.set(bench, Availability::Later, None);
            tokio::select! {
                granted = halt.unless(lease.granted()) => granted?,
                () = bench.drops_out(probe) => return Ok(()),
            }
        }
        let (mut control_changes, mut departures) =
            (self.runs.store.control_changes(self.id), self.availability.departures.subscribe());
        let why = self.take_tests(bench, lease, journal).await?;
        journal.flush().await;
        if let Break::CannotLogIn(reason) = &why {
            self.availability.set(bench, Availability::NoneInService, Some(reason.message.clone()));
        }
        halt.unless(async {
            match why {
                Break::Called => {}
                Break::CannotLogIn(_) => bench.drops_out(probe).await,
                Break::NoneLeft => tokio::select! {
                    () = control_changes.changed() => {}
                    _ = departures.changed() => {}
                    () = bench.drops_out(probe) => {}
                },
            }
        })
        .await
    }

    async fn take_tests(
        &self,
        bench: &Arc<Bench>,
        lease: Lease,
        journal: &RunJournal,
    ) -> Result<Break, Reason> {
        let (halt, probe) = (&self.context.halt, self.context.probe_at(bench));
        let mut benches = BenchSessions::default();
        loop {
            if bench.serves(probe).now_or_never().is_none() {
                self.availability.set(bench, Availability::NoneInService, None);
                journal.flush().await;
                tokio::select! {
                    recovered = halt.unless(bench.serves(probe)) => recovered?,
                    () = bench.drops_out(probe) => return Ok(Break::Called),
                }
            }
            if halt.unless(async { lease.is_outranked() }).await? {
                return Ok(Break::Called);
            }
            self.availability.set(bench, Availability::Ready, None);
            let is_alone = self.availability.is_alone(bench);
            let Some(attempt) = journal.claim(Claim { bench: bench.id.clone(), is_alone }).await else {
                return Ok(Break::NoneLeft);
            };
            if let Some(why) = self.attempt(bench, &mut benches, attempt, journal).await? {
                return Ok(why);
            }
        }
    }

    /// Gives a claimed attempt its verdict, or else returns it and says why the bench must stop.
    async fn attempt(
        &self,
        bench: &Arc<Bench>,
        benches: &mut BenchSessions,
        attempt: AttemptId,
        journal: &RunJournal,
    ) -> Result<Option<Break>, Reason> {
        let (engine, test) = (&self.runs.engine, &self.tests[attempt.test as usize]);
        let prepared = async {
            if benches.session(&bench.id).is_none() {
                benches.add(BenchSession::start(engine, bench.clone(), self.context, journal).await?);
            }
            let session = benches.session(&bench.id).expect("it has just been added");
            session.excused_attempt = self
                .first_faults
                .lock()
                .get(&attempt.test)
                .is_some_and(|first| *first != bench.id)
                .then_some(attempt);
            session.prepare(journal).await
        };
        let (is_prepared, outcome) = match prepared.await {
            Ok(()) => (true, benches.test(&bench.id, attempt, test, journal).await),
            Err(reason) => (false, Err(reason)),
        };
        let (has_paid, is_in_service) =
            (benches.has_paid(attempt), bench.is_in_service(self.context.probe_at(bench)));
        let outcome = match outcome {
            Ok(outcome) => outcome,
            Err(halted) if matches!(halted.code, ReasonCode::Cancelled | ReasonCode::Interrupted) => {
                return Err(halted);
            }
            Err(reason) if has_paid || (is_prepared && is_in_service) => {
                TestOutcome::ended_early(attempt, has_paid, &reason)
            }
            Err(reason) => {
                journal.record(RunEvent::TestReturned {
                    attempt,
                    poi_id: bench.id.clone(),
                    reason: reason.clone(),
                });
                if !is_prepared {
                    engine.count_fault(bench, &reason, journal);
                }
                return Ok(Some(if is_in_service { Break::CannotLogIn(reason) } else { Break::Called }));
            }
        };
        if verdicts::settle(&outcome, attempt, test, &bench.id, self.context, journal) {
            self.first_faults.lock().entry(attempt.test).or_insert_with(|| bench.id.clone());
        }
        Ok(None)
    }
}
