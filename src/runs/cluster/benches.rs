//! Publishing this daemon's benches to the others, and reading theirs and the quarantines.

use std::{collections::BTreeMap, time::Duration};

use tokio::time::sleep;

use crate::{
    lab::Lab,
    model::PoiId,
    store::{QuarantineRecord, Store, StoreError},
};

/// Changes that come faster than this are sent together.
const PACE: Duration = Duration::from_millis(100);

/// Never returns.
pub async fn exchange(
    store: &Store,
    lab: &Lab,
    mut quarantines: BTreeMap<PoiId, QuarantineRecord>,
) {
    let publish_changes = async {
        loop {
            store.in_epoch(publish(store, lab)).await;
            sleep(PACE).await;
        }
    };
    let listen = async {
        let mut changes = store.cluster.bench_changes();
        loop {
            if let Err(error) = read_changes(store, lab, &mut quarantines).await {
                tracing::debug!(%error, "cannot read the other daemons' benches");
            }
            tokio::join!(sleep(PACE), changes.changed());
        }
    };
    tokio::join!(publish_changes, listen);
}

/// Runs until the epoch ends.
async fn publish(store: &Store, lab: &Lab) -> Result<(), StoreError> {
    let mut published = BTreeMap::new();
    loop {
        let benches = lab.own_benches();
        let changed: Vec<_> = benches
            .values()
            .filter(|bench| published.get(&bench.poi_id) != Some(*bench))
            .collect();
        let gone: Vec<_> = published
            .keys()
            .filter(|id| !benches.contains_key(*id))
            .collect();
        store.cluster.publish_benches(&changed, &gone).await?;
        published = benches;
        tokio::join!(sleep(PACE), lab.changed());
    }
}

/// `quarantines` are the records as they were last read.
pub async fn read_changes(
    store: &Store,
    lab: &Lab,
    quarantines: &mut BTreeMap<PoiId, QuarantineRecord>,
) -> Result<(), StoreError> {
    if store.is_shared() {
        lab.learn(store.cluster.benches_elsewhere().await?);
    }
    // Only changed records are applied, since a quarantine takes effect here before it is on
    // record.
    let now = store.quarantines.all().await?;
    for (id, record) in now
        .iter()
        .filter(|(id, record)| quarantines.get(id) != Some(record))
    {
        let bench = if record.reason.is_some() {
            Some(lab.known_bench(id))
        } else {
            lab.bench(id)
        };
        if let Some(bench) = bench {
            bench.set_quarantine(record.quarantine());
        }
    }
    *quarantines = now;
    Ok(())
}
