//! A run on a pool. Each bench has a task and an executor of its own, which claims one attempt at a
//! time from the store.

use std::{collections::HashMap, panic::resume_unwind, sync::Arc};

use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::task::JoinSet;
use tracing::Instrument;

use super::executor::{AttemptSource, Executor};
use crate::{
    engine::{BenchSessions, Finality, RunContext, TestOutcome},
    lab::{Bench, Lease, PoolPlace},
    model::{AttemptId, PlannedTest, PoiId, Reason, ReasonCode, RunEvent, RunId},
    runs::{
        closing::EarlyExit,
        cluster::{availability::PoolAvailability, shared_pool},
    },
    store::{AttemptProgress, Availability, Claim, Ownership, RunJournal, Store, TestReader},
};

pub struct PoolRun {
    store: Store,
    id: RunId,
    place: PoolPlace,
    tests: tokio::sync::Mutex<TestReader>,
    context: Arc<RunContext>,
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
    /// The test that it has claimed cannot be read from the store.
    TestUnreadable(Reason),
}

impl PoolRun {
    pub fn new(store: Store, id: RunId, place: PoolPlace, context: Arc<RunContext>) -> Arc<Self> {
        let tests = store.planned.reader(id).into();
        Arc::new(Self {
            store,
            id,
            place,
            tests,
            context,
            availability: Default::default(),
            first_faults: Default::default(),
        })
    }

    pub async fn run(self: Arc<Self>, ownership: Ownership) -> Result<(), EarlyExit> {
        let Self {
            ref store,
            id,
            ref place,
            ref context,
            ref availability,
            ..
        } = *self;
        let none_serves = async {
            availability.wait_until_known().await;
            shared_pool::wait_for_other_daemons(store).await;
            availability
                .wait_until_none_serves(&place.pool, &context.engine.lab, store, id)
                .await
        };
        let has_ended = store.runs.until(id, |status| status.run.state.has_ended());
        let exchange = shared_pool::exchange_availability(availability, store, id);
        let halted = tokio::select! {
            biased;
            halted = self.work_on_all_benches() => halted,
            () = has_ended => return Ok(()),
            never = exchange, if ownership == Ownership::Shared => never,
            reason = none_serves => return Err(EarlyExit::Abort(reason)),
        };
        match store.runs.get(id).await {
            Ok(Some(run)) if run.started_at.is_none() => {
                Err(EarlyExit::before_start(halted, &context.options))
            }
            _ => Err(EarlyExit::Abort(halted)),
        }
    }

    /// Returns why the run cannot go on, once the tests that are under way have ended.
    async fn work_on_all_benches(self: &Arc<Self>) -> Reason {
        let halt = &self.context.halt;
        let admitted = self.place.admitted(|is_served| {
            self.availability.set_while_queued(if is_served {
                Availability::Later
            } else {
                Availability::NoneInService
            });
        });
        if let Err(halted) = halt.unless(admitted).await {
            return halted;
        }
        let benches = self.context.engine.lab.members(&self.place.pool);
        self.availability.expect(benches.len());
        let work = |bench| {
            self.store
                .in_epoch(self.clone().work(bench).in_current_span())
        };
        let mut workers: JoinSet<_> = benches.into_iter().map(work).collect();
        while let Some(ended) = workers.join_next().await {
            if let Some(Err(reason)) =
                ended.unwrap_or_else(|error| resume_unwind(error.into_panic()))
            {
                return reason;
            }
        }
        halt.halted().await
    }

    /// Returns when the run has been halted and the bench's test has ended.
    async fn work(self: Arc<Self>, bench: Arc<Bench>) -> Result<(), Reason> {
        let journal = self.store.journal(self.id);
        loop {
            match self.use_bench(&bench, &journal).await {
                Ok(()) => {}
                Err(_) if self.context.halt.check().is_err() => break,
                Err(reason) => return Err(reason),
            }
        }
        journal.flush().await;
        Ok(())
    }

