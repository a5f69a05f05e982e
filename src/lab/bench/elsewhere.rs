//! Benches whose POI or probe is connected to another daemon.

use std::collections::BTreeMap;

use super::BenchStatus;
use crate::{
    lab::{Bench, Lab},
    model::{BenchInfo, PoiId},
};

impl BenchStatus {
    /// If another daemon has the POI, the bench as that daemon sees it.
    pub fn host(&self) -> Option<&BenchInfo> {
        self.elsewhere
            .iter()
            .find(|there| self.poi.is_none() && there.poi.is_some())
    }
}

impl Bench {
    /// The name of the other daemon that has the bench's POI.
    pub fn host(&self) -> Option<String> {
        self.status.borrow().host()?.daemon.clone()
    }

    pub async fn appears_elsewhere(&self) {
        self.until(|status| status.host().is_some()).await;
    }

    /// The bench as the whole lab sees it.
    pub fn info(&self) -> BenchInfo {
        let status = self.status.borrow();
        let here = self.info_here(&status);
        let views = || std::iter::once(&here).chain(&status.elsewhere);
        let shown = views()
            .find(|view| view.poi.is_some())
            .or(views().find(|view| view.probe.is_some()))
            .unwrap_or(&here);
        let note = split_note(shown, views().filter(|view| !std::ptr::eq(*view, shown)))
            .or(shown.note.clone());
        BenchInfo {
            state: status.state(self),
            note,
            pools: here.pools.clone(),
            quarantine: here.quarantine.clone(),
            ..shown.clone()
        }
    }

    /// A note that says so, if the POI is at this daemon and the probe at another.
    pub(super) fn split(&self, status: &BenchStatus) -> Option<String> {
        split_note(
            &self.info_here(status),
            status
                .elsewhere
                .iter()
                .filter(|there| there.probe.is_some()),
        )
    }
}

fn split_note<'a>(
    shown: &BenchInfo,
    mut others: impl Iterator<Item = &'a BenchInfo>,
) -> Option<String> {
    let at = shown.poi.and(shown.daemon.as_ref())?;
    others.find_map(|other| match (other.daemon.as_ref()?, other.poi, other.probe) {
        (there, _, Some(_)) if shown.probe.is_none() => Some(format!(
            "its POI is at daemon {at} and its probe at daemon {there}; connect both to the same one"
        )),
        (there, Some(_), _) => Some(format!("a POI with this ID is also at daemon {there}")),
        _ => None,
    })
}

impl Lab {
    /// The name of the other daemon that has this POI, if one has.
    pub fn other_daemon_of(&self, id: &PoiId) -> Option<String> {
        self.bench(id)?.host()
    }

    /// The benches that have a device at this daemon.
    pub fn own_benches(&self) -> BTreeMap<PoiId, BenchInfo> {
        let benches = self.benches.lock();
        let infos = benches
            .values()
            .map(|bench| bench.info_here(&bench.status.borrow()));
        infos
            .filter(|info| info.poi.or(info.probe).is_some())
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
            let views = by_id.remove(id).unwrap_or_default();
            bench.status.send_if_modified(|status| {
                status.has_had_probe |= views.iter().any(|view| view.probe.is_some());
                std::mem::replace(&mut status.elsewhere, views) != status.elsewhere
            });
        }
    }
}
