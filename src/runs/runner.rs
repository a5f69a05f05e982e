//! The runs that have a task at this daemon, and how they are stopped.

use std::{
    collections::{HashMap, hash_map::Entry},
    panic::AssertUnwindSafe,
    sync::Arc,
    time::Duration,
};

use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::time::timeout;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::error::SubmitError;
use crate::{
    engine::{Engine, Halt},
    model::{Reason, ReasonCode, RunId},
    store::Store,
};

/// How long a stopping daemon has to judge the payments that it no longer waits for.
const JUDGING_WAIT: Duration = Duration::from_secs(1);
/// How long it then has to end their runs.
const CLOSING_WAIT: Duration = Duration::from_secs(3);

/// What the tasks of all runs share. It runs no test itself: each task has an `Executor` for that.
pub struct Runner {
    pub store: Store,
    pub engine: Engine,
    pub tasks: TaskTracker,
    /// Once this is cancelled, no further payment starts.
    pub stopping: CancellationToken,
    /// Once this is cancelled, the runs' work is dropped.
    pub aborting: CancellationToken,
    /// Each run's token cancels it.
    active: Mutex<HashMap<RunId, CancellationToken>>,
    max_active: usize,
}

/// For as long as this is held, the run can be cancelled, and gets no second task.
pub struct Activity {
    pub runner: Arc<Runner>,
    pub id: RunId,
    pub halt: Halt,
}

impl Runner {
    pub fn new(store: Store, engine: Engine, max_active: usize) -> Self {
        Self {
            store,
            engine,
            tasks: TaskTracker::new(),
            stopping: CancellationToken::new(),
            aborting: CancellationToken::new(),
            active: Mutex::default(),
            max_active,
        }
    }

    /// Returns `None` if the run has a task already.
    pub fn activate(self: &Arc<Self>, id: RunId) -> Option<Activity> {
        let halt = Halt::under(self.stopping.clone());
        let mut active = self.active.lock();
        let Entry::Vacant(place) = active.entry(id) else {
            return None;
        };
        place.insert(halt.cancel.clone());
        Some(Activity {
            runner: self.clone(),
            id,
            halt,
        })
    }

    pub fn is_active(&self, id: RunId) -> bool {
        self.active.lock().contains_key(&id)
    }

    pub fn halt(&self, id: RunId) {
        if let Some(cancel) = self.active.lock().get(&id) {
            cancel.cancel();
        }
    }

    pub fn check_capacity(&self) -> Result<(), SubmitError> {
        if self.stopping.is_cancelled() {
            Err(SubmitError::Stopping)
        } else if self.active.lock().len() >= self.max_active {
            Err(SubmitError::Full(self.max_active))
        } else {
            Ok(())
        }
    }

    /// Does this work in the background, until the daemon stops.
    pub fn spawn_until_stop(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.tasks
            .spawn(self.stopping.clone().run_until_cancelled_owned(work));
    }

    pub async fn stop(&self) {
        self.stopping.cancel();
        self.tasks.close();
        let limit = self.engine.lab.timeouts.stop.0 + JUDGING_WAIT;
        if timeout(limit, self.tasks.wait()).await.is_err() {
            tracing::warn!("no longer waiting for the payments in flight");
            self.aborting.cancel();
            // If the store cannot write, the next start closes these runs.
            timeout(CLOSING_WAIT, self.tasks.wait()).await.ok();
        }
    }
}

impl Activity {
    /// Awaits the run's work, unless that panics, the store refuses its events, or the daemon can
    /// wait no longer.
    pub async fn guard<T>(&self, work: impl Future<Output = T>) -> Result<T, Reason> {
        let panicked = |_| ReasonCode::Exception.because("swittest failed; its log has the cause");
        tokio::select! {
            biased;
            done = AssertUnwindSafe(work).catch_unwind() => done.map_err(panicked),
            refused = self.runner.store.refusal(self.id) => Err(refused.into()),
            () = self.runner.aborting.cancelled() => Err(Halt::interrupted()),
        }
    }
}

impl Drop for Activity {
    fn drop(&mut self) {
        self.runner.active.lock().remove(&self.id);
    }
}
