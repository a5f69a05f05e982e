//! Whether a bench is fit to serve its pools.

use std::sync::atomic::Ordering;

use super::{BenchStatus, ProbeUse};
use crate::{
    lab::{Bench, Lab},
    model::{Quarantine, Reason, Timestamp},
};

impl BenchStatus {
    pub(super) fn is_in_service(&self, probe: ProbeUse) -> bool {
        self.poi.is_some()
            && self.quarantine.is_none()
            && (self.probe.is_some() || !self.needs_probe(probe))
    }
}

impl Bench {
    /// Whether the bench's devices are connected, and it is not quarantined.
    pub fn is_in_service(&self, probe: ProbeUse) -> bool {
        self.status.borrow().is_in_service(probe)
    }

    /// Resolves when it is in service and not recovering.
    pub async fn serves(&self, probe: ProbeUse) {
        self.until(|status| status.is_in_service(probe) && status.recovering.is_none())
            .await;
    }

    pub async fn drops_out(&self, probe: ProbeUse) {
        self.until(|status| !status.is_in_service(probe)).await;
    }

    pub(super) async fn until(&self, holds: impl FnMut(&BenchStatus) -> bool) {
        self.status
            .subscribe()
            .wait_for(holds)
            .await
            .expect("the bench holds the sender");
    }

    pub fn is_quarantined(&self) -> bool {
        self.status.borrow().quarantine.is_some()
    }

    /// Releasing a bench also resets its count of faults.
    pub fn set_quarantine(&self, quarantine: Option<Quarantine>) {
        self.update(|status| {
            let was = std::mem::replace(&mut status.quarantine, quarantine);
            if was.is_some() && status.quarantine.is_none() {
                self.reset_faults();
            }
            was != status.quarantine
        });
    }

    /// Call this when the bench has made a payment without a fault.
    pub fn reset_faults(&self) {
        self.faults.store(0, Ordering::Relaxed);
    }
}

impl Lab {
    /// Counts a fault that the bench is to blame for. If that quarantines the bench, returns the
    /// reason.
    pub fn count_fault(&self, bench: &Bench, fault: &Reason) -> Option<String> {
        let (faults, limit) = (
            bench.faults.fetch_add(1, Ordering::Relaxed) + 1,
            self.devices.quarantine_after,
        );
        if limit == 0 || faults < limit || bench.pools.is_empty() || bench.is_quarantined() {
            return None;
        }
        let reason = format!("fault {faults} in a row was {fault}");
        tracing::warn!(poi_id = bench.id.as_str(), reason, "quarantined");
        bench.set_quarantine(Some(Quarantine {
            since: Timestamp::now(),
            reason: reason.clone(),
        }));
        Some(reason)
    }
}
