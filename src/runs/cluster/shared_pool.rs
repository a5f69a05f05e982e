//! A run on a pool whose benches are at several daemons. Each tells the others what its benches can
//! do for the run, so that none ends the run for lack of benches while another has one.

use std::time::Duration;

use tokio::time::sleep;

use super::availability::PoolAvailability;
use crate::{
    model::RunId,
    store::{Availability, Store},
};

/// How long the other daemons have to report their benches before a run says that it waits for
/// some.
const REPORT_WAIT: Duration = Duration::from_secs(1);

pub async fn wait_for_other_daemons(store: &Store) {
    if store.is_shared() {
        sleep(REPORT_WAIT).await;
    }
}

pub async fn exchange_availability(
    availability: &PoolAvailability,
    store: &Store,
    run: RunId,
) -> ! {
    let publish = async {
        let mut published = Availability::NoneInService;
        loop {
            published = availability.changed_from(published).await;
            store
                .cluster
                .publish_availability(run, published)
                .await
                .ok();
        }
    };
    let read = async {
        let mut changes = store.runs.control_changes(run);
        loop {
            if let Ok(elsewhere) = store.cluster.availability_elsewhere(run).await {
                availability.set_elsewhere(elsewhere);
            }
            changes.changed().await;
        }
    };
    tokio::select! {
        never = publish => never,
        never = read => never,
    }
}

pub async fn leave(store: &Store, run: RunId) {
    if let Err(error) = store
        .cluster
        .publish_availability(run, Availability::NoneInService)
        .await
    {
        tracing::warn!(%error, "cannot tell the other daemons that this one has left the run");
    }
}
