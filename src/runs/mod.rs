//! A run's life: it is submitted, waits its turn, is carried out or cancelled, and is put right after a crash.

/// From a request to a stored run.
mod submit {
    pub mod planning;
    pub mod rejudge;
    pub mod request;
    pub mod rerun;
}
/// Carrying out a run that is stored.
mod execute {
    pub mod activity;
    pub mod availability;
    pub mod closing;
    pub mod pool;
    pub mod session;
    pub mod task;
    pub mod verdicts;
}
/// Working with other daemons.
mod cluster {
    pub mod benches;
    pub mod takeover;
}

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use parking_lot::Mutex;
use tokio::{task::spawn_blocking, time::timeout};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

pub use execute::session::Session;
pub use submit::planning::{EvidenceSettings, PlanError, Planner};

use crate::{
    engine::Engine,
    model::{Place, Plan, Run, RunEvent, RunId, RunState},
    store::{NewRun, Store, StoreError},
    switcloud::{Logins, RunSecrets},
};
use cluster::benches;
use execute::closing;

#[derive(Debug, thiserror::Error)]
pub enum SubmitError {
    #[error(transparent)]
    Plan(#[from] PlanError),
    #[error(transparent)]
    Store(#[from] StoreError),
    /// The run that it starts from is not in a state for it.
    #[error("{0}")]
    Conflict(String),
    #[error("{0}")]
    NothingToRun(String),
    #[error("the daemon is stopping, and takes no new run")]
    Stopping,
    #[error("the other daemons have given this one up; it is joining the lab again")]
    GivenUp,
    #[error("{0} runs are queued or running, which is limits.queued_runs; try again when some have ended")]
    Full(usize),
    #[error("the run could not be submitted: {0}")]
    Panic(#[from] tokio::task::JoinError),
}

pub struct Runs {
    store: Store,
    engine: Engine,
    planner: Planner,
    /// The runs that have a task, each with what cancels it.
    active: Mutex<HashMap<RunId, CancellationToken>>,
    max_active: usize,
    tasks: TaskTracker,
    /// No further payment starts.
    stop: CancellationToken,
    /// Payments in flight are no longer waited for.
    abort: CancellationToken,
}

impl Runs {
    /// Ends the runs that the last daemon left under way, and takes up those that were still queued.
    pub async fn start(
        store: Store,
        engine: Engine,
        planner: Planner,
        max_active: usize,
    ) -> Result<Arc<Self>, StoreError> {
        let runs = Arc::new(Self {
            store,
            engine,
            planner,
            active: Mutex::default(),
            max_active,
            tasks: TaskTracker::new(),
            stop: CancellationToken::new(),
            abort: CancellationToken::new(),
        });
        let mut quarantines = BTreeMap::new();
        benches::learn(&runs.store, &runs.engine.lab, &mut quarantines).await?;
        runs.remove_abandoned_uploads().await?;
        if runs.store.is_shared() {
            runs.store.in_epoch(runs.take_over_work()).await.transpose()?;
            let (steward, teller) = (runs.clone(), runs.clone());
            runs.tasks.spawn(async move { steward.stop.run_until_cancelled(steward.watch_for_work()).await });
            tokio::spawn(async move {
                let lab = &teller.engine.lab;
                lab.closing.run_until_cancelled(benches::exchange(&teller.store, lab, quarantines)).await
            });
        } else {
            runs.adopt_orphans().await?;
        }
        Ok(runs)
    }

    /// Plans, stores and queues the run that a request's JSON asks for. A repeated key gives the first run.
    pub async fn submit(
        self: &Arc<Self>,
        json: String,
        idempotency_key: Option<String>,
        logins: Option<Logins>,
    ) -> Result<RunId, SubmitError> {
        if let Some(key) = &idempotency_key
            && let Some(first) = self.store.run_with_key(key).await?
        {
            return Ok(first);
        }
        self.enqueue(idempotency_key, move |planner| {
            let (mut plan, credentials) = planner.plan(&json)?;
            let logins = logins.filter(|_| planner.switcloud_is_remote);
            plan.options.own_credentials |= logins.is_some();
            Ok((plan, RunSecrets { credentials, logins }))
        })
        .await
    }

    /// `plan` may block.
    async fn enqueue(
        self: &Arc<Self>,
        idempotency_key: Option<String>,
        plan: impl FnOnce(&Planner) -> Result<(Plan, RunSecrets), PlanError> + Send + 'static,
    ) -> Result<RunId, SubmitError> {
        self.has_room()?;
        let runs = self.clone();
        // A task of its own, so that a client that hangs up cannot leave a run stored but not queued.
        let submission = async move {
            let (planner, store_is_shared) = (runs.planner.clone(), runs.store.is_shared());
            let planned = spawn_blocking(move || {
                let (plan, secrets) = plan(&planner)?;
                planner.refuse_if_out_of_reach(&plan)?;
                // Only this daemon knows the credentials that came with a request.
                let is_shared =
                    store_is_shared && matches!(plan.place, Place::Pool(_)) && !plan.options.own_credentials;
                Ok::<_, PlanError>((NewRun::new(&plan, idempotency_key, is_shared), plan, secrets))
            });
            let (new, plan, secrets) = planned.await??;
            let (new_id, is_shared) = (new.id, new.is_shared);
            let id = runs.store.create(new).await?;
            if id == new_id {
                runs.launch(id, plan, secrets, is_shared);
            }
            Ok(id)
        };
        self.tasks.spawn(self.store.in_epoch(submission)).await?.unwrap_or(Err(SubmitError::GivenUp))
    }

    /// Lets the payment go that this `payment_held` event holds, if it still does.
    pub async fn resume(&self, run: RunId, held: u64) -> Result<(), StoreError> {
        self.store.tell(run, RunEvent::RunContinued { held }).await
    }

    /// Starts no further payment of this run. One that is in flight is seen to its end and judged.
    pub async fn cancel(&self, run: RunId) -> Result<(), StoreError> {
        self.halt(run);
        self.store.tell(run, RunEvent::RunStopping { state: RunState::Cancelled }).await
    }

    fn has_room(&self) -> Result<(), SubmitError> {
        if self.is_stopping() {
            Err(SubmitError::Stopping)
        } else if self.active.lock().len() >= self.max_active {
            Err(SubmitError::Full(self.max_active))
        } else {
            Ok(())
        }
    }

    pub fn is_stopping(&self) -> bool {
        self.stop.is_cancelled()
    }

    /// Gives payments in flight `timeouts.stop` to end, and interrupts their runs. Queued runs stay queued.
    pub async fn stop(&self) {
        self.stop.cancel();
        self.tasks.close();
        if timeout(self.engine.lab.timeouts.stop.0, self.tasks.wait()).await.is_err() {
            tracing::warn!("no longer waiting for the payments in flight");
            self.abort.cancel();
            // If the store cannot write, the next start closes these runs.
            timeout(closing::LIMIT, self.tasks.wait()).await.ok();
        }
    }
}

fn must_have_ended(run: &Run) -> Result<(), SubmitError> {
    let under_way = || {
        SubmitError::Conflict(format!(
            "run {} is still {}; wait for its end, or cancel it",
            run.id, run.state
        ))
    };
    run.state.has_ended().then_some(()).ok_or_else(under_way)
}
