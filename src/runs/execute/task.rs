//! The task that carries out one run.

use std::{collections::BTreeSet, sync::Arc};

use tracing::{Instrument, field};

use super::{activity::Activity, closing, pool::PoolRun, verdicts};
use crate::{
    engine::{BenchSession, BenchSessions, RunContext, StepGate},
    lab::{Lease, Rank},
    model::{AttemptId, Place, Plan, PlannedTest, PoiId, Reason, ReasonCode, RunEvent, RunId},
    runs::Runs,
    store::{Availability, RunJournal},
    switcloud::RunSecrets,
};

/// Why a run's task ends before the run does.
pub enum EarlyExit {
    /// The tests that are left get this reason.
    Abort(Reason),
    /// The daemon is stopping, and another or the next takes the run up.
    DaemonStopping,
    /// The run has not started, and its bench is at another daemon.
    BenchElsewhere,
}

impl EarlyExit {
    pub fn before_start(reason: Reason, context: &RunContext) -> Self {
        match reason.code {
            ReasonCode::Interrupted if !context.options.own_credentials => Self::DaemonStopping,
            _ => Self::Abort(reason),
        }
    }
}

/// Where a run stands in line.
enum QueuePosition {
    Poi(PoiId, Lease),
    Pool { name: String, rank: Rank, is_shared: bool },
}

impl Runs {
    /// Puts a stored run in the queue for its benches. Only for work that is in a term.
    pub fn launch(self: &Arc<Self>, id: RunId, plan: Plan, secrets: RunSecrets, is_shared: bool) {
        let Some(activity) = self.activate(id) else { return };
        let Plan { suite, place, options, tests, .. } = plan;
        let span =
            tracing::error_span!(parent: None, "run", run = %id, poi_id = field::Empty, pool = field::Empty);
        let rank = Rank::now(options.priority);
        let context = RunContext {
            gate: options.step.then(|| Arc::new(StepGate::new(self.store.clone(), id))),
            is_pooled: matches!(place, Place::Pool(_)),
            ..RunContext::new(options, self.engine.switcloud.open_session(id, secrets), activity.halt.clone())
        };
        let position = match place {
            Place::Poi(poi) => {
                span.record("poi_id", poi.as_str());
                let benches: BTreeSet<_> = tests.iter().flat_map(|test| test.benches(&poi)).collect();
                QueuePosition::Poi(poi, self.engine.lab.lease(id, rank, &benches))
            }
            Place::Pool(name) => {
                span.record("pool", &name);
                QueuePosition::Pool { name, rank, is_shared }
            }
        };
        span.in_scope(|| tracing::info!(tests = tests.len(), suite, "queued"));
        let runs = self.clone();
        let task = async move { runs.supervise(id, tests, context, position, activity).await };
        self.tasks.spawn(self.store.in_epoch(task.instrument(span)));
    }

    /// Sees to it that the run ends, or goes to another daemon, however its work does.
    async fn supervise(
        &self,
        id: RunId,
        tests: Vec<PlannedTest>,
        context: RunContext,
        position: QueuePosition,
        activity: Activity,
    ) {
        let (journal, is_shared) =
            (self.store.journal(id), matches!(position, QueuePosition::Pool { is_shared: true, .. }));
        let work = async {
            match position {
                QueuePosition::Poi(poi, lease) => {
                    self.run_on_poi(&poi, lease, &tests, &context, &journal).await
                }
                QueuePosition::Pool { name, rank, .. } => {
                    Box::pin(PoolRun::new(self, id, &name, rank, &tests, &context, is_shared).run()).await
                }
            }
        };
        let outcome = self.guard(id, work).await.map_err(EarlyExit::Abort).flatten();
        let outcome =
            journal.try_flush().await.map_err(|refused| EarlyExit::Abort(refused.into())).and(outcome);
        match &outcome {
            Ok(()) => tracing::info!("ended"),
            Err(EarlyExit::Abort(reason)) if is_shared && reason.code == ReasonCode::Interrupted => {}
            Err(EarlyExit::Abort(reason)) => closing::end_early(&self.store, id, reason).await,
            Err(EarlyExit::DaemonStopping | EarlyExit::BenchElsewhere) => {}
        }
        if is_shared
            && let Err(error) = self.store.publish_availability(id, Availability::NoneInService).await
        {
            tracing::warn!(%error, "cannot tell the other daemons that this one has left the run");
        }
        drop(activity);
        if let Err(EarlyExit::BenchElsewhere) = outcome {
            tracing::info!("left to the daemon that has its bench");
            // Otherwise the run would stay this daemon's, with no task to carry it out.
            if let Err(error) = self.store.release(id).await {
                let why = format!("the run could not be passed to the daemon that has its bench: {error}");
                closing::end_early(&self.store, id, &ReasonCode::Exception.because(why)).await;
            }
        }
        self.abort.run_until_cancelled(context.backend.end()).await;
    }

    /// Owns the lease, so that the bench is free by the time that anyone sees the run's end.
    async fn run_on_poi(
        &self,
        poi: &PoiId,
        lease: Lease,
        tests: &[PlannedTest],
        context: &RunContext,
        journal: &RunJournal,
    ) -> Result<(), EarlyExit> {
        let can_move =
            !context.options.own_credentials && lease.benches().len() == 1 && lease.benches()[0].id == *poi;
        let mut benches = tokio::select! {
            biased;
            () = lease.benches()[0].appears_elsewhere(), if can_move => return Err(EarlyExit::BenchElsewhere),
            benches = self.open_benches(&lease, context, journal) => benches.map_err(|reason| EarlyExit::before_start(reason, context))?,
        };
        for (test, index) in tests.iter().zip(0..) {
            let mut attempt = AttemptId::first(index);
            loop {
                let outcome = benches.test(poi, attempt, test, journal).await.map_err(EarlyExit::Abort)?;
                if !verdicts::settle(&outcome, attempt, test, poi, context, journal) {
                    break;
                }
                attempt = attempt.again();
            }
        }
        Ok(())
    }

    /// Waits for the run's turn at its benches, and for their devices.
    async fn open_benches(
        &self,
        lease: &Lease,
        context: &RunContext,
        journal: &RunJournal,
    ) -> Result<BenchSessions, Reason> {
        while let Some((ahead, bench)) = lease.ahead() {
            journal
                .record(RunEvent::RunWaiting { message: format!("bench {bench} serves run {ahead} first") });
            journal.flush().await;
            context.halt.unless(lease.moved()).await?;
        }
        let mut benches = BenchSessions::default();
        for bench in lease.benches() {
            benches.add(BenchSession::start(&self.engine, bench.clone(), context, journal).await?);
        }
        Ok(benches)
    }
}
