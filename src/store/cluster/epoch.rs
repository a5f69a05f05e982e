//! A daemon's term: the time for which one fencing number lets it write. With SQLite there is only one.

use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::store::Store;

/// The fencing number of no daemon on PostgreSQL.
pub const NO_DAEMON: u64 = 0;

#[derive(Clone)]
pub struct Epoch {
    pub fence: u64,
    pub lost: CancellationToken,
    /// No new term begins until all this is gone, so that none of it can write under the new number.
    pub work: TaskTracker,
}

impl Epoch {
    pub fn new(fence: u64) -> Self {
        Self { fence, lost: CancellationToken::new(), work: TaskTracker::new() }
    }
}

impl Store {
    /// Awaits work that rests on what this daemon has in hand. If the others give the daemon up, they take
    /// that over, and the work is dropped where it stands.
    pub fn in_epoch<F: Future>(&self, work: F) -> impl Future<Output = Option<F::Output>> + use<F> {
        let Epoch { lost, work: tracker, .. } = &*self.epoch.borrow();
        tracker.track_future(lost.clone().run_until_cancelled_owned(Box::pin(work)))
    }

    pub fn fence(&self) -> u64 {
        self.epoch.borrow().fence
    }
}
