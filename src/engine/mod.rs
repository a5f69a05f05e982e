//! Makes one attempt at a test, on benches that the run already holds, and records what happens.

mod attempt;
mod case;
mod context;
mod exchange;
#[cfg(test)]
pub mod fake;
mod gate;
mod halt;
mod outcome;
mod payment;
mod probe;
mod request;
mod session;
mod software_card;
mod stopwatch;
mod terminal_config;

use std::sync::Arc;

use serde::Deserialize;

pub use attempt::run_attempt;
pub use context::RunContext;
pub use gate::StepGate;
pub use halt::Halt;
pub use outcome::{Finality, PaymentOutcome, TestOutcome};
pub use request::transaction_data;
pub use session::{BenchSession, BenchSessions};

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
            journal.record(RunEvent::BenchQuarantined {
                poi_id: bench.id.clone(),
                message,
            });
        }
    }
}
