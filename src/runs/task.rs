//! The task that carries out one run.

use std::{collections::BTreeSet, panic::AssertUnwindSafe, sync::Arc};

use futures_util::FutureExt;
use tracing::{Instrument, field};

use super::{Runs, closing, pool::Spread, verdicts};
use crate::{
    engine::{Crew, Gate, Halt, Station, Terms},
    lab::{Lease, Rank},
    model::{Place, Plan, PlannedTest, PoiId, Reason, ReasonCode, RunEvent, RunId, Step},
    store::RunJournal,
    switcloud::RunSecrets,
};

/// Why a run's task ends before the run does.
pub(super) enum Cut {
    /// The tests that are left get this reason.
    Short(Reason),
    /// The run never started, and the next daemon takes it up.
    StaysQueued,
}

impl Cut {
    pub fn before_start(reason: Reason, terms: &Terms) -> Self {
        match reason.code {
            ReasonCode::Interrupted if !terms.options.own_credentials => Self::StaysQueued,
            _ => Self::Short(reason),
        }
    }
}

/// Where a run stands in line.
enum Line {
    Poi(PoiId, Lease),
    Pool(String, Rank),
}

impl Runs {
    /// Puts a stored run in the queue for its benches.
    pub(super) fn launch(self: &Arc<Self>, id: RunId, plan: Plan, secrets: RunSecrets) {
        let Plan { suite, place, options, tests, .. } = plan;
        let span =
            tracing::error_span!(parent: None, "run", run = %id, poi_id = field::Empty, pool = field::Empty);
        let rank = Rank::now(options.priority);
        let terms = Terms {
            gate: options.step.then(|| Arc::new(Gate::new(self.store.clone(), id))),
            is_pooled: matches!(place, Place::Pool(_)),
            ..Terms::new(options, self.engine.switcloud.tenancy(id, secrets), self.activate(id))
        };
        let line = match place {
            Place::Poi(poi) => {
                span.record("poi_id", poi.as_str());
                let benches: BTreeSet<_> = tests.iter().flat_map(|test| test.benches(&poi)).collect();
                Line::Poi(poi, self.engine.lab.lease(id, rank, &benches))
            }
            Place::Pool(name) => {
                span.record("pool", &name);
                Line::Pool(name, rank)
            }
        };
        span.in_scope(|| tracing::info!(tests = tests.len(), suite, "queued"));
        let runs = self.clone();
        self.tasks.spawn(async move { runs.supervise(id, tests, terms, line).await }.instrument(span));
    }

    /// Sees to it that the run ends, however its work does.
    async fn supervise(&self, id: RunId, tests: Vec<PlannedTest>, terms: Terms, line: Line) {
        let journal = self.store.journal(id);
        let work = async {
            match line {
                Line::Poi(poi, lease) => self.carry_out(&poi, lease, &tests, &terms, &journal).await,
                Line::Pool(name, rank) => {
                    Box::pin(Spread::new(self, id, &name, rank, &tests, &terms).run()).await
                }
            }
        };
        let outcome = self.guard(work).await;
        journal.flush().await;
        match outcome {
            Ok(Ok(())) => tracing::info!("ended"),
            Ok(Err(Cut::StaysQueued)) => {}
            Ok(Err(Cut::Short(reason))) | Err(reason) => {
                closing::close_at_last(&self.store, id, &reason).await
            }
        }
        self.deactivate(id);
        self.abort.run_until_cancelled(terms.tenancy.end()).await;
    }

    /// Lets a run be cancelled.
    pub(super) fn activate(&self, id: RunId) -> Halt {
        let halt = Halt::under(self.stop.clone());
        self.active.lock().insert(id, halt.cancel.clone());
        halt
    }

    pub(super) fn deactivate(&self, id: RunId) {
        self.active.lock().remove(&id);
    }

    /// Awaits a run's work, unless that panics or the daemon can wait for it no longer.
    pub(super) async fn guard<T>(&self, work: impl Future<Output = T>) -> Result<T, Reason> {
        let outcome = self.abort.run_until_cancelled(AssertUnwindSafe(work).catch_unwind()).await;
        let failed = |_| ReasonCode::Exception.because("swittest failed; its log has the cause");
        outcome.ok_or_else(Halt::interrupted)?.map_err(failed)
    }

    /// Owns the lease, so that the bench is free by the time that anyone sees the run's end.
    async fn carry_out(
        &self,
        poi: &PoiId,
        lease: Lease,
        tests: &[PlannedTest],
        terms: &Terms,
        journal: &RunJournal,
    ) -> Result<(), Cut> {
        let before_start = |reason| Cut::before_start(reason, terms);
        while let Some((ahead, bench)) = lease.ahead() {
            journal
                .record(RunEvent::RunWaiting { message: format!("bench {bench} serves run {ahead} first") });
            journal.flush().await;
            terms.halt.unless(lease.moved()).await.map_err(before_start)?;
        }
        let mut crew = Crew::default();
        for bench in lease.benches() {
            crew.add(
                Station::start(&self.engine, bench.clone(), terms, journal).await.map_err(before_start)?,
            );
        }
        for (test, index) in tests.iter().zip(0..) {
            let mut step = Step::first(index);
            loop {
                let tested = crew.test(poi, step, test, journal).await.map_err(Cut::Short)?;
                if !verdicts::settle(&tested, step, test, poi, terms, journal) {
                    break;
                }
                step = step.again();
            }
        }
        Ok(())
    }
}
