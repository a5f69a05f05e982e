//! The false steps that count against a case, and going on after those that waivers cover.

use std::collections::BTreeMap;

use super::{
    CaseRun, FalseStep, ThreadState,
    shape::{has_alternative, payment_number},
};
use crate::model::{
    CheckField, Failure, NodeId, Reason, ReasonCode, RunEvent, TestWaivers, TrailEntry,
};

#[derive(Default)]
pub struct CaseFailures {
    pub by_node: BTreeMap<NodeId, Vec<Failure>>,
    /// The first step after which the case went on, and why it was false.
    pub first_waived: Option<(NodeId, Reason)>,
    /// The first false step that no waiver covers. A join may not have ended the case for it yet.
    pub first_unwaived: Option<(NodeId, Reason)>,
    /// The first payment that had a fault, or in which something that was set up did not happen.
    pub first_obstacle: Option<(NodeId, Reason)>,
    /// Whether a false step had a fault, or a check that could not be made.
    pub is_in_doubt: bool,
}

impl CaseRun<'_> {
    /// Notes a false step. Returns true if waivers cover it, so that the case goes on as if it had
    /// been true.
    pub(super) fn waive(&self, step: &FalseStep, entry: &TrailEntry, thread: &ThreadState) -> bool {
        if has_alternative(self.case, step.node) {
            return false;
        }
        let payment = payment_number(self.case, step.node);
        let mut of_step = Failure::among(&entry.checks, payment);
        if of_step.is_empty() {
            of_step.push(Failure {
                payment,
                field: CheckField::Script,
                actual: step.why.clone(),
            });
        }
        let has_fault = thread
            .latest
            .as_ref()
            .is_some_and(|latest| latest.judge.fault().is_some());
        let is_in_doubt = has_fault
            || entry
                .checks
                .iter()
                .any(|check| check.unchecked_reason().is_some());
        let is_waived = !is_in_doubt && self.waivers().covering(&of_step).is_some();

        let mut failures = self.failures.lock();
        failures.by_node.insert(step.node, of_step);
        failures.is_in_doubt |= is_in_doubt;
        let reason = ReasonCode::Expectation.because(format!("{}: {}", entry.origin, step.why));
        if !is_waived {
            failures.first_unwaived.get_or_insert((step.node, reason));
        } else if failures.first_waived.is_none() {
            self.journal.record(RunEvent::TestFailing {
                attempt: self.attempt,
                reason: reason.clone(),
            });
            failures.first_waived = Some((step.node, reason));
        }
        is_waived
    }

    /// Lets the case go on, since a later step may still fail, and FAIL says more than NON
    /// CONCLUSIVE.
    pub(super) fn keep_from_passing(&self, thread: &ThreadState, node: NodeId, reason: &Reason) {
        if !thread.lost.is_cancelled() {
            let mut failures = self.failures.lock();
            failures
                .first_obstacle
                .get_or_insert((node, reason.clone()));
            failures.is_in_doubt = true;
        }
    }

    pub(super) fn waivers(&self) -> TestWaivers<'_> {
        self.benches.context.options.waivers.for_test(self.planned)
    }
}
