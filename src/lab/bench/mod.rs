//! A bench: a POI and its probe, which have the same ID.

pub mod guard;
mod health;
mod info;
mod pairing;
pub mod queue;
mod recovery;
pub mod status;
pub mod transcript;

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU32},
    },
};

use tokio::sync::{Notify, watch};

use crate::{
    emv::Masking,
    model::{BenchAlert, Interval, PoiId},
};
use queue::Queue;
use status::{BenchStatus, ProbeUse};
use transcript::{Transcript, TranscriptRecorder};

/// How many of a pool's POIs are connected here and not quarantined. Its benches keep the count.
pub type InServiceCount = watch::Sender<usize>;

pub struct Bench {
    pub id: PoiId,
    status: watch::Sender<BenchStatus>,
    /// Held while requests are sent to the devices, so that nothing interrupts a payment.
    exclusive: Arc<tokio::sync::Mutex<()>>,
    pub(super) queue: Queue,
    pub(super) transcript: Arc<Transcript>,
    /// This is false if no device has connected, and the bench exists only because a run waits for
    /// it.
    pub(super) is_known: AtomicBool,
    /// The pools that the bench is in, by name.
    pools: BTreeMap<String, InServiceCount>,
    /// How many faults the bench has had since its last good payment.
    faults: AtomicU32,
    reply_limit: Interval,
    local_daemon: Arc<LocalDaemon>,
}

/// What a bench needs to know of this daemon.
pub struct LocalDaemon {
    /// `None` if the store allows no other daemon.
    pub name: Option<String>,
    pub changes: Notify,
}

impl Bench {
    pub(super) fn new(
        id: PoiId,
        pools: BTreeMap<String, InServiceCount>,
        reply_limit: Interval,
        local_daemon: Arc<LocalDaemon>,
    ) -> Self {
        Self {
            id,
            status: watch::Sender::default(),
            exclusive: Arc::default(),
            queue: Queue::default(),
            transcript: Arc::default(),
            is_known: AtomicBool::new(false),
            pools,
            faults: AtomicU32::new(0),
            reply_limit,
            local_daemon,
        }
    }

    pub fn has_had_probe(&self) -> bool {
        self.status.borrow().has_had_probe
    }

    /// Whether the probe plays software cards, or `None` while no probe is connected.
    pub fn probe_traces(&self) -> Option<bool> {
        let status = self.status.borrow();
        status.probe.as_ref().map(|probe| probe.features.traces)
    }

    pub fn needs_probe(&self, probe: ProbeUse) -> bool {
        self.status.borrow().needs_probe(probe)
    }

    /// Keeps the messages to and from the bench's devices, until the recorder is dropped.
    pub fn record_messages(&self, masking: Masking) -> TranscriptRecorder {
        TranscriptRecorder::start(self.transcript.clone(), masking)
    }

    pub(super) fn is_in_a_pool(&self) -> bool {
        !self.pools.is_empty()
    }

    pub(super) fn show_alert(&self, alert: BenchAlert) {
        self.update(|status| {
            let was = status.alert.replace(alert);
            was != status.alert
        });
    }

    fn set_recovering(&self, note: Option<String>) {
        self.update(|status| {
            let has_changed = status.recovering != note;
            status.recovering = note;
            has_changed
        });
    }

    /// `change` returns whether it has changed anything.
    fn update(&self, change: impl FnOnce(&mut BenchStatus) -> bool) {
        let has_changed = self.status.send_if_modified(|status| {
            let was_in_service = status.is_in_service(ProbeUse::Never);
            let has_changed = change(status);
            let is_in_service = status.is_in_service(ProbeUse::Never);
            if is_in_service != was_in_service {
                self.tell_pools(is_in_service);
            }
            has_changed
        });
        if has_changed {
            self.local_daemon.changes.notify_one();
        }
    }

    fn tell_pools(&self, is_in_service: bool) {
        for in_service in self.pools.values() {
            if is_in_service {
                in_service.send_modify(|count| *count += 1);
            } else {
                in_service.send_modify(|count| *count -= 1);
            }
        }
    }

    async fn until(&self, holds: impl FnMut(&BenchStatus) -> bool) {
        self.status
            .subscribe()
            .wait_for(holds)
            .await
            .expect("the bench holds the sender");
    }
}
