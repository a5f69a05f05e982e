//! An epoch is the time for which one fencing number lets a daemon write. With SQLite there is only
//! one.

use tokio_util::{sync::CancellationToken, task::TaskTracker};

/// A fencing number that no daemon on PostgreSQL has.
pub const NO_DAEMON: u64 = 0;

#[derive(Clone)]
pub struct Epoch {
    pub fence: u64,
    lost: CancellationToken,
    work: TaskTracker,
}

impl Epoch {
    pub fn new(fence: u64) -> Self {
        Self {
            fence,
            lost: CancellationToken::new(),
            work: TaskTracker::new(),
        }
    }

    /// Awaits the work, unless the epoch ends first.
    pub fn run<F: Future>(&self, work: F) -> impl Future<Output = Option<F::Output>> + use<F> {
        let until_lost = self.lost.clone().run_until_cancelled_owned(Box::pin(work));
        self.work.track_future(until_lost)
    }

    /// Returns when all the epoch's work has been dropped, so that none of it can write under the
    /// next fencing number.
    pub async fn end(&self) {
        self.lost.cancel();
        self.work.close();
        self.work.wait().await;
    }
}