    /// Leases the bench, runs tests on it for as long as it can, and waits until it is worth trying
    /// again.
    async fn use_bench(&self, bench: &Arc<Bench>, journal: &RunJournal) -> Result<(), Reason> {
        let halt = &self.context.halt;
        let probe = self.context.probe_use(bench);
        if bench.serves(probe).now_or_never().is_none() {
            self.availability
                .set(bench, Availability::NoneInService, None);
            halt.unless(bench.serves(probe)).await?;
        }
        let lease = self
            .context
            .engine
            .lab
            .lease(self.id, self.place.rank, [&bench.id]);
        if lease.try_acquire().is_err() {
            self.availability.set(bench, Availability::Later, None);
            tokio::select! {
                granted = halt.unless(lease.granted()) => granted?,
                () = bench.drops_out(probe) => return Ok(()),
            }
        }
        let mut control_changes = self.store.runs.control_changes(self.id);
        let mut departures = self.availability.departures.subscribe();
        let pause = {
            // The sessions are dropped first, and then the lease.
            let mut claims = Claims {
                run: self,
                bench,
                lease,
                journal,
                is_logged_in: false,
            };
            let benches = &mut BenchSessions::new(self.context.clone());
            // This future is large, and most benches only wait.
            Box::pin(
                Executor {
                    poi: &bench.id,
                    benches,
                    journal,
                }
                .run(&mut claims),
            )
            .await
        };
        journal.flush().await;
        if let Pause::TestUnreadable(reason) = pause {
            return Err(reason);
        }
        halt.unless(async {
            match pause {
                Pause::BenchLost | Pause::RunHalted | Pause::TestUnreadable(_) => {}
                Pause::CannotLogIn(reason) => {
                    self.availability
                        .set(bench, Availability::NoneInService, Some(reason.message));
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
    run: &'a PoolRun,
    bench: &'a Arc<Bench>,
    lease: Lease,
    journal: &'a RunJournal,
    /// Whether the POI had its credentials when the latest attempt began.
    is_logged_in: bool,
}

impl AttemptSource for Claims<'_> {
    type End = Pause;

    async fn next(&mut self) -> Result<(AttemptId, Arc<PlannedTest>), Pause> {
        let Self {
            run:
                PoolRun {
                    context,
                    availability,
                    ..
                },
            bench,
            journal,
            ..
        } = *self;
        let probe = context.probe_use(bench);
        if bench.serves(probe).now_or_never().is_none() {
            availability.set(bench, Availability::NoneInService, None);
            journal.flush().await;
            tokio::select! {
                recovered = context.halt.unless(bench.serves(probe)) => {
                    recovered.map_err(|_| Pause::RunHalted)?;
                }
                () = bench.drops_out(probe) => return Err(Pause::BenchLost),
            }
        }
        context.halt.check().map_err(|_| Pause::RunHalted)?;
        if self.lease.is_outranked() {
            return Err(Pause::BenchLost);
        }
        availability.set(bench, Availability::Ready, None);
        let claim = Claim {
            bench: bench.id.clone(),
            is_alone: availability.has_one_bench(),
        };
        let attempt = journal.claim(claim).await.ok_or(Pause::NoTestOnOffer)?;
        let test = self.run.tests.lock().await.get(attempt.test).await;
        Ok((
            attempt,
            test.map_err(|error| Pause::TestUnreadable(error.into()))?,
        ))
    }

    async fn prepare(
        &mut self,
        attempt: AttemptId,
        benches: &mut BenchSessions,
    ) -> Result<(), Reason> {
        self.is_logged_in = false;
        let session = benches.open(self.bench, self.journal).await?;
        let had_fault_elsewhere = self
            .run
            .first_faults
            .lock()
            .get(&attempt.test)
            .is_some_and(|first| *first != self.bench.id);
        session.excused_attempt = had_fault_elsewhere.then_some(attempt);
        session.log_in(self.journal).await?;
        self.is_logged_in = true;
        Ok(())
    }

    /// If the bench is at fault and nothing was sent, the attempt goes back on offer for another
    /// bench.
    fn on_obstacle(
        &mut self,
        attempt: AttemptId,
        progress: AttemptProgress,
        reason: &Reason,
    ) -> Result<(), Pause> {
        let Self {
            run: PoolRun { context, .. },
            bench,
            journal,
            is_logged_in,
            ..
        } = *self;
        if matches!(reason.code, ReasonCode::Cancelled | ReasonCode::Interrupted) {
            return Err(Pause::RunHalted);
        }
        let is_in_service = bench.is_in_service(context.probe_use(bench));
        if progress == AttemptProgress::PaymentSent || is_logged_in && is_in_service {
            return Ok(());
        }
        journal.record(RunEvent::TestReturned {
            attempt,
            poi_id: bench.id.clone(),
            reason: reason.clone(),
        });
        if !is_logged_in {
            context.engine.count_fault(bench, reason, journal);
        }
        Err(if is_in_service {
            Pause::CannotLogIn(reason.clone())
        } else {
            Pause::BenchLost
        })
    }

    fn on_verdict(&mut self, attempt: AttemptId, _: TestOutcome, finality: Finality) {
        if finality == Finality::Retried {
            self.run
                .first_faults
                .lock()
                .entry(attempt.test)
                .or_insert_with(|| self.bench.id.clone());
        }
    }
}
