//! Exclusive use of a bench's devices, for one request or one payment.

use std::{future::pending, sync::Arc};

use futures_util::future::BoxFuture;
use tokio::sync::OwnedMutexGuard;

use super::{Bench, recovery, status::ProbeUse};
use crate::{
    lab::device::{Device, Pending},
    protocol::Request,
};

/// The right to send requests to a bench's devices. Dropping it after a request sends the bench
/// into recovery, unless [`BenchGuard::finish`] is called. So even after a panic, the next payment
/// waits until the bench is ready.
pub struct BenchGuard {
    bench: Arc<Bench>,
    pub poi: Device,
    /// The probe, if the payment uses it.
    pub probe: Option<Device>,
    /// Resolves when the request can no longer be running on the POI.
    unsettled: Option<BoxFuture<'static, ()>>,
    _exclusive: OwnedMutexGuard<()>,
}

impl Bench {
    /// Waits until the POI, and if need be the probe, are connected and ready.
    pub async fn lock(self: &Arc<Self>, probe: ProbeUse) -> BenchGuard {
        let mut changes = self.status.subscribe();
        loop {
            let exclusive = self.exclusive.clone().lock_owned().await;
            {
                let status = changes.borrow_and_update();
                if let Some(poi) = &status.poi
                    && status.recovering.is_none()
                    && !status.lacks_probe_for(probe)
                {
                    return BenchGuard {
                        bench: self.clone(),
                        poi: poi.clone(),
                        probe: status.probe.clone().filter(|_| status.needs_probe(probe)),
                        unsettled: None,
                        _exclusive: exclusive,
                    };
                }
            }
            drop(exclusive);
            changes.changed().await.expect("the bench holds the sender");
        }
    }
}

impl BenchGuard {
    pub fn ask_poi(&mut self, request: Request) -> Pending {
        self.unsettled = Some(Box::pin(pending()));
        self.poi.ask(request)
    }

    pub fn ask_probe(&mut self, request: Request) -> Option<Pending> {
        let pending = self.probe.as_ref()?.ask(request);
        self.unsettled.get_or_insert_with(|| Box::pin(async {}));
        Some(pending)
    }

    /// Leaves the bench ready, since every request was answered as it should be.
    pub fn finish(mut self) {
        self.unsettled = None;
    }

    /// Sends the bench into recovery. `poi_is_done` resolves if the POI is seen to have finished
    /// the request.
    pub fn abandon(mut self, poi_is_done: impl Future<Output = ()> + Send + 'static) {
        self.unsettled = Some(Box::pin(poi_is_done));
    }
}

impl Drop for BenchGuard {
    fn drop(&mut self) {
        if let Some(poi_is_done) = self.unsettled.take() {
            recovery::start(
                self.bench.clone(),
                self.poi.clone(),
                self.probe.take(),
                poi_is_done,
            );
        }
    }
}
