//! Who holds a bench: first come, first served.
//!
//! A run joins the queues of all its benches in one step, so any two runs stand in the same order in
//! every queue that they share, and cannot wait for each other.

use std::{
    collections::VecDeque,
    sync::{Arc, atomic::Ordering},
};

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::{Bench, Lab};
use crate::model::{PoiId, RunId};

#[derive(Default)]
pub(super) struct Queue(Mutex<VecDeque<Claim>>);

struct Claim {
    run: RunId,
    moved: Arc<Notify>,
}

impl Queue {
    pub fn holder(&self) -> Option<RunId> {
        self.0.lock().front().map(|claim| claim.run)
    }

    fn ahead_of(&self, run: RunId) -> Option<RunId> {
        self.0.lock().iter().map(|claim| claim.run).take_while(|&other| other != run).last()
    }

    fn leave(&self, run: RunId) {
        let mut claims = self.0.lock();
        if let Some(place) = claims.iter().position(|claim| claim.run == run) {
            claims.remove(place);
            claims.get(place).inspect(|next| next.moved.notify_one());
        }
    }
}

/// A run's place in the queues of its benches. Dropping it gives the place, or the benches, up.
pub struct Lease {
    lab: Arc<Lab>,
    run: RunId,
    benches: Vec<Arc<Bench>>,
    moved: Arc<Notify>,
}

impl Lab {
    /// Queues a run for a set of benches, which need not be connected yet.
    pub fn lease<'a>(self: &Arc<Self>, run: RunId, ids: impl IntoIterator<Item = &'a PoiId>) -> Lease {
        let mut lease = Lease { lab: self.clone(), run, benches: Vec::new(), moved: Arc::default() };
        let mut benches = self.benches.lock();
        for id in ids {
            if lease.bench(id).is_none() {
                let bench = self.bench_in(&mut benches, id);
                bench.queue.0.lock().push_back(Claim { run, moved: lease.moved.clone() });
                lease.benches.push(bench);
            }
        }
        drop(benches);
        lease
    }
}

impl Lease {
    /// A run that stands just before this one, and the bench for which it does. With none, the
    /// benches are this run's.
    pub fn ahead(&self) -> Option<(RunId, &PoiId)> {
        self.benches.iter().find_map(|bench| Some((bench.queue.ahead_of(self.run)?, &bench.id)))
    }

    /// Resolves when a run that stood just before this one has left.
    pub async fn moved(&self) {
        self.moved.notified().await;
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
            bench.queue.leave(self.run);
            if bench.queue.holder().is_none() && !bench.has_had_device.load(Ordering::Relaxed) {
                benches.remove(&bench.id);
            }
        }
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
            wishes in prop::collection::vec(prop::collection::vec("[a-d]", 1..4), 1..8),
            leavers in prop::collection::vec(any::<prop::sample::Index>(), 8),
        ) {
            let lab = Lab::new(Timeouts::default(), DeviceSettings::default(), Default::default(), 1);
            let wishes = wishes.iter().map(|ids| ids.iter().map(|id| id.parse().unwrap()).collect::<Vec<PoiId>>());
            let mut runs: Vec<_> = wishes.map(|ids| (lab.lease(RunId::now(), &ids), ids)).collect();
            for leaver in &leavers[..runs.len()] {
                for (place, (lease, ids)) in runs.iter().enumerate() {
                    let contested = runs[..place].iter().any(|(_, earlier)| earlier.iter().any(|id| ids.contains(id)));
                    prop_assert_eq!(lease.ahead().is_some(), contested);
                }
                runs.remove(leaver.index(runs.len()));
            }
            prop_assert!(lab.benches(None, 10).items.is_empty());
        }
    }
}
