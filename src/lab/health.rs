//! Whether a bench is fit to serve its pools.

use std::sync::atomic::Ordering;

use super::{Bench, Lab, bench::Seats};
use crate::model::{Quarantine, Reason, Timestamp};

impl Seats {
    fn is_in_service(&self, probe: Option<bool>) -> bool {
        self.poi.is_some()
            && self.quarantine.is_none()
            && (self.probe.is_some() || !probe.unwrap_or(self.has_had_probe))
    }
}

/// `probe` is whether one is needed; `None` leaves that to whether the bench has had one.
impl Bench {
    /// Its devices are connected, and it is not quarantined.
    pub fn is_in_service(&self, probe: Option<bool>) -> bool {
        self.seats.borrow().is_in_service(probe)
    }

    /// Resolves when it is in service and not recovering.
    pub async fn serves(&self, probe: Option<bool>) {
        self.until(|seats| seats.is_in_service(probe) && seats.recovering.is_none()).await;
    }

    pub async fn drops_out(&self, probe: Option<bool>) {
        self.until(|seats| !seats.is_in_service(probe)).await;
    }

    pub(super) async fn until(&self, holds: impl FnMut(&Seats) -> bool) {
        self.seats.subscribe().wait_for(holds).await.expect("the bench holds the sender");
    }

    pub fn is_quarantined(&self) -> bool {
        self.seats.borrow().quarantine.is_some()
    }

    /// Releasing a bench also forgives its faults.
    pub fn set_quarantine(&self, quarantine: Option<Quarantine>) {
        self.update(|seats| {
            let was = std::mem::replace(&mut seats.quarantine, quarantine);
            if was.is_some() && seats.quarantine.is_none() {
                self.forgive();
            }
            was != seats.quarantine
        });
    }

    /// The bench has made a payment without a fault.
    pub fn forgive(&self) {
        self.faults.store(0, Ordering::Relaxed);
    }
}

impl Lab {
    /// Counts a fault of the bench's own. If that quarantines it, gives the reason.
    pub fn blame(&self, bench: &Bench, fault: &Reason) -> Option<String> {
        let (faults, limit) =
            (bench.faults.fetch_add(1, Ordering::Relaxed) + 1, self.devices.quarantine_after);
        if limit == 0 || faults < limit || bench.pools.is_empty() || bench.is_quarantined() {
            return None;
        }
        let reason = format!("fault {faults} in a row was {fault}");
        tracing::warn!(poi_id = bench.id.as_str(), reason, "quarantined");
        bench.set_quarantine(Some(Quarantine { since: Timestamp::now(), reason: reason.clone() }));
        Some(reason)
    }
}
