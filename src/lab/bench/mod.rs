//! A bench: a POI and its probe, which have the same ID.

mod elsewhere;
pub mod guard;
mod health;
mod recovery;
pub mod transcript;

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU32},
    },
    time::Duration,
};

use tokio::{
    sync::{Notify, watch},
    time::timeout,
};

use super::{
    Device, RequestError,
    scheduling::{pool_queue::PoolQueue, queue::Queue},
};
use crate::{
    emv::Masking,
    model::{BenchAlert, BenchInfo, BenchState, Interval, PoiId, Quarantine, Role, RunId},
    protocol::Request,
};
use transcript::{Transcript, TranscriptRecorder};

/// How long a connected device has to show that it is alive when another connects with its ID and
/// role.
const CHALLENGE: Duration = Duration::from_secs(2);

pub struct Bench {
    pub id: PoiId,
    pub(super) status: watch::Sender<BenchStatus>,
    /// Held while requests are sent to the devices, so that nothing interrupts a payment.
    pub(super) exclusive: Arc<tokio::sync::Mutex<()>>,
    pub(super) queue: Queue,
    pub(super) transcript: Arc<Transcript>,
    /// This is false if no device has connected, and the bench exists only because a run waits for
    /// it.
    pub(super) is_known: AtomicBool,
    pub(super) pools: BTreeMap<String, Arc<PoolQueue>>,
    /// How many faults the bench has had since its last good payment.
    pub(super) faults: AtomicU32,
    pub(super) reply_limit: Interval,
    pub(super) local_daemon: Arc<LocalDaemon>,
}

/// What a bench needs to know of this daemon.
pub struct LocalDaemon {
    /// `None` if the store allows no other daemon.
    pub name: Option<String>,
    pub changes: Notify,
}

#[derive(Default)]
pub(super) struct BenchStatus {
    pub poi: Option<Device>,
    pub probe: Option<Device>,
    pub has_had_probe: bool,
    pub quarantine: Option<Quarantine>,
    /// What the bench is waiting for, while it recovers.
    pub recovering: Option<String>,
    alert: Option<BenchAlert>,
    /// The bench as it is seen by each other daemon that has one of its devices.
    pub elsewhere: Vec<BenchInfo>,
}

/// Whether cards go to a bench's probe, which must then be connected.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ProbeUse {
    Always,
    Never,
    /// Only if the bench has had a probe since the daemon started.
    IfSeen,
}

impl From<Option<bool>> for ProbeUse {
    fn from(asked: Option<bool>) -> Self {
        asked.map_or(
            Self::IfSeen,
            |asked| if asked { Self::Always } else { Self::Never },
        )
    }
}

impl BenchStatus {
    fn needs_probe(&self, probe: ProbeUse) -> bool {
        probe == ProbeUse::Always || probe == ProbeUse::IfSeen && self.has_had_probe
    }

    pub fn state(&self, bench: &Bench) -> BenchState {
        self.host()
            .filter(|_| self.quarantine.is_none())
            .map_or_else(|| self.state_here(bench), |there| there.state)
    }

    fn state_here(&self, bench: &Bench) -> BenchState {
        match self {
            Self {
                quarantine: Some(_),
                ..
            } => BenchState::Quarantined,
            Self { poi: None, .. } => BenchState::Offline,
            Self {
                recovering: Some(_),
                ..
            } => BenchState::Recovering,
            _ if bench.queue.holder().is_some() => BenchState::Busy,
            _ => BenchState::Idle,
        }
    }

    fn of(&mut self, role: Role) -> &mut Option<Device> {
        match role {
            Role::Poi => &mut self.poi,
            Role::Probe => &mut self.probe,
        }
    }

    fn holds(&self, device: &Device) -> bool {
        [&self.poi, &self.probe]
            .into_iter()
            .flatten()
            .any(|attached| attached == device)
    }
}

impl Bench {
    pub(super) fn new(
        id: PoiId,
        pools: BTreeMap<String, Arc<PoolQueue>>,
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
        self.status
            .borrow()
            .probe
            .as_ref()
            .map(|probe| probe.traces)
    }

    pub fn needs_probe(&self, probe: ProbeUse) -> bool {
        self.status.borrow().needs_probe(probe)
    }

    /// Keeps the messages to and from the bench's devices, until the recorder is dropped.
    pub fn record_messages(&self, masking: Masking) -> TranscriptRecorder {
        TranscriptRecorder::start(self.transcript.clone(), masking)
    }

    pub fn state(&self) -> BenchState {
        self.status.borrow().state(self)
    }

