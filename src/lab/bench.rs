//! A bench: a seat for a POI and one for its probe.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU32},
    },
    time::Duration,
};

use tokio::{sync::watch, time::timeout};

use super::{Device, Trouble, elsewhere::Site, lease::Queue, transcript::Transcript};
use crate::{
    model::{BenchAlert, BenchInfo, BenchState, Interval, PoiId, Quarantine, Role, RunId},
    protocol::Request,
};

/// How long a seated device has to show that it is alive when another claims its seat.
const CHALLENGE: Duration = Duration::from_secs(2);

pub struct Bench {
    pub id: PoiId,
    pub(super) seats: watch::Sender<Seats>,
    /// Held by whoever is speaking to the devices, so that nobody interrupts a payment.
    pub(super) floor: Arc<tokio::sync::Mutex<()>>,
    pub(super) queue: Queue,
    pub(super) transcript: Transcript,
    /// False for a bench that only a run has asked for.
    pub(super) is_known: AtomicBool,
    pub(super) pools: Vec<String>,
    /// Its own, since its last good payment.
    pub(super) faults: AtomicU32,
    pub(super) reply_limit: Interval,
    pub(super) site: Arc<Site>,
}

#[derive(Default)]
pub(super) struct Seats {
    pub poi: Option<Device>,
    pub probe: Option<Device>,
    pub has_had_probe: bool,
    pub quarantine: Option<Quarantine>,
    /// What the bench is waiting for, while it recovers.
    pub recovering: Option<String>,
    alert: Option<BenchAlert>,
    /// The bench as each other daemon sees it that has one of its devices.
    pub elsewhere: Vec<BenchInfo>,
}

impl Seats {
    pub fn state(&self, bench: &Bench) -> BenchState {
        self.host()
            .filter(|_| self.quarantine.is_none())
            .map_or_else(|| self.state_here(bench), |there| there.state)
    }

    fn state_here(&self, bench: &Bench) -> BenchState {
        match self {
            Self { quarantine: Some(_), .. } => BenchState::Quarantined,
            Self { poi: None, .. } => BenchState::Offline,
            Self { recovering: Some(_), .. } => BenchState::Recovering,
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
        [&self.poi, &self.probe].into_iter().flatten().any(|seated| seated == device)
    }
}

impl Bench {
    pub(super) fn new(id: PoiId, pools: Vec<String>, reply_limit: Interval, site: Arc<Site>) -> Self {
        Self {
            id,
            seats: watch::Sender::default(),
            floor: Arc::default(),
            queue: Queue::default(),
            transcript: Transcript::default(),
            is_known: AtomicBool::new(false),
            pools,
            faults: AtomicU32::new(0),
            reply_limit,
            site,
        }
    }

    pub fn has_had_probe(&self) -> bool {
        self.seats.borrow().has_had_probe
    }

    pub fn state(&self) -> BenchState {
        self.seats.borrow().state(self)
    }

    /// The bench as this daemon alone sees it.
    pub(super) fn info_here(&self, seats: &Seats) -> BenchInfo {
        let lacks_probe = seats.poi.is_some() && seats.probe.is_none() && seats.has_had_probe;
        BenchInfo {
            poi_id: self.id.clone(),
            state: seats.state_here(self),
            daemon: self.site.name.clone().filter(|_| seats.poi.is_some() || seats.probe.is_some()),
            poi: seats.poi.as_ref().map(|device| device.connection),
            probe: seats.probe.as_ref().map(|device| device.connection),
            run: self.queue.holder(),
            note: seats.recovering.clone().or_else(|| lacks_probe.then(|| "its probe is gone".to_owned())),
            alert: seats.alert.clone(),
            pools: self.pools.clone(),
            quarantine: seats.quarantine.clone(),
        }
    }

    /// Whether this run could make a payment without waiting.
    pub fn is_ready_for(&self, run: RunId, probe: Option<bool>) -> bool {
        self.queue.holder().is_none_or(|holder| holder == run)
            && self.hindrance(probe.unwrap_or_else(|| self.has_had_probe())).is_none()
    }

    /// What keeps the bench from taking a payment, and what to do about it.
    pub fn hindrance(&self, with_probe: bool) -> Option<String> {
        let id = &self.id;
        let seats = self.seats.borrow();
        match &*seats {
            Seats { poi: None, .. } => Some(match seats.host().and_then(|there| there.daemon.as_ref()) {
                Some(daemon) => format!("POI {id} is at daemon {daemon}, and this run cannot move there"),
                None => format!("POI {id} is not connected; `swittest benches` lists those that are"),
            }),
            Seats { recovering: Some(note), .. } => Some(format!("bench {id} is recovering: {note}")),
            Seats { probe: None, .. } if with_probe => Some(match self.split(&seats) {
                Some(split) => format!("bench {id} is split: {split}"),
                None => format!(
                    "the probe for POI {id} is not connected; connect it to listen.probe, or run with --no-probe"
                ),
            }),
            _ => None,
        }
    }

    /// `change` says whether it has changed anything.
    pub(super) fn update(&self, change: impl FnOnce(&mut Seats) -> bool) {
        if self.seats.send_if_modified(change) {
            self.site.changes.notify_one();
        }
    }

    /// Seats a device. If the seat is taken, whoever has it keeps it by answering.
    pub(super) async fn admit(&self, newcomer: &Device) {
        while let Some(holder) = self.try_seat(newcomer) {
            let _floor = self.floor.lock().await;
            if !self.seats.borrow().holds(&holder) {
                continue;
            }
            let mut challenge = holder.ask(Request::Identify);
            if let Ok(Ok(_) | Err(Trouble::Alert(_) | Trouble::Protocol(_))) =
                timeout(CHALLENGE, challenge.outcome()).await
            {
                let hint = match newcomer.role {
                    Role::Poi => {
                        "; if this is its probe, connect to the probe port (listen.probe), or send \"device_type\": \"probe\""
                    }
                    Role::Probe => "",
                };
                let (what, peer) = (holder.role.noun(), holder.connection.peer);
                return newcomer.dismiss(format!(
                    "a {what} with the ID {} is already connected, from {peer}{hint}",
                    self.id
                ));
            }
            holder.dismiss(format!("replaced by a new connection from {}", newcomer.connection.peer));
            self.unseat(&holder);
        }
        tracing::info!(transport = %newcomer.connection.transport, "connected");
    }

    /// Gives the device that is in the way, if there is one.
    fn try_seat(&self, device: &Device) -> Option<Device> {
        let mut holder = None;
        self.update(|seats| {
            seats.has_had_probe |= device.role == Role::Probe;
            holder = seats.of(device.role).clone();
            seats.of(device.role).get_or_insert_with(|| device.clone());
            holder.is_none()
        });
        holder
    }

    pub(super) fn unseat(&self, device: &Device) {
        self.update(|seats| seats.of(device.role).take_if(|seated| seated == device).is_some());
    }

    pub(super) fn show_alert(&self, alert: BenchAlert) {
        self.update(|seats| seats.alert.replace(alert) != seats.alert);
    }

    pub(super) fn set_recovering(&self, note: Option<String>) {
        self.update(|seats| std::mem::replace(&mut seats.recovering, note) != seats.recovering);
    }
}
