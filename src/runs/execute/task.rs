//! The task of one run, from its place in the queue to its end.

use std::{collections::BTreeSet, pin::pin, sync::Arc};

use tracing::{Instrument, field};

use super::{
    activity::Activity, closing, closing::EarlyExit, executor::Executor, outline::RunOutline,
    pool::PoolRun, sequence::Sequence,
};
use crate::{
    engine::{BenchSessions, RunContext, StepGate},
    lab::{Lease, PoolPlace, Rank},
    model::{Place, PoiId, Reason, ReasonCode, RunEvent, RunId},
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
    context: Arc<RunContext>,
    position: QueuePosition,
    ownership: Ownership,
}

enum QueuePosition {
    /// With the number of tests, and those of them that already have their results.
    Poi {
        poi: PoiId,
        lease: Lease,
        tests: u32,
        carried: BTreeSet<u32>,
    },
    /// Each bench of the pool is leased only while it is in service.
    Pool(PoolPlace),
}

impl Runs {
    /// Puts a stored run in the queue for its benches. The caller must be inside
    /// [`Store::in_epoch`].
    ///
    /// [`Store::in_epoch`]: crate::store::Store::in_epoch
    pub fn launch(
        self: &Arc<Self>,
        id: RunId,
        outline: RunOutline,
        secrets: RunSecrets,
        ownership: Ownership,
    ) {
        if let Some(activity) = self.activate(id) {
            self.launch_active(activity, outline, secrets, ownership);
        }
    }

    pub fn launch_active(
        self: &Arc<Self>,
        activity: Activity,
        outline: RunOutline,
        secrets: RunSecrets,
        ownership: Ownership,
    ) {
        let (
            id,
            RunOutline {
                suite,
                place,
                options,
                tests,
                carried,
                benches,
            },
        ) = (activity.id, outline);
        let span = tracing::error_span!(parent: None, "run", run = %id, poi_id = field::Empty, pool = field::Empty);
        let (rank, backend) = (
            Rank::now(options.priority),
            self.engine.switcloud.open_session(id, secrets),
        );
        let context = Arc::new(RunContext {
            gate: options.step.then(|| StepGate::new(self.store.clone(), id)),
            is_pooled: matches!(place, Place::Pool(_)),
            ..RunContext::new(self.engine.clone(), options, backend, activity.halt.clone())
        });
        let position = match place {
            Place::Poi(poi) => {
                span.record("poi_id", poi.as_str());
                QueuePosition::Poi {
                    poi,
                    lease: self.engine.lab.lease(id, rank, &benches),
                    tests,
                    carried,
                }
            }
            Place::Pool(name) => {
                span.record("pool", &name);
                QueuePosition::Pool(self.engine.lab.join_pool_queue(name, rank))
            }
        };
        span.in_scope(|| tracing::info!(tests, suite, "queued"));
        let (runs, run) = (
            self.clone(),
            QueuedRun {
                id,
                context,
                position,
                ownership,
            },
        );
        let task = async move { runs.supervise(run, activity).await };
        self.tasks.spawn(self.store.in_epoch(task.instrument(span)));
    }

    /// Carries the run out. However that goes, the run then ends or is left to another daemon.
    async fn supervise(&self, run: QueuedRun, activity: Activity) {
        let QueuedRun {
            id,
            context,
            position,
            ownership,
        } = run;
        let journal = self.store.journal(id);
        // Passed by value, this large future would take twice its room in every queued run.
        let work = pin!(async {
            match position {
                QueuePosition::Poi {
                    poi,
                    lease,
                    tests,
                    carried,
                } => {
                    let left = (0..tests).filter(move |index| !carried.contains(index));
                    let sequence = Sequence::stored(self.store.stored_tests(id), left);
                    run_on_poi(&poi, lease, sequence, &context, &journal).await
                }
                QueuePosition::Pool(place) => {
                    let run = PoolRun::new(self.store.clone(), id, place, context.clone());
                    Box::pin(run.run(ownership)).await
                }
            }
        });
        let outcome = self
            .guard(id, work)
            .await
            .map_err(EarlyExit::Abort)
            .flatten();
        let flushed = journal
            .try_flush()
            .await
            .map_err(|refused| EarlyExit::Abort(refused.into()));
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
        self.abort
            .run_until_cancelled(context.backend.clone().end())
            .await;
    }
}

/// This owns the lease, so that the bench is free by the time anyone sees the run's end.
async fn run_on_poi(
    poi: &PoiId,
    lease: Lease,
    mut sequence: Sequence,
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
    let executor = Executor {
        poi,
        benches: &mut benches,
        journal,
    };
    Box::pin(executor.run(&mut sequence))
        .await
        .map_err(EarlyExit::Abort)
}

/// Waits until the leased benches are the run's, and their devices are connected.
async fn open_benches(
    lease: &Lease,
    benches: &mut BenchSessions,
    journal: &RunJournal,
) -> Result<(), Reason> {
    while let Some((ahead, bench)) = lease.ahead() {
        journal.record(RunEvent::RunWaiting {
            message: format!("bench {bench} serves run {ahead} first"),
        });
        journal.flush().await;
        benches.context.halt.unless(lease.moved()).await?;
    }
    for bench in lease.benches() {
        benches.open(bench, journal).await?;
    }
    Ok(())
}
