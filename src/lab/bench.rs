//! A bench: a seat for a POI and one for its probe.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU32},
    },
    time::Duration,
};

use tokio::{sync::watch, time::timeout};

use super::{Device, Trouble, lease::Queue, transcript::Transcript};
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
}

impl Seats {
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
    pub(super) fn new(id: PoiId, pools: Vec<String>, reply_limit: Interval) -> Self {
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
        }
    }

    pub fn has_had_probe(&self) -> bool {
        self.seats.borrow().has_had_probe
    }

    pub fn state(&self) -> BenchState {
        self.state_with(&self.seats.borrow())
    }

    fn state_with(&self, seats: &Seats) -> BenchState {
        match seats {
            Seats { quarantine: Some(_), .. } => BenchState::Quarantined,
            Seats { poi: None, .. } => BenchState::Offline,
            Seats { recovering: Some(_), .. } => BenchState::Recovering,
            _ if self.queue.holder().is_some() => BenchState::Busy,
            _ => BenchState::Idle,
        }
    }

    pub fn info(&self) -> BenchInfo {
        let seats = self.seats.borrow();
        let lacks_probe = seats.poi.is_some() && seats.probe.is_none() && seats.has_had_probe;
        BenchInfo {
            poi_id: self.id.clone(),
            state: self.state_with(&seats),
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
        match &*self.seats.borrow() {
            Seats { poi: None, .. } => {
                Some(format!("POI {id} is not connected; `swittest benches` lists those that are"))
            }
            Seats { recovering: Some(note), .. } => Some(format!("bench {id} is recovering: {note}")),
            Seats { probe: None, .. } if with_probe => Some(format!(
                "the probe for POI {id} is not connected; connect it to listen.probe, or run with --no-probe"
            )),
            _ => None,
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
        self.seats.send_if_modified(|seats| {
            seats.has_had_probe |= device.role == Role::Probe;
            holder = seats.of(device.role).clone();
            seats.of(device.role).get_or_insert_with(|| device.clone());
            holder.is_none()
        });
        holder
    }

    pub(super) fn unseat(&self, device: &Device) {
        self.seats
            .send_if_modified(|seats| seats.of(device.role).take_if(|seated| seated == device).is_some());
    }

    pub(super) fn show_alert(&self, alert: BenchAlert) {
        self.seats.send_modify(|seats| seats.alert = Some(alert));
    }

    pub(super) fn set_recovering(&self, note: Option<String>) {
        self.seats.send_modify(|seats| seats.recovering = note);
    }
}
