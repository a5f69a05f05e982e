//! The task of one run, from its place in the queue to its end.

use std::{collections::BTreeSet, pin::pin, sync::Arc};

use tracing::{Instrument, field};

use super::{
    executor::Executor,
    outline::RunOutline,
    pool::PoolRun,
    sequence::{Sequence, SequenceEnd},
};
use crate::{
    engine::{BenchSessions, RunContext, StepGate},
    lab::{Lease, PoolPlace, Rank},
    model::{Place, PoiId, Reason, ReasonCode, RunEvent},
    runs::{
        closing::{self, EarlyExit},
        cluster::{placement, shared_pool},
        runner::Activity,
    },
    store::{Ownership, RunJournal},
    switcloud::RunSecrets,
};

/// A run that is stored, and has its place in the queue.
struct QueuedRun {
    activity: Activity,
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

/// Puts a stored run in the queue for its benches. The caller must be inside
/// [`crate::store::Store::in_epoch`].
pub fn launch(activity: Activity, outline: RunOutline, secrets: RunSecrets, ownership: Ownership) {
    let id = activity.id;
    let runner = activity.runner.clone();
    let engine = &runner.engine;
    let span = tracing::error_span!(
        parent: None, "run", run = %id, poi_id = field::Empty, pool = field::Empty
    );
    let rank = Rank::now(outline.options.priority);
    let backend = engine.switcloud.open_session(id, secrets);
    let mut context = RunContext::new(
        engine.clone(),
        outline.options,
        backend,
        activity.halt.clone(),
    );
    if context.options.step {
        context.gate = Some(StepGate::new(runner.store.clone(), id));
    }
    let position = match outline.place {
        Place::Poi(poi) => {
            span.record("poi_id", poi.as_str());
            let lease = engine.lab.lease(id, rank, &outline.benches);
            QueuePosition::Poi {
                poi,
                lease,
                tests: outline.tests,
                carried: outline.carried,
            }
        }
        Place::Pool(name) => {
            span.record("pool", &name);
            context.is_pooled = true;
            QueuePosition::Pool(engine.lab.join_pool_queue(name, rank))
        }
    };
    span.in_scope(|| tracing::info!(tests = outline.tests, suite = outline.suite, "queued"));
    let run = QueuedRun {
        activity,
        context: Arc::new(context),
        position,
        ownership,
    };
    runner
        .tasks
        .spawn(runner.store.in_epoch(supervise(run).instrument(span)));
}

/// Carries the run out. However that goes, the run then ends or is left to another daemon.
async fn supervise(run: QueuedRun) {
    let QueuedRun {
        activity,
        context,
        position,
        ownership,
    } = run;
    let id = activity.id;
    let runner = activity.runner.clone();
    let store = &runner.store;
    let journal = store.journal(id);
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
                let sequence = Sequence::stored(store.planned.reader(id), left);
                run_on_poi(&poi, lease, sequence, &context, &journal).await
            }
            QueuePosition::Pool(place) => {
                let run = PoolRun::new(store.clone(), id, place, context.clone());
                Box::pin(run.run(ownership)).await
            }
        }
    });
    let mut outcome = activity
        .guard(work)
        .await
        .map_err(EarlyExit::Abort)
        .flatten();
    if let Err(refused) = journal.try_flush().await {
        outcome = Err(EarlyExit::Abort(refused.into()));
    }
    match &outcome {
        Ok(()) => tracing::info!("ended"),
        // A shared run goes on at the other daemons when this one stops.
        Err(EarlyExit::Abort(reason))
            if ownership == Ownership::Shared && reason.code == ReasonCode::Interrupted => {}
        Err(EarlyExit::Abort(reason)) => closing::end_early(store, id, reason).await,
        Err(EarlyExit::DaemonStopping | EarlyExit::BenchElsewhere) => {}
    }
    if ownership == Ownership::Shared {
        shared_pool::leave(store, id).await;
    }
    drop(activity);
    if let Err(EarlyExit::BenchElsewhere) = outcome {
        placement::hand_over(store, id).await;
    }
    runner
        .aborting
        .run_until_cancelled(context.backend.clone().end())
        .await;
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
        () = placement::bench_appears_elsewhere(poi, &lease, &context.options) => {
            return Err(EarlyExit::BenchElsewhere);
        }
        opened = open_benches(&lease, &mut benches, journal) => {
            opened.map_err(|reason| EarlyExit::before_start(reason, &context.options))?;
        }
    }
    let executor = Executor {
        poi,
        benches: &mut benches,
        journal,
    };
    match Box::pin(executor.run(&mut sequence)).await {
        SequenceEnd::Finished => Ok(()),
        SequenceEnd::Aborted(reason) => Err(EarlyExit::Abort(reason)),
    }
}

/// Waits until the leased benches are the run's, and their devices are connected.
async fn open_benches(
    lease: &Lease,
    benches: &mut BenchSessions,
    journal: &RunJournal,
) -> Result<(), Reason> {
    while let Err((ahead, bench)) = lease.try_acquire() {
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
