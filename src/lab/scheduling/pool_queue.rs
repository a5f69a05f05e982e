//! The runs that want a pool, of which only the first are admitted to its benches.
//!
//! This keeps memory flat in the queue. An admitted run has a task and a lease for every bench of
//! the pool. On a pool of 1,000 benches, that was measured as 2.4 MiB for each run, and 10,000 runs
//! may be queued. A run that waits here takes 25 KiB.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::lab::bench::{InServiceCount, queue::Rank};

/// The most leases that the runs of one pool have: its benches times its admitted runs.
const MAX_LEASES: usize = 50_000;
/// This many runs are admitted however large the pool is.
const MIN_ADMITTED: usize = 8;

pub struct PoolQueue {
    /// How many runs are admitted. Twice as many may be, if the later ones have a higher priority.
    max_admitted: usize,
    runs: Mutex<RunsOfPool>,
    pub in_service: InServiceCount,
}

#[derive(Default)]
struct RunsOfPool {
    admitted: BTreeSet<Rank>,
    waiting: BTreeMap<Rank, Arc<Notify>>,
}

impl PoolQueue {
    pub fn new(benches: usize) -> Self {
        Self {
            max_admitted: MIN_ADMITTED.max(MAX_LEASES / benches.max(1)),
            runs: Mutex::default(),
            in_service: InServiceCount::new(0),
        }
    }

    pub fn join(self: Arc<Self>, pool: String, rank: Rank) -> PoolPlace {
        let admission = Arc::new(Notify::new());
        let mut runs = self.runs.lock();
        runs.waiting.insert(rank, admission.clone());
        self.admit_next(&mut runs);
        drop(runs);
        PoolPlace {
            pool,
            rank,
            queue: self,
            admission,
        }
    }

    fn leave(&self, rank: Rank) {
        let mut runs = self.runs.lock();
        runs.admitted.remove(&rank);
        runs.waiting.remove(&rank);
        self.admit_next(&mut runs);
    }

    fn admit_next(&self, runs: &mut RunsOfPool) {
        while let Some(first) = runs.waiting.first_entry() {
            let outranks = runs.admitted.last().is_some_and(|last| first.key() < last);
            let limit = if outranks {
                2 * self.max_admitted
            } else {
                self.max_admitted
            };
            if runs.admitted.len() >= limit {
                break;
            }
            let (rank, admission) = first.remove_entry();
            runs.admitted.insert(rank);
            admission.notify_one();
        }
    }
}

/// A run's place in the queue of a pool. Dropping it lets the next run in.
pub struct PoolPlace {
    pub pool: String,
    pub rank: Rank,
    queue: Arc<PoolQueue>,
    admission: Arc<Notify>,
}

impl PoolPlace {
    /// Resolves when the run is admitted. Until then, `report` is told whether any POI of the pool
    /// is in service.
    pub async fn admitted(&self, report: impl Fn(bool)) {
        let mut in_service = self.queue.in_service.subscribe();
        let watch = async {
            loop {
                let is_served = *in_service.borrow_and_update() > 0;
                report(is_served);
                in_service
                    .wait_for(|count| (*count > 0) != is_served)
                    .await
                    .ok();
            }
        };
        tokio::select! {
            biased;
            () = self.admission.notified() => {}
            () = watch => {}
        }
    }
}

impl Drop for PoolPlace {
    fn drop(&mut self) {
        self.queue.leave(self.rank);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Queues a run of each priority, for a pool that admits two.
    fn queued(priorities: &[i32]) -> Vec<PoolPlace> {
        let queue = Arc::new(PoolQueue {
            max_admitted: 2,
            ..PoolQueue::new(0)
        });
        let join = |priority: &i32| queue.clone().join(String::new(), Rank::now(*priority));
        priorities.iter().map(join).collect()
    }

    fn admitted(places: &[PoolPlace]) -> Vec<bool> {
        let is_admitted =
            |place: &PoolPlace| place.queue.runs.lock().admitted.contains(&place.rank);
        places.iter().map(is_admitted).collect()
    }

    #[test]
    fn urgent_runs_are_admitted_up_to_twice_the_limit() {
        let places = queued(&[0, 0, 0, 1, 2, 3]);
        assert_eq!(admitted(&places), [true, true, false, true, true, false]);
    }

    #[test]
    fn a_run_that_leaves_lets_in_the_first_that_waits() {
        let mut places = queued(&[0, 0, 0, 1, 2, 3]);
        places.remove(0);
        assert_eq!(admitted(&places), [true, false, true, true, true]);
        places.truncate(2);
        assert_eq!(admitted(&places), [true, true]);
    }
}
