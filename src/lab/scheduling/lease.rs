//! Holding benches, and waiting for them.
//!
//! A run joins the queues of all its benches in one step, and passes only runs that have not been
//! given theirs. So any two runs stand in the same order in every queue that they share, and cannot
//! wait for each other.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::{
    lab::bench::{
        Bench, LocalDaemon,
        queue::{QueueEntry, Rank},
    },
    model::{PoiId, RunId},
};

/// The lab's benches. Its lock is held whenever a run joins, leaves or is granted its benches.
pub type BenchTable = BTreeMap<PoiId, Arc<Bench>>;

/// A run's place in the queues of its benches. Dropping it releases the place, or the benches.
pub struct Lease {
    table: Arc<Mutex<BenchTable>>,
    local_daemon: Arc<LocalDaemon>,
    entry: Arc<QueueEntry>,
    benches: Vec<Arc<Bench>>,
}

impl Lease {
    pub(in crate::lab) fn new(
        run: RunId,
        rank: Rank,
        table: Arc<Mutex<BenchTable>>,
        local_daemon: Arc<LocalDaemon>,
    ) -> Self {
        let entry = Arc::new(QueueEntry {
            run,
            rank,
            is_granted: AtomicBool::new(false),
            moved: Notify::new(),
        });
        Self {
            table,
            local_daemon,
            entry,
            benches: Vec::new(),
        }
    }

    /// The caller holds the table's lock until the run has joined all its queues.
    pub(in crate::lab) fn join(&mut self, bench: Arc<Bench>) {
        bench.queue.join(self.entry.clone());
        self.benches.push(bench);
    }

    /// Grants the benches to the run, so that no higher priority can pass it any more. Fails with a
    /// run that is just ahead of this one in a queue, and that queue's bench.
    pub fn try_acquire(&self) -> Result<(), (RunId, &PoiId)> {
        let _table = self.table.lock();
        let ahead = self
            .benches
            .iter()
            .find_map(|bench| Some((bench.queue.ahead_of(self.entry.run)?, &bench.id)));
        self.entry
            .is_granted
            .store(ahead.is_none(), Ordering::Relaxed);
        ahead.map_or(Ok(()), Err)
    }

    /// Whether a run of a higher priority waits for one of the benches that this one has been
    /// given.
    pub fn is_outranked(&self) -> bool {
        self.benches
            .iter()
            .any(|bench| bench.queue.next_outranks(self.entry.rank))
    }

    /// Resolves when a run that was just ahead of this one has left the queue.
    pub async fn moved(&self) {
        self.entry.moved.notified().await;
    }

    /// Resolves when the benches are this run's.
    pub async fn granted(&self) {
        while self.try_acquire().is_err() {
            self.moved().await;
        }
    }

    pub fn benches(&self) -> &[Arc<Bench>] {
        &self.benches
    }

    pub fn bench(&self, id: &PoiId) -> Option<&Arc<Bench>> {
        self.benches.iter().find(|bench| bench.id == *id)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut benches = self.table.lock();
        for bench in &self.benches {
            bench.queue.leave(self.entry.run);
            if bench.queue.holder().is_none() && !bench.is_known.load(Ordering::Relaxed) {
                benches.remove(&bench.id);
            }
        }
        self.local_daemon.changes.notify_one();
    }
}
