//! What a run brings to each of its benches.

use std::sync::Arc;

use super::{Halt, StepGate};
use crate::{lab::Bench, model::RunOptions, switcloud::BackendSession};

#[derive(Clone)]
pub struct RunContext {
    pub options: Arc<RunOptions>,
    pub backend: BackendSession,
    pub halt: Halt,
    pub gate: Option<Arc<StepGate>>,
    /// Another bench can take a test that this one has not begun, so it is not waited for.
    pub is_pooled: bool,
}

impl RunContext {
    pub fn new(options: RunOptions, backend: BackendSession, halt: Halt) -> Self {
        Self { options: Arc::new(options), backend, halt, gate: None, is_pooled: false }
    }

    /// Whether a bench needs its probe. `None` leaves that to whether it has had one.
    pub fn probe_at(&self, bench: &Bench) -> Option<bool> {
        self.options.probe.or(self.options.had_probe.contains(&bench.id).then_some(true))
    }
}
