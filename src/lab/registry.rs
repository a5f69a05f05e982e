//! The lab: every bench and pool that this daemon knows.

use std::{
    collections::BTreeMap,
    ops::Bound,
    sync::{Arc, atomic::Ordering},
};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::{
    admission::{Admission, UnidentifiedConnections},
    bench::{Bench, LocalDaemon, queue::Rank},
    scheduling::{
        lease::{BenchTable, Lease},
        pool_queue::{PoolPlace, PoolQueue},
    },
    settings::{DeviceSettings, Pool, Pools, Timeouts},
};
use crate::{
    model::{BenchInfo, BenchState, Page, PoiId, Reason, RunId},
    text::Unknown,
};

/// Beyond this many benches, those that are offline are forgotten.
const MAX_BENCHES: usize = 200_000;

pub struct Lab {
    benches: Arc<Mutex<BenchTable>>,
    pub timeouts: Timeouts,
    pub devices: DeviceSettings,
    pub pools: Pools,
    pool_queues: BTreeMap<String, Arc<PoolQueue>>,
    pub(super) admission: Admission,
    pub(super) unidentified: UnidentifiedConnections,
    local_daemon: Arc<LocalDaemon>,
    /// Ends every connection, and tells each device why.
    pub closing: CancellationToken,
}

impl Lab {
    pub fn new(
        timeouts: Timeouts,
        devices: DeviceSettings,
        pools: Pools,
        admission: Admission,
        max_unidentified: usize,
        daemon_name: Option<String>,
    ) -> Arc<Self> {
        let lab = Self {
            benches: Arc::default(),
            timeouts,
            devices,
            pool_queues: pools
                .iter()
                .map(|(name, pool)| (name.clone(), Arc::new(PoolQueue::new(pool.poi_ids.len()))))
                .collect(),
            pools,
            closing: CancellationToken::new(),
            admission,
            unidentified: UnidentifiedConnections::new(max_unidentified),
            local_daemon: Arc::new(LocalDaemon {
                name: daemon_name,
                changes: Default::default(),
            }),
        };
        for pool in lab.pools.values() {
            for id in &pool.poi_ids {
                lab.known_bench(id);
            }
        }
        Arc::new(lab)
    }

    pub fn bench(&self, id: &PoiId) -> Option<Arc<Bench>> {
        self.benches.lock().get(id).cloned()
    }

    /// Lists the benches in order of ID.
    pub fn benches(&self, after: Option<&PoiId>, limit: usize) -> Page<BenchInfo> {
        let benches = self.benches.lock();
        let from = after.map_or(Bound::Unbounded, Bound::Excluded);
        let rest = benches.range((from, Bound::Unbounded));
        Page::of(rest.map(|(id, bench)| (id, bench.info())), limit)
    }

    pub fn bench_counts(&self) -> BTreeMap<BenchState, u64> {
        let mut counts: BTreeMap<_, _> = BenchState::ALL.iter().map(|&state| (state, 0)).collect();
        for bench in self.benches.lock().values() {
            *counts.entry(bench.state()).or_default() += 1;
        }
        counts
    }

    /// Finds or creates a bench, and keeps it listed even when no run waits for it.
    pub fn known_bench(&self, id: &PoiId) -> Arc<Bench> {
        let mut benches = self.benches.lock();
        if benches.len() >= MAX_BENCHES {
            // A device, a run or a recovery would hold a reference.
            benches.retain(|_, bench| {
                Arc::strong_count(bench) > 1 || bench.is_in_a_pool() || bench.is_quarantined()
            });
        }
        let bench = self.bench_in(&mut benches, id);
        bench.is_known.store(true, Ordering::Relaxed);
        bench
    }

    fn bench_in(&self, benches: &mut BenchTable, id: &PoiId) -> Arc<Bench> {
        let entry = benches.entry(id.clone());
        entry.or_insert_with(|| self.new_bench(id)).clone()
    }

    fn new_bench(&self, id: &PoiId) -> Arc<Bench> {
        let mut pools = BTreeMap::new();
        for (name, queue) in &self.pool_queues {
            if self.pools[name].poi_ids.contains(id) {
                pools.insert(name.clone(), queue.in_service.clone());
            }
        }
        Arc::new(Bench::new(
            id.clone(),
            pools,
            self.timeouts.reply,
            self.local_daemon.clone(),
        ))
    }

    /// Counts a fault that the bench is to blame for. If that quarantines the bench, returns the
    /// reason.
    pub fn count_fault(&self, bench: &Bench, fault: &Reason) -> Option<String> {
        bench.count_fault(fault, self.devices.quarantine_after)
    }

