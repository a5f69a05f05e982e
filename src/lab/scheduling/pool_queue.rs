//! The runs that want a pool. Each run that is admitted waits for every bench of the pool, which
//! costs memory. So only the first runs are admitted, and the others wait here.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use parking_lot::Mutex;
use tokio::sync::{Notify, watch};

use super::queue::Rank;
use crate::lab::Lab;

/// The number of a pool's benches times that of its admitted runs.
const MAX_PAIRS: usize = 50_000;
const LEAST_WIDTH: usize = 8;

pub struct PoolQueue {
    /// How many runs are admitted. Twice as many may be, if the later ones have a higher priority.
    width: usize,
    runs: Mutex<Runs>,
    /// How many of the pool's POIs are connected here and not quarantined.
    pub(in crate::lab) in_service: watch::Sender<usize>,
}

#[derive(Default)]
struct Runs {
    admitted: BTreeSet<Rank>,
    waiting: BTreeMap<Rank, Arc<Notify>>,
}

impl PoolQueue {
    pub fn new(benches: usize) -> Self {
        Self {
            width: LEAST_WIDTH.max(MAX_PAIRS / benches.max(1)),
            runs: Mutex::default(),
            in_service: watch::Sender::new(0),
        }
    }

    fn update(&self, change: impl FnOnce(&mut Runs)) {
        let runs = &mut *self.runs.lock();
        change(runs);
        while let Some(first) = runs.waiting.first_entry() {
            let outranks = runs.admitted.last().is_some_and(|last| first.key() < last);
            if runs.admitted.len() >= self.width * if outranks { 2 } else { 1 } {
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

impl Lab {
    /// A pool that the settings no longer have gets an empty queue.
    pub fn join_pool_queue(&self, pool: String, rank: Rank) -> PoolPlace {
        let queue = self
            .pool_queues
            .get(&pool)
            .cloned()
            .unwrap_or_else(|| Arc::new(PoolQueue::new(0)));
        let admission = Arc::new(Notify::new());
        queue.update(|runs| _ = runs.waiting.insert(rank, admission.clone()));
        PoolPlace {
            pool,
            rank,
            queue,
            admission,
        }
    }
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
        self.queue.update(|runs| {
            runs.admitted.remove(&self.rank);
            runs.waiting.remove(&self.rank);
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_are_admitted_in_order_and_an_urgent_one_at_once() {
        let queue = Arc::new(PoolQueue {
            width: 2,
            ..PoolQueue::new(0)
        });
        let join = |priority| {
            let (rank, admission) = (Rank::now(priority), Arc::new(Notify::new()));
            queue.update(|runs| _ = runs.waiting.insert(rank, admission.clone()));
            PoolPlace {
                pool: String::new(),
                rank,
                queue: queue.clone(),
                admission,
            }
        };
        let admitted = |places: &[PoolPlace]| {
            Vec::from_iter(
                places
                    .iter()
                    .map(|place| queue.runs.lock().admitted.contains(&place.rank)),
            )
        };
        let mut places = Vec::from([0, 0, 0, 1, 2, 3].map(join));
        assert_eq!(admitted(&places), [true, true, false, true, true, false]);
        places.remove(0);
        assert_eq!(admitted(&places), [true, false, true, true, true]);
        places.truncate(2);
        assert_eq!(admitted(&places), [true, true]);
    }
}
