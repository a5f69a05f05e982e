//! Whether a bench is fit to serve its pools.

use std::sync::atomic::Ordering;

use super::{Bench, status::ProbeUse};
use crate::model::{Quarantine, Reason, Timestamp};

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

    /// Counts a fault. If that makes `limit` in a row, quarantines the bench and returns why.
    pub(in crate::lab) fn count_fault(&self, fault: &Reason, limit: u32) -> Option<String> {
        let faults = self.faults.fetch_add(1, Ordering::Relaxed) + 1;
        if limit == 0 || faults < limit || !self.is_in_a_pool() || self.is_quarantined() {
            return None;
        }
        let reason = format!("fault {faults} in a row was {fault}");
        tracing::warn!(poi_id = self.id.as_str(), reason, "quarantined");
        self.set_quarantine(Some(Quarantine {
            since: Timestamp::now(),
            reason: reason.clone(),
        }));
        Some(reason)
    }
}