    /// Queues a run for a set of benches, which need not be connected yet.
    pub fn lease<'a>(
        &self,
        run: RunId,
        rank: Rank,
        ids: impl IntoIterator<Item = &'a PoiId>,
    ) -> Lease {
        let mut lease = Lease::new(run, rank, self.benches.clone(), self.local_daemon.clone());
        let mut benches = self.benches.lock();
        for id in ids {
            if lease.bench(id).is_none() {
                lease.join(self.bench_in(&mut benches, id));
            }
        }
        drop(benches);
        self.local_daemon.changes.notify_one();
        lease
    }

    pub fn pool(&self, name: &str) -> Result<&Pool, Unknown> {
        self.pools
            .get(name)
            .ok_or_else(|| Unknown::new("pool", name, self.pools.keys().map(String::as_str)))
    }

    /// The benches of a pool. There are none if the settings no longer have that pool.
    pub fn members(&self, pool: &str) -> Vec<Arc<Bench>> {
        let Some(pool) = self.pools.get(pool) else {
            return Vec::new();
        };
        pool.poi_ids
            .iter()
            .filter_map(|id| self.bench(id))
            .collect()
    }

    /// A pool that the settings no longer have gets an empty queue.
    pub fn join_pool_queue(&self, pool: String, rank: Rank) -> PoolPlace {
        let queue = match self.pool_queues.get(&pool) {
            Some(queue) => queue.clone(),
            None => Arc::new(PoolQueue::new(0)),
        };
        queue.join(pool, rank)
    }

    /// The name of the other daemon that has this POI, if one has.
    pub fn other_daemon_of(&self, id: &PoiId) -> Option<String> {
        self.bench(id)?.host()
    }

    /// The benches that have a device at this daemon.
    pub fn own_benches(&self) -> BTreeMap<PoiId, BenchInfo> {
        let benches = self.benches.lock();
        benches
            .values()
            .filter_map(|bench| bench.own_info())
            .map(|info| (info.poi_id.clone(), info))
            .collect()
    }

    /// Resolves when [`Self::own_benches`] may have changed since this last resolved.
    pub async fn changed(&self) {
        self.local_daemon.changes.notified().await;
    }

    /// Replaces what is known of the other daemons' benches.
    pub fn learn(&self, elsewhere: Vec<BenchInfo>) {
        let mut by_id = BTreeMap::<_, Vec<_>>::new();
        for info in elsewhere {
            self.known_bench(&info.poi_id);
            by_id.entry(info.poi_id.clone()).or_default().push(info);
        }
        for (id, bench) in self.benches.lock().iter() {
            bench.set_elsewhere(by_id.remove(id).unwrap_or_default());
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::seeded;

    fn empty_lab() -> Arc<Lab> {
        Lab::new(
            Timeouts::default(),
            DeviceSettings::default(),
            Pools::new(),
            Admission::default(),
            1,
            None,
        )
    }

    fn some_benches() -> impl Strategy<Value = Vec<PoiId>> {
        prop::collection::vec("[a-d]".prop_map(|id| id.parse().unwrap()), 1..4)
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_run_holds_its_benches_exactly_when_no_earlier_one_wants_any(
            requests in prop::collection::vec(some_benches(), 1..8),
            leavers in prop::collection::vec(any::<prop::sample::Index>(), 8),
        ) {
            let lab = empty_lab();
            let mut runs = Vec::new();
            for ids in requests {
                runs.push((lab.lease(RunId::now(), Rank::now(0), &ids), ids));
            }
            for leaver in &leavers[..runs.len()] {
                for (place, (lease, ids)) in runs.iter().enumerate() {
                    let mut wanted_earlier = runs[..place].iter().flat_map(|(_, ids)| ids);
                    let contested = wanted_earlier.any(|id| ids.contains(id));
                    prop_assert_eq!(lease.try_acquire().is_err(), contested);
                }
                runs.remove(leaver.index(runs.len()));
            }
            prop_assert!(lab.benches(None, 10).items.is_empty());
        }

        #[test]
        fn no_priority_takes_benches_from_the_run_that_holds_them(
            requests in prop::collection::vec((some_benches(), 0..3, any::<bool>()), 1..10),
        ) {
            let lab = empty_lab();
            let mut runs = Vec::new();
            for (ids, priority, looks) in requests {
                let lease = lab.lease(RunId::now(), Rank::now(priority), &ids);
                let is_granted = looks && lease.try_acquire().is_ok();
                runs.push((lease, is_granted));
            }
            for (lease, was_granted) in &runs {
                prop_assert!(!was_granted || lease.try_acquire().is_ok());
            }
            while !runs.is_empty() {
                let holders: Vec<_> = runs
                    .extract_if(.., |(lease, _)| lease.try_acquire().is_ok())
                    .collect();
                let benches = holders.iter().flat_map(|(lease, _)| lease.benches());
                let mut held: Vec<_> = benches.map(|bench| &bench.id).collect();
                held.sort();
                prop_assert!(!held.is_empty() && held.windows(2).all(|pair| pair[0] != pair[1]));
            }
        }
    }
}
