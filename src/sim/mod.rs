//! A simulated POI and probe. They are ordinary clients, which learn everything over the network.

mod backend;
mod faults;
mod kernel;
mod poi;
mod probe;
mod report;

use std::time::Duration;

pub use backend::http_client;
pub use faults::{Fault, Faults};

use crate::{
    device::{self, Target},
    model::{PoiId, Role},
};
use poi::Poi;
use probe::Probe;

pub const DEFAULT_ID: &str = "019529cd-9418-7071-8703-04a0657f524a";

#[derive(Default)]
pub struct Behaviour {
    pub has_probe: bool,
    /// How long a payment takes.
    pub delay: Duration,
    pub faults: Faults,
}

/// Keeps a simulated bench connected until the future is dropped.
pub async fn bench(id: PoiId, target: Target, behaviour: Behaviour, http: reqwest::Client) {
    let probe = behaviour.has_probe.then(Probe::default);
    let poi = Poi::new(behaviour, probe.clone(), http);
    let (id, target) = (&id, &target);
    let Some(probe) = probe else {
        return device::stay_connected(poi, Role::Poi, id, target, None).await;
    };
    // The probe connects first, so that the bench already has its probe when the POI appears.
    let probe_is_known = tokio::sync::Notify::new();
    tokio::join!(
        device::stay_connected(probe, Role::Probe, id, target, Some(&probe_is_known)),
        async {
            probe_is_known.notified().await;
            device::stay_connected(poi, Role::Poi, id, target, None).await;
        }
    );
}
