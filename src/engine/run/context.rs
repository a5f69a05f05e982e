//! What all the benches of one run have in common.

use std::sync::Arc;

use serde::Deserialize;

use super::{gate::StepGate, halt::Halt, terminal_config::TerminalConfigs};
use crate::{
    emv::{Tag, apdu::LogMarks},
    lab::{Bench, Lab, ProbeUse},
    model::{Reason, RunEvent, RunOptions},
    store::RunJournal,
    switcloud::{BackendSession, Switcloud},
};

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PaymentSettings {
    /// The tag under which a test's `randoms` go into the transaction data.
    pub randoms_tag: Option<Tag>,
    /// A vendor's own marks in a log of exchanges.
    pub log_marks: Option<LogMarks>,
}

/// What every run of the daemon pays with.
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

pub struct RunContext {
    pub engine: Engine,
    pub options: RunOptions,
    pub backend: BackendSession,
    pub halt: Halt,
    /// Present if each payment waits for a person.
    pub gate: Option<StepGate>,
    /// On a pool, a bench that drops out is not waited for, since another can take the test.
    pub is_pooled: bool,
    pub terminal_configs: TerminalConfigs,
}

impl RunContext {
    pub fn new(engine: Engine, options: RunOptions, backend: BackendSession, halt: Halt) -> Self {
        Self {
            engine,
            options,
            backend,
            halt,
            gate: None,
            is_pooled: false,
            terminal_configs: TerminalConfigs::default(),
        }
    }

    /// Whether this run sends its cards to the bench's probe.
    pub fn probe_use(&self, bench: &Bench) -> ProbeUse {
        match self.options.probe {
            None if self.options.had_probe.contains(&bench.id) => ProbeUse::Always,
            asked => asked.into(),
        }
    }
}
