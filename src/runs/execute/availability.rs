//! Whether any bench of a pool can serve a run, and when none has for too long.

use std::{collections::BTreeMap, sync::Arc};

use tokio::sync::watch;

use crate::{
    lab::{Bench, ProbeUse},
    model::{Interval, PoiId, Reason, ReasonCode, RunEvent, RunId},
    store::{Availability, Store},
    text::{excerpt, join},
};

#[derive(Default)]
struct AvailabilityState {
    /// Each bench's availability, with the reason if its POI cannot log in.
    benches: BTreeMap<PoiId, (Availability, Option<String>)>,
    elsewhere: Availability,
}

impl AvailabilityState {
    fn here(&self) -> Availability {
        self.benches.values().map(|(availability, _)| *availability).max().unwrap_or_default()
    }

    fn best(&self) -> Availability {
        self.here().max(self.elsewhere)
    }
}

#[derive(Default)]
pub struct PoolAvailability {
    state: watch::Sender<AvailabilityState>,
    /// Fires when a bench stops being ready. The others may then take the retries that they had left to it.
    pub departures: watch::Sender<()>,
}

impl PoolAvailability {
    pub fn set(&self, bench: &Bench, availability: Availability, why: Option<String>) {
        self.state.send_if_modified(|state| {
            let was = state.benches.insert(bench.id.clone(), (availability, why)).map(|(was, _)| was);
            if was == Some(Availability::Ready) && availability != Availability::Ready {
                self.departures.send_replace(());
            }
            was != Some(availability)
        });
    }

    /// Whether no other bench of this daemon is ready.
    pub fn is_alone(&self, bench: &Bench) -> bool {
        !self
            .state
            .borrow()
            .benches
            .iter()
            .any(|(id, (availability, _))| *id != bench.id && *availability == Availability::Ready)
    }

    async fn until(&self, holds: impl FnMut(&AvailabilityState) -> bool) {
        self.state.subscribe().wait_for(holds).await.map(drop).expect("the run holds the sender");
    }

    /// Resolves when this daemon's benches offer something other than `known`, and returns that.
    pub async fn changed_from(&self, known: Availability) -> Availability {
        self.until(|state| state.here() != known).await;
        self.state.borrow().here()
    }

    pub fn set_elsewhere(&self, elsewhere: Availability) {
        self.state.send_modify(|state| state.elsewhere = elsewhere);
    }

    /// Resolves when this many benches have reported.
    pub async fn wait_until_known(&self, benches: usize) {
        self.until(|state| state.benches.len() == benches).await;
    }

    /// Says what the run waits for, and resolves when no bench has been in service for `limit`.
    pub async fn wait_until_none_serves(
        &self,
        pool: &str,
        benches: &[Arc<Bench>],
        limit: Interval,
        store: &Store,
        run: RunId,
    ) -> Reason {
        let journal = store.journal(run);
        let record_waiting = async |message| {
            journal.record(RunEvent::RunWaiting { message });
            journal.flush().await;
        };
        loop {
            self.until(|state| state.best() != Availability::Ready).await;
            if self.state.borrow().best() == Availability::Later {
                record_waiting(format!("the benches of pool {pool} serve other runs first")).await;
                self.until(|state| state.best() != Availability::Later).await;
            } else {
                record_waiting(self.why_none_serves(pool, benches)).await;
                tokio::select! {
                    () = self.until(|state| state.best() != Availability::NoneInService) => {}
                    // While the store is down, another daemon cannot report that it has a bench.
                    () = store.healthy_for(limit.0) => {
                        return ReasonCode::BenchUnavailable.because(format!("after {limit}, {}", self.why_none_serves(pool, benches)));
                    }
                }
            }
        }
    }

    fn why_none_serves(&self, pool: &str, benches: &[Arc<Bench>]) -> String {
        let state = self.state.borrow();
        let each = benches.iter().map(|bench| match (state.benches.get(&bench.id), bench.host()) {
            (Some((_, Some(why))), _) => format!("{}: {why}", bench.id),
            (_, Some(daemon)) => format!("{} is {} at daemon {daemon}", bench.id, bench.state()),
            _ if bench.why_not_ready(ProbeUse::Never).is_none() && !bench.is_quarantined() => {
                format!("{} lacks its probe, which --no-probe does without", bench.id)
            }
            _ => format!("{} is {}", bench.id, bench.state()),
        });
        format!("pool {pool} has no bench in service: {}", excerpt(&join(each, "; "), 400))
    }
}
