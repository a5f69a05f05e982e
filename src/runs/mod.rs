//! A run's life: it is submitted, waits for its benches, is carried out or cancelled, and is ended
//! after a crash.

/// What is needed only when several daemons share a lab, or when a daemon takes over from its own
/// last start.
mod cluster {
    pub mod benches;
    pub mod placement;
    pub mod shared_pool;
    pub mod takeover;
}
/// Carrying out a run that is stored.
mod execute {
    pub mod activity;
    pub mod availability;
    pub mod closing;
    pub mod executor;
    pub mod outline;
    pub mod pool;
    pub mod sequence;
    pub mod session;
    pub mod task;
}
mod submit;

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{sync::Semaphore, time::timeout};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

pub use execute::session::Session;
pub use submit::{
    SubmitError,
    planning::{EvidenceSettings, PlanError, Planner},
    request::label_error,
    rerun::RerunChoices,
};

use crate::{
    engine::Engine,
    model::{RunEvent, RunId, RunState},
    store::{Store, StoreError},
};
use execute::closing;

const PLANNED_AT_ONCE: usize = 3;
/// How long a stopping daemon has to judge the payments that it no longer waits for.
const JUDGING_WAIT: Duration = Duration::from_secs(1);

pub struct Runs {
    store: Store,
    engine: Engine,
    planner: Planner,
    /// The runs that have a task at this daemon, each with the token that cancels it.
    active: Mutex<HashMap<RunId, CancellationToken>>,
    max_active: usize,
    /// A run is all in memory only while it is planned, so few are planned at once.
    planning: Arc<Semaphore>,
    tasks: TaskTracker,
    /// Once this is cancelled, no further payment starts.
    stop: CancellationToken,
    /// Once this is cancelled, payments in flight are no longer waited for.
    abort: CancellationToken,
}

impl Runs {
    /// Ends the runs that the last daemon left under way, and starts those that were still queued.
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
            planning: Arc::new(Semaphore::new(PLANNED_AT_ONCE)),
            tasks: TaskTracker::new(),
            stop: CancellationToken::new(),
            abort: CancellationToken::new(),
        });
        runs.take_over().await?;
        Ok(runs)
    }

    /// Releases the payment of this `payment_held` event, if it is still held.
    pub async fn release_payment(&self, run: RunId, held: u64) -> Result<(), StoreError> {
        self.store
            .append(run, RunEvent::RunContinued { held })
            .await
    }

    /// Starts no further payment of this run. A payment in flight is finished and judged.
    /// If the store cannot write, the run is not cancelled.
    pub async fn cancel(self: &Arc<Self>, run: RunId) -> Result<(), SubmitError> {
        let runs = self.clone();
        // This has a task of its own, so that a client that hangs up cannot leave it half done.
        let cancel = async move {
            runs.store
                .append(
                    run,
                    RunEvent::RunStopping {
                        state: RunState::Cancelled,
                    },
                )
                .await
                .map(|()| runs.halt(run))
        };
        Ok(tokio::spawn(cancel).await??)
    }

    pub fn is_stopping(&self) -> bool {
        self.stop.is_cancelled()
    }

    /// Gives payments in flight `timeouts.stop` to end, and interrupts their runs. Queued runs stay
    /// queued.
    pub async fn stop(&self) {
        self.stop.cancel();
        self.tasks.close();
        let limit = self.engine.lab.timeouts.stop.0 + JUDGING_WAIT;
        if timeout(limit, self.tasks.wait()).await.is_err() {
            tracing::warn!("no longer waiting for the payments in flight");
            self.abort.cancel();
            // If the store cannot write, the next start closes these runs.
            timeout(closing::LIMIT, self.tasks.wait()).await.ok();
        }
    }
}