    /// The bench as this daemon alone sees it.
    pub(super) fn info_here(&self, status: &BenchStatus) -> BenchInfo {
        let lacks_probe = status.poi.is_some() && status.probe.is_none() && status.has_had_probe;
        BenchInfo {
            poi_id: self.id.clone(),
            state: status.state_here(self),
            daemon: self
                .local_daemon
                .name
                .clone()
                .filter(|_| status.poi.is_some() || status.probe.is_some()),
            poi: status.poi.as_ref().map(|device| device.connection),
            probe: status.probe.as_ref().map(|device| device.connection),
            lacks_probe,
            run: self.queue.holder(),
            note: status
                .recovering
                .clone()
                .or_else(|| lacks_probe.then(|| "its probe is gone".to_owned())),
            alert: status.alert.clone(),
            pools: self.pools.keys().cloned().collect(),
            quarantine: status.quarantine.clone(),
        }
    }

    /// Whether this run could make a payment without waiting.
    pub fn is_ready_for(&self, run: RunId, probe: ProbeUse) -> bool {
        self.queue.holder().is_none_or(|holder| holder == run)
            && self.why_not_ready(probe).is_none()
    }

    /// What keeps the bench from taking a payment, and what to do about it.
    pub fn why_not_ready(&self, probe: ProbeUse) -> Option<String> {
        let id = &self.id;
        let status = self.status.borrow();
        match &*status {
            BenchStatus { poi: None, .. } => Some(
                match status.host().and_then(|there| there.daemon.as_ref()) {
                    Some(daemon) => {
                        format!("POI {id} is at daemon {daemon}, and this run cannot move there")
                    }
                    None => format!(
                        "POI {id} is not connected; `swittest benches` lists those that are"
                    ),
                },
            ),
            BenchStatus {
                recovering: Some(note),
                ..
            } => Some(format!("bench {id} is recovering: {note}")),
            BenchStatus { probe: None, .. } if status.needs_probe(probe) => {
                Some(match self.split(&status) {
                    Some(split) => format!("bench {id} is split: {split}"),
                    None => format!(
                        "the probe for POI {id} is not connected; connect it to listen.probe, or run with --no-probe"
                    ),
                })
            }
            _ => None,
        }
    }

    /// `change` returns whether it has changed anything.
    pub(super) fn update(&self, change: impl FnOnce(&mut BenchStatus) -> bool) {
        let change = |status: &mut BenchStatus| {
            let (was_in_service, has_changed) =
                (status.is_in_service(ProbeUse::Never), change(status));
            if was_in_service != status.is_in_service(ProbeUse::Never) {
                for pool in self.pools.values() {
                    pool.in_service.send_modify(|count| {
                        if was_in_service {
                            *count -= 1
                        } else {
                            *count += 1
                        }
                    });
                }
            }
            has_changed
        };
        if self.status.send_if_modified(change) {
            self.local_daemon.changes.notify_one();
        }
    }

    /// Attaches a device. If the bench already has one in that role, the old one stays as long as
    /// it still answers.
    pub(super) async fn admit(&self, newcomer: &Device) {
        while let Some(holder) = self.try_attach(newcomer) {
            let _exclusive = self.exclusive.lock().await;
            if !self.status.borrow().holds(&holder) {
                continue;
            }
            let mut challenge = holder.ask(Request::Identify);
            if let Ok(Ok(_) | Err(RequestError::Alert(_) | RequestError::Protocol(_))) =
                timeout(CHALLENGE, challenge.outcome()).await
            {
                let hint = match newcomer.role {
                    Role::Poi => {
                        "; if this is its probe, connect to the probe port (listen.probe), or send \"device_type\": \"probe\""
                    }
                    Role::Probe => "",
                };
                let (what, peer) = (holder.role.noun(), holder.connection.peer);
                return newcomer.close(format!(
                    "a {what} with the ID {} is already connected, from {peer}{hint}",
                    self.id
                ));
            }
            holder.close(format!(
                "replaced by a new connection from {}",
                newcomer.connection.peer
            ));
            self.detach(&holder);
        }
        tracing::info!(transport = %newcomer.connection.transport, "connected");
    }

    /// Returns the device that already has the role, if there is one.
    fn try_attach(&self, device: &Device) -> Option<Device> {
        let mut holder = None;
        self.update(|status| {
            status.has_had_probe |= device.role == Role::Probe;
            holder = status.of(device.role).clone();
            status.of(device.role).get_or_insert_with(|| device.clone());
            holder.is_none()
        });
        holder
    }

    pub(super) fn detach(&self, device: &Device) {
        self.update(|status| {
            status
                .of(device.role)
                .take_if(|attached| attached == device)
                .is_some()
        });
    }

    pub(super) fn show_alert(&self, alert: BenchAlert) {
        self.update(|status| status.alert.replace(alert) != status.alert);
    }

    pub(super) fn set_recovering(&self, note: Option<String>) {
        self.update(|status| std::mem::replace(&mut status.recovering, note) != status.recovering);
    }
}
