//! The task that carries out one run.

use std::{collections::BTreeSet, panic::AssertUnwindSafe, sync::Arc};

use futures_util::FutureExt;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::{Runs, closing};
use crate::{
    engine::{Crew, Halt, Station},
    lab::Lease,
    model::{Plan, Reason, ReasonCode, RunEvent, RunId, Step},
    store::RunJournal,
    switcloud::{RunSecrets, Tenancy},
};

/// Why a run's task ends before the run does.
enum Cut {
    /// The tests that are left get this reason.
    Short(Reason),
    /// The run never started, and the next daemon takes it up.
    StaysQueued,
}

impl Runs {
    /// Puts a stored run in the queue for its bench.
    pub(super) fn launch(self: &Arc<Self>, id: RunId, plan: Plan, secrets: RunSecrets) {
        let benches: BTreeSet<_> =
            plan.tests.iter().flat_map(|test| test.benches(&plan.options.poi_id)).collect();
        let lease = self.engine.lab.lease(id, &benches);
        let halt = self.activate(id);
        let span =
            tracing::error_span!(parent: None, "run", run = %id, poi_id = plan.options.poi_id.as_str());
        let runs = self.clone();
        self.tasks
            .spawn(async move { runs.supervise(id, plan, secrets, lease, halt).await }.instrument(span));
    }

    /// Sees to it that the run ends, however its work does.
    async fn supervise(&self, id: RunId, plan: Plan, secrets: RunSecrets, lease: Lease, halt: Halt) {
        tracing::info!(tests = plan.tests.len(), suite = plan.suite, "queued");
        let journal = self.store.journal(id);
        let tenancy = self.engine.switcloud.tenancy(id, secrets);
        let outcome = self.guard(self.carry_out(&plan, &tenancy, lease, &halt, &journal)).await;
        journal.flush().await;
        match outcome {
            Ok(Ok(())) => tracing::info!("ended"),
            Ok(Err(Cut::StaysQueued)) => {}
            Ok(Err(Cut::Short(reason))) | Err(reason) => {
                closing::close_at_last(&self.store, id, &reason).await
            }
        }
        self.deactivate(id);
        self.abort.run_until_cancelled(tenancy.end()).await;
    }

    /// Lets a run be cancelled.
    pub(super) fn activate(&self, id: RunId) -> Halt {
        let halt = Halt { cancel: CancellationToken::new(), stop: self.stop.clone() };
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
        plan: &Plan,
        tenancy: &Tenancy,
        lease: Lease,
        halt: &Halt,
        journal: &RunJournal,
    ) -> Result<(), Cut> {
        let before_start = |reason: Reason| match reason.code {
            ReasonCode::Interrupted if !plan.options.own_credentials => Cut::StaysQueued,
            _ => Cut::Short(reason),
        };
        while let Some((ahead, bench)) = lease.ahead() {
            journal
                .record(RunEvent::RunWaiting { message: format!("bench {bench} serves run {ahead} first") });
            journal.flush().await;
            halt.unless(lease.moved()).await.map_err(before_start)?;
        }
        let mut crew = Crew::default();
        for bench in lease.benches() {
            let station = Station::start(&self.engine, bench.clone(), &plan.options, tenancy, halt, journal);
            crew.add(station.await.map_err(before_start)?);
        }
        for (test, index) in plan.tests.iter().zip(0..) {
            crew.test(&plan.options.poi_id, Step::first(index), test, journal).await.map_err(Cut::Short)?;
        }
        Ok(())
    }
}
