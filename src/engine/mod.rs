//! Makes payments and tests on a bench that is already held, and records what happens.

mod benches;
mod case;
mod context;
mod exchange;
mod gate;
mod halt;
mod request;
mod session;
mod stopwatch;
mod test;

use std::sync::Arc;

use serde::Deserialize;

pub use benches::BenchSessions;
pub use context::RunContext;
pub use gate::StepGate;
pub use halt::Halt;
pub use request::transaction_data;
pub use session::{BenchSession, PaymentOutcome};
pub use test::TestOutcome;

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
    pub fn count_fault(&self, bench: &Bench, fault: &Reason, journal: &RunJournal) {
        if let Some(message) = self.lab.count_fault(bench, fault) {
            journal.record(RunEvent::BenchQuarantined { poi_id: bench.id.clone(), message });
        }
    }
}
