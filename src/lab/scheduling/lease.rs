//! Holding benches, and waiting for them.
//!
//! A run joins the queues of all its benches in one step, and passes only runs that have not been
//! given theirs. So any two runs stand in the same order in every queue that they share, and cannot
//! wait for each other.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use tokio::sync::Notify;

use super::queue::{QueueEntry, Rank};
use crate::{
    lab::{Bench, Lab},
    model::{PoiId, RunId},
};

/// A run's place in the queues of its benches. Dropping it releases the place, or the benches.
pub struct Lease {
    lab: Arc<Lab>,
    entry: Arc<QueueEntry>,
    benches: Vec<Arc<Bench>>,
}

impl Lab {
    /// Queues a run for a set of benches, which need not be connected yet.
    pub fn lease<'a>(
        self: &Arc<Self>,
        run: RunId,
        rank: Rank,
        ids: impl IntoIterator<Item = &'a PoiId>,
    ) -> Lease {
        let entry = Arc::new(QueueEntry {
            run,
            rank,
            is_granted: AtomicBool::new(false),
            moved: Notify::new(),
        });
        let mut lease = Lease {
            lab: self.clone(),
            entry,
            benches: Vec::new(),
        };
        let mut benches = self.benches.lock();
        for id in ids {
            if lease.bench(id).is_none() {
                let bench = self.bench_in(&mut benches, id);
                bench.queue.join(lease.entry.clone());
                lease.benches.push(bench);
            }
        }
        drop(benches);
        self.local_daemon.changes.notify_one();
        lease
    }
}

impl Lease {
    /// A run that is just ahead of this one in a queue, and that queue's bench. With none, the
    /// benches are this run's.
    pub fn ahead(&self) -> Option<(RunId, &PoiId)> {
        let _lab = self.lab.benches.lock();
        let ahead = self
            .benches
            .iter()
            .find_map(|bench| Some((bench.queue.ahead_of(self.entry.run)?, &bench.id)));
        self.entry
            .is_granted
            .store(ahead.is_none(), Ordering::Relaxed);
        ahead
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
        while self.ahead().is_some() {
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
        let mut benches = self.lab.benches.lock();
        for bench in &self.benches {
            bench.queue.leave(self.entry.run);
            if bench.queue.holder().is_none() && !bench.is_known.load(Ordering::Relaxed) {
                benches.remove(&bench.id);
            }
        }
        self.lab.local_daemon.changes.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::{
        lab::{DeviceSettings, Timeouts},
        seeded,
    };

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_run_holds_its_benches_exactly_when_no_earlier_one_wants_any(
            requests in prop::collection::vec(prop::collection::vec("[a-d]", 1..4), 1..8),
            leavers in prop::collection::vec(any::<prop::sample::Index>(), 8),
        ) {
            let lab = Lab::new(Timeouts::default(), DeviceSettings::default(), Default::default(), Default::default(), 1, None);
            let requests = requests.iter().map(|ids| ids.iter().map(|id| id.parse().unwrap()).collect::<Vec<PoiId>>());
            let mut runs: Vec<_> = requests.map(|ids| (lab.lease(RunId::now(), Rank::now(0), &ids), ids)).collect();
            for leaver in &leavers[..runs.len()] {
                for (place, (lease, ids)) in runs.iter().enumerate() {
                    let contested = runs[..place].iter().any(|(_, earlier)| earlier.iter().any(|id| ids.contains(id)));
                    prop_assert_eq!(lease.ahead().is_some(), contested);
                }
                runs.remove(leaver.index(runs.len()));
            }
            prop_assert!(lab.benches(None, 10).items.is_empty());
        }

        #[test]
        fn whatever_their_priorities_runs_get_their_benches_alone_and_keep_them(
            requests in prop::collection::vec((prop::collection::vec("[a-d]", 1..4), 0..3, any::<bool>()), 1..10),
        ) {
            let lab = Lab::new(Timeouts::default(), DeviceSettings::default(), Default::default(), Default::default(), 1, None);
            let mut runs = Vec::new();
            for (ids, priority, looks) in requests {
                let ids: Vec<PoiId> = ids.iter().map(|id| id.parse().unwrap()).collect();
                let lease = lab.lease(RunId::now(), Rank::now(priority), &ids);
                let is_granted = looks && lease.ahead().is_none();
                runs.push((lease, is_granted));
            }
            prop_assert!(runs.iter().all(|(lease, was_granted)| !was_granted || lease.ahead().is_none()));
            while !runs.is_empty() {
                let holders: Vec<_> = runs.extract_if(.., |(lease, _)| lease.ahead().is_none()).collect();
                let mut held: Vec<_> = holders.iter().flat_map(|(lease, _)| lease.benches()).map(|bench| &bench.id).collect();
                held.sort();
                prop_assert!(!held.is_empty() && held.windows(2).all(|pair| pair[0] != pair[1]));
            }
        }
    }
}
