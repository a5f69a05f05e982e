//! The false steps that count against a case, and going on after those that waivers cover.

use std::collections::BTreeMap;

use super::{CaseEnding, CaseRun, FalseStep, ThreadState};
use crate::{
    engine::{TestOutcome, attempt::SKIPS_CHECKS},
    judge::TestVerdict,
    model::{
        Case, Failure, Failures, NodeAction, NodeId, NodeResult, Reason, ReasonCode, RunEvent,
        TestWaivers, TrailEntry, Verdict,
    },
};

#[derive(Default)]
pub struct CaseFailures {
    by_node: BTreeMap<NodeId, Vec<Failure>>,
    /// The first step after which the case went on, and why it was false.
    first_waived: Option<(NodeId, Reason)>,
    /// The first false step that no waiver covers. A join may not have ended the case for it yet.
    first_unwaived: Option<(NodeId, Reason)>,
    /// The first payment that had a fault, or in which something that was set up did not happen.
    first_obstacle: Option<(NodeId, Reason)>,
    /// Whether a false step had a fault, or a check that could not be made.
    is_in_doubt: bool,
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
                field: Failure::SCRIPT.to_owned(),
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

    /// Returns how the script ended, corrected by what it has met on its way there.
    fn final_ending(&self) -> CaseEnding {
        let ending = self
            .ending
            .lock()
            .take()
            .expect("the main thread ends the case");
        let mut noted = self.failures.lock();
        match ending {
            CaseEnding::Verdict(_, Verdict::Pass | Verdict::Fail, _)
                if self.benches.context.options.skips_checks =>
            {
                CaseEnding::Verdict(
                    0,
                    Verdict::NonConclusive,
                    Some(ReasonCode::NotChecked.because(SKIPS_CHECKS)),
                )
            }
            CaseEnding::Verdict(_, Verdict::Pass, _) => match noted.first_obstacle.take() {
                Some((node, reason)) => self.ending(node, Verdict::NonConclusive, reason),
                None => ending,
            },
            CaseEnding::Verdict(_, Verdict::Fail, _) => ending,
            CaseEnding::Verdict(..) | CaseEnding::RunEnded(_) => {
                match noted.first_unwaived.take() {
                    Some((node, reason)) => {
                        noted.is_in_doubt = true;
                        CaseEnding::Verdict(node, Verdict::Fail, Some(reason))
                    }
                    None => ending,
                }
            }
        }
    }

