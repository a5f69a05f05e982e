//! What a pool's benches hold out to a run, and when there has been nothing for too long.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use tokio::{sync::watch, time::sleep};

use crate::{
    lab::Bench,
    model::{Interval, PoiId, Reason, ReasonCode, RunEvent, RunId},
    store::{Prospect, Store},
    text::{excerpt, join},
};

/// How long the other daemons get to offer their benches before a run says that it waits.
const OTHERS_WAIT: Duration = Duration::from_secs(1);

#[derive(Default)]
struct Outlook {
    /// With the reason, for a bench that cannot log in.
    benches: BTreeMap<PoiId, (Prospect, Option<String>)>,
    elsewhere: Prospect,
}

impl Outlook {
    fn here(&self) -> Prospect {
        self.benches.values().map(|(prospect, _)| *prospect).max().unwrap_or_default()
    }

    fn best(&self) -> Prospect {
        self.here().max(self.elsewhere)
    }
}

#[derive(Default)]
pub struct Prospects {
    outlook: watch::Sender<Outlook>,
    /// Sent when a bench is no longer at hand, and so leaves to the others what they had left to it.
    pub departures: watch::Sender<()>,
}

impl Prospects {
    pub fn set(&self, bench: &Bench, prospect: Prospect, why: Option<String>) {
        self.outlook.send_if_modified(|outlook| {
            let was = outlook.benches.insert(bench.id.clone(), (prospect, why)).map(|(was, _)| was);
            if was == Some(Prospect::AtHand) && prospect != Prospect::AtHand {
                self.departures.send_replace(());
            }
            was != Some(prospect)
        });
    }

    /// Whether no other bench of this daemon is at hand.
    pub fn is_alone(&self, bench: &Bench) -> bool {
        !self
            .outlook
            .borrow()
            .benches
            .iter()
            .any(|(id, (prospect, _))| *id != bench.id && *prospect == Prospect::AtHand)
    }

    async fn until(&self, holds: impl FnMut(&Outlook) -> bool) {
        self.outlook.subscribe().wait_for(holds).await.map(drop).expect("the run holds the sender");
    }

    /// Tells the other daemons what this one can do for the run, and learns what they can. Never returns.
    pub async fn share(&self, store: &Store, run: RunId) {
        let tell = async {
            let mut told = Prospect::NoneInService;
            loop {
                self.until(|outlook| outlook.here() != told).await;
                told = self.outlook.borrow().here();
                store.attend(run, told).await.ok();
            }
        };
        let learn = async {
            let mut stirrings = store.stirrings(run);
            loop {
                if let Ok(elsewhere) = store.prospect_elsewhere(run).await {
                    self.outlook.send_modify(|outlook| outlook.elsewhere = elsewhere);
                }
                stirrings.rung().await;
            }
        };
        tokio::join!(tell, learn);
    }

    /// Says what the run waits for, and resolves when no bench has been in service for `limit`.
    pub async fn run_out(
        &self,
        pool: &str,
        benches: &[Arc<Bench>],
        limit: Interval,
        store: &Store,
        run: RunId,
    ) -> Reason {
        let journal = store.journal(run);
        let say = async |message| {
            journal.record(RunEvent::RunWaiting { message });
            journal.flush().await;
        };
        self.until(|outlook| outlook.benches.len() == benches.len()).await;
        if store.is_shared() {
            sleep(OTHERS_WAIT).await;
        }
        loop {
            self.until(|outlook| outlook.best() != Prospect::AtHand).await;
            if self.outlook.borrow().best() == Prospect::Later {
                say(format!("the benches of pool {pool} serve other runs first")).await;
                self.until(|outlook| outlook.best() != Prospect::Later).await;
            } else {
                say(self.hindrances(pool, benches)).await;
                tokio::select! {
                    () = self.until(|outlook| outlook.best() != Prospect::NoneInService) => {}
                    // While the store is away, another daemon cannot say that it has a bench.
                    () = store.untroubled_for(limit.0) => {
                        return ReasonCode::BenchUnavailable.because(format!("after {limit}, {}", self.hindrances(pool, benches)));
                    }
                }
            }
        }
    }

    fn hindrances(&self, pool: &str, benches: &[Arc<Bench>]) -> String {
        let outlook = self.outlook.borrow();
        let each = benches.iter().map(|bench| match (outlook.benches.get(&bench.id), bench.host()) {
            (Some((_, Some(why))), _) => format!("{}: {why}", bench.id),
            (_, Some(daemon)) => format!("{} is {} at daemon {daemon}", bench.id, bench.state()),
            _ if bench.hindrance(false).is_none() && !bench.is_quarantined() => {
                format!("{} lacks its probe, which --no-probe does without", bench.id)
            }
            _ => format!("{} is {}", bench.id, bench.state()),
        });
        format!("pool {pool} has no bench in service: {}", excerpt(&join(each, "; "), 400))
    }
}
