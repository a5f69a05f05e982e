//! What is said about a bench, whose POI or probe may be connected to another daemon.

use super::{
    Bench,
    status::{BenchStatus, ProbeUse},
};
use crate::model::{BenchInfo, BenchState, RunId};

impl Bench {
    /// The name of the other daemon that has the bench's POI.
    pub fn host(&self) -> Option<String> {
        self.status.borrow().host()?.daemon.clone()
    }

    pub async fn appears_elsewhere(&self) {
        self.until(|status| status.host().is_some()).await;
    }

    /// Replaces what is known of this bench at the other daemons.
    pub(in crate::lab) fn set_elsewhere(&self, views: Vec<BenchInfo>) {
        self.status.send_if_modified(|status| {
            status.has_had_probe |= views.iter().any(|view| view.probe.is_some());
            let has_changed = status.elsewhere != views;
            status.elsewhere = views;
            has_changed
        });
    }

    pub fn state(&self) -> BenchState {
        self.state_in_lab(&self.status.borrow())
    }

    fn state_in_lab(&self, status: &BenchStatus) -> BenchState {
        match status.host() {
            Some(there) if status.quarantine.is_none() => there.state,
            _ => self.state_here(status),
        }
    }

    fn state_here(&self, status: &BenchStatus) -> BenchState {
        if status.quarantine.is_some() {
            BenchState::Quarantined
        } else if status.poi.is_none() {
            BenchState::Offline
        } else if status.recovering.is_some() {
            BenchState::Recovering
        } else if self.queue.holder().is_some() {
            BenchState::Busy
        } else {
            BenchState::Idle
        }
    }

    /// The bench as the whole lab sees it.
    pub fn info(&self) -> BenchInfo {
        let status = self.status.borrow();
        let here = self.info_here(&status);
        let views = || std::iter::once(&here).chain(&status.elsewhere);
        let with_poi = views().find(|view| view.poi.is_some());
        let with_probe = views().find(|view| view.probe.is_some());
        let shown = with_poi.or(with_probe).unwrap_or(&here);
        let others = views().filter(|view| !std::ptr::eq(*view, shown));
        BenchInfo {
            state: self.state_in_lab(&status),
            note: split_note(shown, others).or(shown.note.clone()),
            pools: here.pools.clone(),
            quarantine: here.quarantine.clone(),
            ..shown.clone()
        }
    }

    /// The bench as this daemon alone sees it, if it has one of the devices.
    pub(in crate::lab) fn own_info(&self) -> Option<BenchInfo> {
        let info = self.info_here(&self.status.borrow());
        let has_device = info.poi.is_some() || info.probe.is_some();
        has_device.then_some(info)
    }

    fn info_here(&self, status: &BenchStatus) -> BenchInfo {
        let has_device = status.poi.is_some() || status.probe.is_some();
        let lacks_probe = status.poi.is_some() && status.lacks_probe_for(ProbeUse::IfSeen);
        let mut note = status.recovering.clone();
        if note.is_none() && lacks_probe {
            note = Some("its probe is gone".to_owned());
        }
        BenchInfo {
            poi_id: self.id.clone(),
            state: self.state_here(status),
            daemon: self.local_daemon.name.clone().filter(|_| has_device),
            poi: status.poi.as_ref().map(|device| device.connection),
            probe: status.probe.as_ref().map(|device| device.connection),
            lacks_probe,
            run: self.queue.holder(),
            note,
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
        if status.poi.is_none() {
            let host = status.host().and_then(|there| there.daemon.as_ref());
            return Some(match host {
                Some(daemon) => {
                    format!("POI {id} is at daemon {daemon}, and this run cannot move there")
                }
                None => {
                    format!("POI {id} is not connected; `swittest benches` lists those that are")
                }
            });
        }
        if let Some(note) = &status.recovering {
            return Some(format!("bench {id} is recovering: {note}"));
        }
        if !status.lacks_probe_for(probe) {
            return None;
        }
        let with_probe = status
            .elsewhere
            .iter()
            .filter(|there| there.probe.is_some());
        Some(match split_note(&self.info_here(&status), with_probe) {
            Some(split) => format!("bench {id} is split: {split}"),
            None => format!(
                "the probe for POI {id} is not connected; connect it to listen.probe, or run with \
                 --no-probe"
            ),
        })
    }
}

/// A note that says so, if `shown` has the POI and another daemon has its probe or a second POI.
fn split_note<'a>(
    shown: &BenchInfo,
    others: impl Iterator<Item = &'a BenchInfo>,
) -> Option<String> {
    let at = shown.poi.and(shown.daemon.as_ref())?;
    for other in others {
        let Some(there) = &other.daemon else { continue };
        if other.probe.is_some() && shown.probe.is_none() {
            return Some(format!(
                "its POI is at daemon {at} and its probe at daemon {there}; connect both to the \
                 same one"
            ));
        }
        if other.poi.is_some() {
            return Some(format!("a POI with this ID is also at daemon {there}"));
        }
    }
    None
}