    fn waivers(&self) -> TestWaivers<'_> {
        self.benches.context.options.waivers.for_test(self.planned)
    }

    /// Call this when the case and all its threads have ended.
    pub(super) fn conclude(&self) -> Conclusion {
        let ending = self.final_ending();
        let first_waived = self.failures.lock().first_waived.take();
        let Some((waived_node, failure)) = first_waived else {
            return match ending {
                CaseEnding::Verdict(node, Verdict::Fail, Some(reason)) => {
                    self.ended_by_failure(node, reason)
                }
                CaseEnding::Verdict(node, verdict, reason) => Conclusion {
                    decided_by: Some(node),
                    outcome: Ok(TestOutcome::of(verdict, reason)),
                    failures: None,
                },
                CaseEnding::RunEnded(reason) => Conclusion {
                    decided_by: None,
                    outcome: Err(reason),
                    failures: None,
                },
            };
        };
        match ending {
            CaseEnding::Verdict(node, Verdict::Fail, Some(reason)) => {
                self.ended_by_failure(node, reason)
            }
            CaseEnding::Verdict(_, _, None) => self.failed(waived_node, failure, true),
            CaseEnding::Verdict(_, _, Some(obstacle)) | CaseEnding::RunEnded(obstacle) => {
                let reason = TestVerdict::unfinished(&failure, &obstacle)
                    .reason
                    .expect("a FAIL has a reason");
                self.failed(waived_node, reason, false)
            }
        }
    }

    /// The case was ended by a false step that no waiver covers, by an orjoin with no true member,
    /// or by a `Fail`.
    fn ended_by_failure(&self, node: NodeId, reason: Reason) -> Conclusion {
        // The message begins with the node's line, which changes whenever the script is edited
        // above it.
        let origin = format!("{}: ", self.case.nodes[node].origin);
        let failure = Failure {
            payment: payment_number(self.case, node),
            field: Failure::SCRIPT.to_owned(),
            actual: reason
                .message
                .strip_prefix(&origin)
                .unwrap_or(&reason.message)
                .to_owned(),
        };
        self.failures
            .lock()
            .by_node
            .entry(node)
            .or_insert(vec![failure]);
        let has_left_nothing_out = self.has_left_nothing_out_after(node);
        self.failed(node, reason, has_left_nothing_out)
    }

    /// Whether every step that was begun came to its end, and so did every step that is written
    /// after this node.
    fn has_left_nothing_out_after(&self, last: NodeId) -> bool {
        let path = self.path.lock();
        for (id, node) in self.case.nodes.iter().enumerate() {
            let is_done = match path.get(&id) {
                Some(entry) => matches!(entry.result, NodeResult::True | NodeResult::False),
                None => id < last,
            };
            if matches!(node.action, NodeAction::Step(_)) && !is_done {
                return false;
            }
        }
        true
    }

    fn failed(&self, node: NodeId, reason: Reason, has_run_to_its_end: bool) -> Conclusion {
        let noted = self.failures.lock();
        let failures = Failures {
            all: noted.by_node.values().flatten().cloned().collect(),
            is_complete: has_run_to_its_end && !noted.is_in_doubt,
        };
        let waiver = self.waivers().covering_test(&failures);
        let outcome = TestOutcome {
            waiver,
            ..TestOutcome::new(Verdict::Fail, reason)
        };
        Conclusion {
            decided_by: Some(node),
            outcome: Ok(outcome),
            failures: Some(failures),
        }
    }
}

pub struct Conclusion {
    pub decided_by: Option<NodeId>,
    /// An error means that the run has ended, and leaves the attempt without a verdict.
    pub outcome: Result<TestOutcome, Reason>,
    pub failures: Option<Failures>,
}

/// Whether the script has another way to go if this step is false: the step is part of a condition,
/// of an orjoin, or of a join that has an `Else`.
pub(super) fn has_alternative(case: &Case, step: NodeId) -> bool {
    let mut child = step;
    while let Some(parent) = parent_of(case, child) {
        let is_tested = match &case.nodes[parent].action {
            NodeAction::If { branches, .. } => {
                branches.iter().any(|(condition, _)| *condition == child)
            }
            NodeAction::Block(children) => {
                children
                    .iter()
                    .any(|sibling| match &case.nodes[*sibling].action {
                        NodeAction::Join {
                            any,
                            members,
                            otherwise,
                            ..
                        } => members.contains(&child) && (*any || otherwise.is_some()),
                        _ => false,
                    })
            }
            _ => false,
        };
        if is_tested {
            return true;
        }
        child = parent;
    }
    false
}

fn parent_of(case: &Case, child: NodeId) -> Option<NodeId> {
    case.nodes.iter().position(|node| match &node.action {
        NodeAction::Block(children) => children.contains(&child),
        NodeAction::If {
            branches,
            otherwise,
        } => {
            *otherwise == Some(child)
                || branches
                    .iter()
                    .any(|(condition, then)| *condition == child || *then == child)
        }
        NodeAction::Join {
            then, otherwise, ..
        } => *then == child || *otherwise == Some(child),
        NodeAction::Step(_) | NodeAction::Keep(_) | NodeAction::End(_) => false,
    })
}

/// Returns the number of the node's own payment, or else of the last one that is written before it.
fn payment_number(case: &Case, node: NodeId) -> u32 {
    let so_far = case.nodes[..=node]
        .iter()
        .filter(|node| node.payment().is_some())
        .count();
    so_far.max(1) as u32
}
