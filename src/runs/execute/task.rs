//! The task of one run, from its place in the queue to its end.

use std::{collections::BTreeSet, sync::Arc};

use tracing::{Instrument, field};

use super::{
    activity::Activity, closing, closing::EarlyExit, executor::Executor, pool::PoolRun, sequence::Sequence,
};
use crate::{
    engine::{BenchSessions, RunContext, StepGate},
    lab::{Lease, Rank},
    model::{Place, Plan, PlannedTest, PoiId, Reason, ReasonCode, RunEvent, RunId},
    runs::{
        Runs,
        cluster::{placement, shared_pool},
    },
    store::{Ownership, RunJournal},
    switcloud::RunSecrets,
};

/// A run that is stored, and has its place in the queue.
struct QueuedRun {
    id: RunId,
    tests: Vec<PlannedTest>,
    carried: BTreeSet<u32>,
    context: Arc<RunContext>,
    position: QueuePosition,
    ownership: Ownership,
}

enum QueuePosition {
    Poi(PoiId, Lease),
    /// Each bench of the pool is leased only while it is in service.
    Pool(String, Rank),
}

impl Runs {
    /// Puts a stored run in the queue for its benches. The caller must be inside [`Store::in_epoch`].
    ///
    /// [`Store::in_epoch`]: crate::store::Store::in_epoch
    pub fn launch(self: &Arc<Self>, id: RunId, plan: Plan, secrets: RunSecrets, ownership: Ownership) {
        if let Some(activity) = self.activate(id) {
            self.launch_active(activity, plan, secrets, ownership);
        }
    }

    pub fn launch_active(
        self: &Arc<Self>,
        activity: Activity,
        plan: Plan,
        secrets: RunSecrets,
        ownership: Ownership,
    ) {
        let (id, Plan { suite, place, options, tests, carried, .. }) = (activity.id, plan);
        let span =
            tracing::error_span!(parent: None, "run", run = %id, poi_id = field::Empty, pool = field::Empty);
        let (rank, backend) = (Rank::now(options.priority), self.engine.switcloud.open_session(id, secrets));
        let context = Arc::new(RunContext {
            gate: options.step.then(|| StepGate::new(self.store.clone(), id)),
            is_pooled: matches!(place, Place::Pool(_)),
            ..RunContext::new(self.engine.clone(), options, backend, activity.halt.clone())
        });
        let position = match place {
            Place::Poi(poi) => {
                span.record("poi_id", poi.as_str());
                let to_run = tests.iter().zip(0..).filter(|(_, index)| !carried.contains(index));
                let benches: BTreeSet<_> = to_run.flat_map(|(test, _)| test.benches(&poi)).collect();
                QueuePosition::Poi(poi, self.engine.lab.lease(id, rank, &benches))
            }
            Place::Pool(name) => {
                span.record("pool", &name);
                QueuePosition::Pool(name, rank)
            }
        };
        span.in_scope(|| tracing::info!(tests = tests.len(), suite, "queued"));
        let (runs, run) = (self.clone(), QueuedRun { id, tests, carried, context, position, ownership });
        let task = async move { runs.supervise(run, activity).await };
        self.tasks.spawn(self.store.in_epoch(task.instrument(span)));
    }

    /// Carries the run out. However that goes, the run then ends or is left to another daemon.
    async fn supervise(&self, run: QueuedRun, activity: Activity) {
        let QueuedRun { id, tests, carried, context, position, ownership } = run;
        let journal = self.store.journal(id);
        let work = async {
            match position {
                QueuePosition::Poi(poi, lease) => {
                    run_on_poi(&poi, lease, Sequence::new(&tests, &carried), &context, &journal).await
                }
                QueuePosition::Pool(name, rank) => {
                    Box::pin(PoolRun::new(&self.store, id, &name, rank, &tests, &context).run(ownership))
                        .await
                }
            }
        };
        let outcome = self.guard(id, work).await.map_err(EarlyExit::Abort).flatten();
        let flushed = journal.try_flush().await.map_err(|refused| EarlyExit::Abort(refused.into()));
        let outcome = flushed.and(outcome);
        match &outcome {
            Ok(()) => tracing::info!("ended"),
            // A shared run goes on at the other daemons when this one stops.
            Err(EarlyExit::Abort(reason))
                if ownership == Ownership::Shared && reason.code == ReasonCode::Interrupted => {}
            Err(EarlyExit::Abort(reason)) => closing::end_early(&self.store, id, reason).await,
            Err(EarlyExit::DaemonStopping | EarlyExit::BenchElsewhere) => {}
        }
        if ownership == Ownership::Shared {
            shared_pool::leave(&self.store, id).await;
        }
        drop(activity);
        if let Err(EarlyExit::BenchElsewhere) = outcome {
            placement::hand_over(&self.store, id).await;
        }
        self.abort.run_until_cancelled(context.backend.clone().end()).await;
    }
}

/// This owns the lease, so that the bench is free by the time anyone sees the run's end.
async fn run_on_poi(
    poi: &PoiId,
    lease: Lease,
    mut sequence: Sequence<'_>,
    context: &Arc<RunContext>,
    journal: &RunJournal,
) -> Result<(), EarlyExit> {
    let mut benches = BenchSessions::new(context.clone());
    tokio::select! {
        biased;
        () = placement::bench_appears_elsewhere(poi, &lease, &context.options) => return Err(EarlyExit::BenchElsewhere),
        opened = open_benches(&lease, &mut benches, journal) => {
            opened.map_err(|reason| EarlyExit::before_start(reason, &context.options))?;
        }
    }
    let executor = Executor { poi, benches: &mut benches, journal };
    executor.run(&mut sequence).await.map_err(EarlyExit::Abort)
}

/// Waits until the leased benches are the run's, and their devices are connected.
async fn open_benches(
    lease: &Lease,
    benches: &mut BenchSessions,
    journal: &RunJournal,
) -> Result<(), Reason> {
    while let Some((ahead, bench)) = lease.ahead() {
        journal.record(RunEvent::RunWaiting { message: format!("bench {bench} serves run {ahead} first") });
        journal.flush().await;
        benches.context.halt.unless(lease.moved()).await?;
    }
    for bench in lease.benches() {
        benches.open(bench, journal).await?;
    }
    Ok(())
}
