//! A run on a pool. Each bench has an executor of its own, which claims one attempt at a time from the store.

use std::{collections::HashMap, sync::Arc};

use futures_util::{FutureExt, future::join_all};
use parking_lot::Mutex;

use super::{
    availability::PoolAvailability,
    closing::EarlyExit,
    executor::{AttemptSource, Executor},
};
use crate::{
    engine::{BenchSessions, Finality, RunContext, TestOutcome},
    lab::{Bench, Lease, Rank},
    model::{AttemptId, PlannedTest, PoiId, Reason, ReasonCode, RunEvent, RunId},
    runs::cluster::shared_pool,
    store::{Availability, Claim, Ownership, Progress, RunJournal, Store},
};

pub struct PoolRun<'a> {
    store: &'a Store,
    id: RunId,
    pool: &'a str,
    rank: Rank,
    tests: &'a [PlannedTest],
    context: &'a Arc<RunContext>,
    availability: PoolAvailability,
    /// For each test that has been retried, the bench on which it first had a fault.
    first_faults: Mutex<HashMap<u32, PoiId>>,
}

/// Why a bench stops taking tests.
enum Pause {
    NoTestOnOffer,
    /// It has dropped out, or a run of a higher priority wants it.
    BenchLost,
    CannotLogIn(Reason),
    RunHalted,
}

impl<'a> PoolRun<'a> {
    pub fn new(
        store: &'a Store,
        id: RunId,
        pool: &'a str,
        rank: Rank,
        tests: &'a [PlannedTest],
        context: &'a Arc<RunContext>,
    ) -> Self {
        Self {
            store,
            id,
            pool,
            rank,
            tests,
            context,
            availability: Default::default(),
            first_faults: Default::default(),
        }
    }

    pub async fn run(self, ownership: Ownership) -> Result<(), EarlyExit> {
        let Self { store, id, pool, context, ref availability, .. } = self;
        let benches = context.engine.lab.members(pool);
        let workers = async {
            join_all(benches.iter().map(|bench| self.work(bench))).await;
            context.halt.halted().await
        };
        let none_serves = async {
            availability.wait_until_known(benches.len()).await;
            shared_pool::wait_for_other_daemons(store).await;
            availability
                .wait_until_none_serves(pool, &benches, context.engine.lab.timeouts.bench, store, id)
                .await
        };
        let halted = tokio::select! {
            biased;
            halted = workers => halted,
            () = store.until(id, |status| status.run.state.has_ended()) => return Ok(()),
            never = shared_pool::exchange_availability(availability, store, id), if ownership == Ownership::Shared => never,
            reason = none_serves => return Err(EarlyExit::Abort(reason)),
        };
        match store.run(id).await {
            Ok(Some(run)) if run.started_at.is_none() => {
                Err(EarlyExit::before_start(halted, &context.options))
            }
            _ => Err(EarlyExit::Abort(halted)),
        }
    }

    /// Returns when the run has been halted and the bench's test has ended.
    async fn work(&self, bench: &Arc<Bench>) {
        let journal = self.store.journal(self.id);
        while self.use_bench(bench, &journal).await.is_ok() {}
        journal.flush().await;
    }

    /// Leases the bench, runs tests on it for as long as it can, and waits until it is worth trying again.
    async fn use_bench(&self, bench: &Arc<Bench>, journal: &RunJournal) -> Result<(), Reason> {
        let (halt, probe) = (&self.context.halt, self.context.probe_use(bench));
        if bench.serves(probe).now_or_never().is_none() {
            self.availability.set(bench, Availability::NoneInService, None);
            halt.unless(bench.serves(probe)).await?;
        }
        let lease = self.context.engine.lab.lease(self.id, self.rank, [&bench.id]);
        if lease.ahead().is_some() {
            self.availability.set(bench, Availability::Later, None);
            tokio::select! {
                granted = halt.unless(lease.granted()) => granted?,
                () = bench.drops_out(probe) => return Ok(()),
            }
        }
        let mut control_changes = self.store.control_changes(self.id);
        let mut departures = self.availability.departures.subscribe();
        let pause = {
            // The sessions are dropped first, and then the lease.
            let mut claims = Claims { run: self, bench, lease, journal, is_logged_in: false };
            let benches = &mut BenchSessions::new(self.context.clone());
            Executor { poi: &bench.id, benches, journal }.run(&mut claims).await
        };
        journal.flush().await;
        halt.unless(async {
            match pause {
                Pause::BenchLost | Pause::RunHalted => {}
                Pause::CannotLogIn(reason) => {
                    self.availability.set(bench, Availability::NoneInService, Some(reason.message));
                    bench.drops_out(probe).await;
                }
                Pause::NoTestOnOffer => tokio::select! {
                    () = control_changes.changed() => {}
                    _ = departures.changed() => {}
                    () = bench.drops_out(probe) => {}
                },
            }
        })
        .await
    }
}

