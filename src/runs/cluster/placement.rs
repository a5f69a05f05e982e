//! Which daemon carries a run out.
//!
//! A run on a POI moves to the daemon that has the POI, and a run on a pool is shared by all. Two
//! kinds stay where they were submitted: one with its own credentials, which no other daemon knows,
//! and one that may use several benches.

use std::future::pending;

use crate::{
    lab::{Lab, Lease},
    model::{Definition, Place, Plan, PlannedTest, PoiId, Reason, ReasonCode, RunId, RunOptions},
    runs::closing,
    store::{Ownership, Store},
};

/// Refuses a run that must stay at this daemon, but needs a bench of another.
pub fn ownership(plan: &Plan, lab: &Lab, store: &Store) -> Result<Ownership, String> {
    let poi = match &plan.place {
        Place::Pool(_) if store.is_shared() && !plan.options.own_credentials => {
            return Ok(Ownership::Shared);
        }
        Place::Pool(_) => return Ok(Ownership::OneDaemon),
        Place::Poi(poi) => poi,
    };
    let must_stay = |test: &&PlannedTest| {
        plan.options.own_credentials || matches!(test.definition, Definition::Case(_))
    };
    let mut benches = plan
        .tests
        .iter()
        .filter(must_stay)
        .flat_map(|test| test.benches(poi));
    match benches.find_map(|id| Some((lab.other_daemon_of(&id)?, id))) {
        Some((daemon, id)) => Err(format!(
            "bench {id} is at daemon {daemon}; a script, or a run with its own credentials, \
             must be submitted to the daemon that has all its benches"
        )),
        None => Ok(Ownership::OneDaemon),
    }
}

pub fn check_within_reach_of_session(lab: &Lab, poi: &PoiId) -> Result<(), Reason> {
    let Some(daemon) = lab.other_daemon_of(poi) else {
        return Ok(());
    };
    let why = format!("bench {poi} is at daemon {daemon}; a wiki session must connect to that one");
    Err(ReasonCode::BenchUnavailable.because(why))
}

/// Resolves if the run can move, and its POI is at another daemon.
pub async fn bench_appears_elsewhere(poi: &PoiId, lease: &Lease, options: &RunOptions) {
    match lease.benches() {
        [bench] if bench.id == *poi && !options.own_credentials => bench.appears_elsewhere().await,
        _ => pending().await,
    }
}

/// Leaves a run that has not started to the daemon that has its bench.
pub async fn hand_over(store: &Store, run: RunId) {
    tracing::info!("left to the daemon that has its bench");
    if let Err(error) = store.cluster.release(run).await {
        // Otherwise the run would stay this daemon's, with no task to carry it out.
        let why = format!("the run could not be passed to the daemon that has its bench: {error}");
        closing::end_early(store, run, &ReasonCode::Exception.because(why)).await;
    }
}
