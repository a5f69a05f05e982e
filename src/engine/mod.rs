//! Makes payments and tests on a bench that is already held, and records what happens.

mod crew;
mod flight;
mod gate;
mod halt;
mod order;
mod play;
mod station;
mod stopwatch;
mod terms;
mod test;

use std::sync::Arc;

use serde::Deserialize;

pub use crew::Crew;
pub use gate::Gate;
pub use halt::Halt;
pub use order::transaction_data;
pub use station::{Paid, Station};
pub use terms::Terms;
pub use test::Tested;

use crate::{
    emv::Tag,
    lab::{Bench, Lab},
    model::{Reason, RunEvent},
    store::RunJournal,
    switcloud::Switcloud,
};

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PaymentSettings {
    /// The tag under which a test's `randoms` go into the transaction data.
    pub randoms_tag: Option<Tag>,
}

#[derive(Clone)]
pub struct Engine {
    pub lab: Arc<Lab>,
    pub switcloud: Arc<Switcloud>,
    pub payments: PaymentSettings,
}

impl Engine {
    /// Counts a fault against a bench, which may quarantine it.
    pub fn blame(&self, bench: &Bench, fault: &Reason, journal: &RunJournal) {
        if let Some(message) = self.lab.blame(bench, fault) {
            journal.record(RunEvent::BenchQuarantined { poi_id: bench.id.clone(), message });
        }
    }
}