/// The attempts that one bench of the pool claims while the run has leased it.
struct Claims<'a> {
    run: &'a PoolRun<'a>,
    bench: &'a Arc<Bench>,
    lease: Lease,
    journal: &'a RunJournal,
    /// Whether the POI had its credentials when the latest attempt began.
    is_logged_in: bool,
}

impl AttemptSource for Claims<'_> {
    type End = Pause;

    async fn next(&mut self) -> Result<AttemptId, Pause> {
        let Self { run: PoolRun { context, availability, .. }, bench, journal, .. } = *self;
        let probe = context.probe_use(bench);
        if bench.serves(probe).now_or_never().is_none() {
            availability.set(bench, Availability::NoneInService, None);
            journal.flush().await;
            tokio::select! {
                recovered = context.halt.unless(bench.serves(probe)) => recovered.map_err(|_| Pause::RunHalted)?,
                () = bench.drops_out(probe) => return Err(Pause::BenchLost),
            }
        }
        context.halt.check().map_err(|_| Pause::RunHalted)?;
        if self.lease.is_outranked() {
            return Err(Pause::BenchLost);
        }
        availability.set(bench, Availability::Ready, None);
        let claim = Claim { bench: bench.id.clone(), is_alone: availability.is_alone(bench) };
        journal.claim(claim).await.ok_or(Pause::NoTestOnOffer)
    }

    fn test(&self, attempt: AttemptId) -> &PlannedTest {
        &self.run.tests[attempt.test as usize]
    }

    async fn prepare(&mut self, attempt: AttemptId, benches: &mut BenchSessions) -> Result<(), Reason> {
        self.is_logged_in = false;
        let session = benches.open(self.bench, self.journal).await?;
        let had_fault_elsewhere =
            self.run.first_faults.lock().get(&attempt.test).is_some_and(|first| *first != self.bench.id);
        session.excused_attempt = had_fault_elsewhere.then_some(attempt);
        session.log_in(self.journal).await?;
        self.is_logged_in = true;
        Ok(())
    }

    /// If the bench is at fault and nothing was sent, the attempt goes back on offer for another bench.
    fn on_obstacle(&mut self, attempt: AttemptId, progress: Progress, reason: &Reason) -> Result<(), Pause> {
        let Self { run: PoolRun { context, .. }, bench, journal, is_logged_in, .. } = *self;
        if matches!(reason.code, ReasonCode::Cancelled | ReasonCode::Interrupted) {
            return Err(Pause::RunHalted);
        }
        let is_in_service = bench.is_in_service(context.probe_use(bench));
        if progress == Progress::PaymentSent || is_logged_in && is_in_service {
            return Ok(());
        }
        journal.record(RunEvent::TestReturned { attempt, poi_id: bench.id.clone(), reason: reason.clone() });
        if !is_logged_in {
            context.engine.count_fault(bench, reason, journal);
        }
        Err(if is_in_service { Pause::CannotLogIn(reason.clone()) } else { Pause::BenchLost })
    }

    fn on_verdict(&mut self, attempt: AttemptId, _: TestOutcome, finality: Finality) {
        if finality == Finality::Retried {
            self.run.first_faults.lock().entry(attempt.test).or_insert_with(|| self.bench.id.clone());
        }
    }
}
