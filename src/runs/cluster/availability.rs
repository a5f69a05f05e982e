//! Whether any bench of a pool can serve a run, and when none has for too long.

use std::collections::BTreeMap;

use tokio::sync::watch;

use crate::{
    lab::{Bench, Lab, ProbeUse},
    model::{PoiId, Reason, ReasonCode, RunEvent, RunId},
    store::{Availability, Store},
    text::{excerpt, join},
};

/// A message has no room for more.
const BENCHES_NAMED: usize = 40;

#[derive(Default)]
struct AvailabilityState {
    /// Each bench's availability, with the reason if its POI cannot log in.
    benches: BTreeMap<PoiId, (Availability, Option<String>)>,
    /// How many of them have each availability.
    counts: BTreeMap<Availability, usize>,
    /// How many have yet to report, once the run has been admitted to the pool's benches.
    unreported: Option<usize>,
    /// What the pool offers until they all have.
    while_queued: Option<Availability>,
    elsewhere: Availability,
}

impl AvailabilityState {
    fn here(&self) -> Availability {
        let best = self
            .counts
            .iter()
            .rfind(|(_, count)| **count > 0)
            .map(|(availability, _)| *availability);
        best.max(self.while_queued).unwrap_or_default()
    }

    fn best(&self) -> Availability {
        self.here().max(self.elsewhere)
    }
}

#[derive(Default)]
pub struct PoolAvailability {
    state: watch::Sender<AvailabilityState>,
    /// Fires when a bench stops being ready. The others may then take the retries that they had
    /// left to it.
    pub departures: watch::Sender<()>,
}

impl PoolAvailability {
    pub fn set(&self, bench: &Bench, availability: Availability, why: Option<String>) {
        self.state.send_if_modified(|state| {
            let was = state
                .benches
                .insert(bench.id.clone(), (availability, why))
                .map(|(was, _)| was);
            *state.counts.entry(availability).or_default() += 1;
            match was {
                Some(was) => *state.counts.entry(was).or_default() -= 1,
                None => state.unreported = state.unreported.map(|count| count - 1),
            }
            if state.unreported == Some(0) {
                state.while_queued = None;
            }
            if was == Some(Availability::Ready) && availability != Availability::Ready {
                self.departures.send_replace(());
            }
            was != Some(availability)
        });
    }

    pub fn set_while_queued(&self, availability: Availability) {
        self.state.send_if_modified(|state| {
            state.while_queued.replace(availability) != Some(availability)
        });
    }

    /// From now on, this many benches report for themselves.
    pub fn expect(&self, benches: usize) {
        self.state
            .send_modify(|state| state.unreported = Some(benches));
    }

    /// Whether no more than one bench of this daemon is ready.
    pub fn has_one_bench(&self) -> bool {
        self.state
            .borrow()
            .counts
            .get(&Availability::Ready)
            .is_none_or(|count| *count < 2)
    }

    async fn until(&self, holds: impl FnMut(&AvailabilityState) -> bool) {
        let mut changes = self.state.subscribe();
        drop(
            changes
                .wait_for(holds)
                .await
                .expect("the run holds the sender"),
        );
    }

    /// Resolves when this daemon's benches offer something other than `known`, and returns that.
    pub async fn changed_from(&self, known: Availability) -> Availability {
        self.until(|state| state.here() != known).await;
        self.state.borrow().here()
    }

    pub fn set_elsewhere(&self, elsewhere: Availability) {
        self.state.send_modify(|state| state.elsewhere = elsewhere);
    }

    pub async fn wait_until_known(&self) {
        self.until(|state| state.while_queued.is_some() || state.unreported == Some(0))
            .await;
    }

    /// Says what the run waits for, and resolves when no bench has been in service for `limit`.
    pub async fn wait_until_none_serves(
        &self,
        pool: &str,
        lab: &Lab,
        store: &Store,
        run: RunId,
    ) -> Reason {
        let limit = lab.timeouts.bench;
        let journal = store.journal(run);
        let record_waiting = async |message| {
            journal.record(RunEvent::RunWaiting { message });
            journal.flush().await;
        };
        loop {
            self.until(|state| state.best() != Availability::Ready)
                .await;
            if self.state.borrow().best() == Availability::Later {
                record_waiting(format!("the benches of pool {pool} serve other runs first")).await;
                self.until(|state| state.best() != Availability::Later)
                    .await;
            } else {
                record_waiting(self.why_none_serves(pool, lab)).await;
                tokio::select! {
                    () = self.until(|state| state.best() != Availability::NoneInService) => {}
                    // While the store is down, another daemon cannot report that it has a bench.
                    () = store.healthy_for(limit.0) => {
                        let why = format!("after {limit}, {}", self.why_none_serves(pool, lab));
                        return ReasonCode::BenchUnavailable.because(why);
                    }
                }
            }
        }
    }

    fn why_none_serves(&self, pool: &str, lab: &Lab) -> String {
        if !lab.pools.contains_key(pool) {
            return format!("this daemon's settings have no pool {pool}");
        }
        let benches = lab.members(pool);
        let state = self.state.borrow();
        let each = benches.iter().take(BENCHES_NAMED).map(|bench| {
            match (state.benches.get(&bench.id), bench.host()) {
                (Some((_, Some(why))), _) => format!("{}: {why}", bench.id),
                (_, Some(daemon)) => {
                    format!("{} is {} at daemon {daemon}", bench.id, bench.state())
                }
                _ if bench.why_not_ready(ProbeUse::Never).is_none() && !bench.is_quarantined() => {
                    format!(
                        "{} lacks its probe, which --no-probe does without",
                        bench.id
                    )
                }
                _ => format!("{} is {}", bench.id, bench.state()),
            }
        });
        format!(
            "pool {pool} has no bench in service: {}",
            excerpt(&join(each, "; "), 400)
        )
    }
}
