//! A simulated POI and probe. They are ordinary clients, which learn everything over the network.

mod faults;
mod kernel;
mod poi;
mod probe;
mod report;
mod switcloud;

pub use faults::{Fault, FaultSchedule};
pub use poi::Behaviour;

use crate::{
    device::{self, Target},
    model::{PoiId, Role},
};
use poi::SimulatedPoi;
use probe::SimulatedProbe;

pub const DEFAULT_ID: &str = "019529cd-9418-7071-8703-04a0657f524a";

/// Keeps a simulated bench connected until the future is dropped.
pub async fn bench(id: PoiId, target: Target, behaviour: Behaviour, http: reqwest::Client) {
    let probe = behaviour.has_probe.then(SimulatedProbe::default);
    let poi = SimulatedPoi::new(behaviour, probe.clone(), http);
    let run_poi = device::stay_connected(poi, Role::Poi, &id, &target, None);
    let Some(probe) = probe else {
        return run_poi.await;
    };
    // The probe connects first, so that the bench already has its probe when the POI appears.
    let probe_is_known = tokio::sync::Notify::new();
    let run_probe = device::stay_connected(probe, Role::Probe, &id, &target, Some(&probe_is_known));
    let then_run_poi = async {
        probe_is_known.notified().await;
        run_poi.await;
    };
    tokio::join!(run_probe, then_run_poi);
}
