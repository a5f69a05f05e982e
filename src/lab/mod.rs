//! The devices: their connections, their pairing into benches, and who holds which bench.

mod bench;
mod connection;
mod device;
#[cfg(test)]
mod fake;
/// Which run gets which bench.
mod scheduling {
    pub mod lease;
    pub mod pool_queue;
    pub mod pools;
    pub mod queue;
}
mod settings;

use std::{
    collections::BTreeMap,
    ops::Bound,
    sync::{Arc, atomic::Ordering},
};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

pub use bench::{Bench, ProbeUse, guard::BenchGuard, transcript::TranscriptRecorder};
pub use connection::{
    admission::Admission,
    link::{Link, Received},
    listener::{DeviceHandler, NewConnection, take_framed, take_websockets},
};
pub use device::{Device, Pending, RequestError};
pub use scheduling::{
    lease::Lease,
    pool_queue::PoolPlace,
    pools::{Pool, Pools},
    queue::Rank,
};
pub use settings::{DeviceSettings, Timeouts};

use crate::model::{BenchInfo, BenchState, Page, PoiId};
use bench::LocalDaemon;
use connection::admission::UnidentifiedConnections;
use scheduling::pool_queue::PoolQueue;

/// Beyond this many benches, those that are offline are forgotten.
const MAX_BENCHES: usize = 200_000;

pub struct Lab {
    benches: Mutex<BTreeMap<PoiId, Arc<Bench>>>,
    pub timeouts: Timeouts,
    pub devices: DeviceSettings,
    pub pools: Pools,
    pool_queues: BTreeMap<String, Arc<PoolQueue>>,
    admission: Admission,
    unidentified: UnidentifiedConnections,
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
            benches: Mutex::default(),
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
        lab.pools
            .values()
            .flat_map(|pool| &pool.poi_ids)
            .for_each(|id| drop(lab.known_bench(id)));
        Arc::new(lab)
    }

    pub fn bench(&self, id: &PoiId) -> Option<Arc<Bench>> {
        self.benches.lock().get(id).cloned()
    }

    /// Lists the benches in order of ID.
    pub fn benches(&self, after: Option<&PoiId>, limit: usize) -> Page<BenchInfo> {
        let benches = self.benches.lock();
        let from = after.map_or(Bound::Unbounded, Bound::Excluded);
        Page::of(
            benches
                .range((from, Bound::Unbounded))
                .map(|(id, bench)| (id, bench.info())),
            limit,
        )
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
                Arc::strong_count(bench) > 1 || !bench.pools.is_empty() || bench.is_quarantined()
            });
        }
        let bench = self.bench_in(&mut benches, id);
        bench.is_known.store(true, Ordering::Relaxed);
        bench
    }

    fn bench_in(&self, benches: &mut BTreeMap<PoiId, Arc<Bench>>, id: &PoiId) -> Arc<Bench> {
        benches
            .entry(id.clone())
            .or_insert_with(|| {
                Arc::new(Bench::new(
                    id.clone(),
                    self.pool_queues
                        .iter()
                        .filter(|(name, _)| self.pools[*name].poi_ids.contains(id))
                        .map(|(name, queue)| (name.clone(), queue.clone()))
                        .collect(),
                    self.timeouts.reply,
                    self.local_daemon.clone(),
                ))
            })
            .clone()
    }
}
