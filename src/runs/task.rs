//! The task that carries out one run.

use std::{panic::AssertUnwindSafe, sync::Arc};

use futures_util::FutureExt;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::{Runs, closing};
use crate::{
    engine::{Halt, Station},
    lab::Lease,
    model::{Credentials, Plan, Reason, ReasonCode, RunEvent, RunId, Step},
    store::RunJournal,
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
    pub(super) fn launch(self: &Arc<Self>, id: RunId, plan: Plan, credentials: Option<Credentials>) {
        let lease = self.engine.lab.lease(id, [&plan.options.poi_id]);
        let halt = Halt { cancel: CancellationToken::new(), stop: self.stop.clone() };
        self.active.lock().insert(id, halt.cancel.clone());
        let span = tracing::error_span!(parent: None, "run", id = %id, poi_id = plan.options.poi_id.as_str());
        let runs = self.clone();
        self.tasks
            .spawn(async move { runs.supervise(id, plan, credentials, lease, halt).await }.instrument(span));
    }

    /// Sees to it that the run ends, however its work does.
    async fn supervise(
        &self,
        id: RunId,
        plan: Plan,
        credentials: Option<Credentials>,
        lease: Lease,
        halt: Halt,
    ) {
        tracing::info!(tests = plan.tests.len(), suite = plan.suite, "queued");
        let mut journal = self.store.journal(id);
        let work =
            AssertUnwindSafe(self.carry_out(&plan, credentials, lease, &halt, &mut journal)).catch_unwind();
        let outcome = match self.abort.run_until_cancelled(work).await {
            Some(Ok(outcome)) => outcome,
            Some(Err(_)) => {
                Err(Cut::Short(ReasonCode::Exception.because("swittest failed; its log has the cause")))
            }
            None => Err(Cut::Short(Halt::interrupted())),
        };
        journal.flush().await;
        match outcome {
            Ok(()) => tracing::info!("ended"),
            Err(Cut::StaysQueued) => {}
            Err(Cut::Short(reason)) => {
                tracing::warn!(reason = reason.to_string(), "ended early");
                closing::close_at_last(&self.store, id, &reason).await;
            }
        }
        self.active.lock().remove(&id);
    }

    /// Owns the lease, so that the bench is free by the time that anyone sees the run's end.
    async fn carry_out(
        &self,
        plan: &Plan,
        credentials: Option<Credentials>,
        lease: Lease,
        halt: &Halt,
        journal: &mut RunJournal,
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
        let bench = lease.bench(&plan.options.poi_id).expect("the lease is on the plan's bench").clone();
        let mut station = Station::start(&self.engine, bench, &plan.options, credentials, halt, journal)
            .await
            .map_err(before_start)?;
        for (test, index) in plan.tests.iter().zip(0..) {
            station.test(Step::first(index), test, journal).await.map_err(Cut::Short)?;
        }
        Ok(())
    }
}
