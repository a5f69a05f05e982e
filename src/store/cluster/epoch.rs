//! An epoch is the time for which one fencing number lets a daemon write. With SQLite there is only
//! one.

use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::store::Store;

/// A fencing number that no daemon on PostgreSQL has.
pub const NO_DAEMON: u64 = 0;

#[derive(Clone)]
pub struct Epoch {
    pub fence: u64,
    pub lost: CancellationToken,
    /// No new epoch begins until all this work has been dropped, so that none of it can write under
    /// the new number.
    pub work: TaskTracker,
}

impl Epoch {
    pub fn new(fence: u64) -> Self {
        Self {
            fence,
            lost: CancellationToken::new(),
            work: TaskTracker::new(),
        }
    }
}

impl Store {
    /// Awaits work on the runs that this daemon owns. If the other daemons declare this one gone,
    /// they take those runs over, and the work is dropped at once. This then returns `None`.
    pub fn in_epoch<F: Future>(&self, work: F) -> impl Future<Output = Option<F::Output>> + use<F> {
        let Epoch {
            lost,
            work: tracker,
            ..
        } = &*self.epoch.borrow();
        tracker.track_future(lost.clone().run_until_cancelled_owned(Box::pin(work)))
    }

    pub fn fence(&self) -> u64 {
        self.epoch.borrow().fence
    }
}
