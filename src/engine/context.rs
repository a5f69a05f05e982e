//! What all the benches of one run have in common.

use super::{Engine, Halt, StepGate, terminal_config::TerminalConfigs};
use crate::{
    lab::{Bench, ProbeUse},
    model::RunOptions,
    switcloud::BackendSession,
};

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
        self.options
            .probe
            .or(self.options.had_probe.contains(&bench.id).then_some(true))
            .into()
    }
}
