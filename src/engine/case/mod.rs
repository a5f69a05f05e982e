//! Runs a script's case. Its threads are futures of one task, and none is ever dropped: a thread
//! that is told to stop starts nothing new, and finishes its payment.

mod conclusion;
mod failures;
mod flow;
mod shape;
mod step;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use futures_util::{StreamExt, stream::FuturesUnordered};
use parking_lot::Mutex;
use tokio::{
    sync::{mpsc, oneshot},
    time::Instant,
};
use tokio_util::sync::CancellationToken;

use super::{BenchSessions, Halt, PaymentOutcome, TestOutcome};
use crate::{
    model::{
        AttemptId, Case, NodeId, PlannedTest, PoiId, Reason, ReasonCode, RunEvent, Template, Trail,
        TrailEntry, Verdict,
    },
    store::RunJournal,
};
use conclusion::Conclusion;
use failures::CaseFailures;

/// How a node came out.
#[derive(Clone)]
enum NodeOutcome {
    True,
    False(Arc<FalseStep>),
    /// The case has ended, or the thread has lost an orjoin.
    Stopped,
}

/// The step that made a node false.
struct FalseStep {
    node: NodeId,
    why: String,
    /// The terminal reported no value to compare. That fails a case, but cannot choose a branch.
    lacks_value: bool,
}

/// The state of one thread of a script.
#[derive(Clone)]
struct ThreadState {
    latest: Option<Arc<PaymentOutcome>>,
    /// Cancelled when this thread or an ancestor loses an orjoin. After that, nothing that it does
    /// counts.
    lost: CancellationToken,
}

/// An asynchronous node that is to run.
struct ThreadStart {
    node: NodeId,
    thread: ThreadState,
    started: oneshot::Sender<()>,
    done: oneshot::Sender<NodeOutcome>,
}

enum CaseEnding {
    Verdict(NodeId, Verdict, Option<Reason>),
    /// The whole run cannot go on.
    RunEnded(Reason),
}

struct CaseRun<'a> {
    benches: &'a BenchSessions,
    poi: &'a PoiId,
    attempt: AttemptId,
    planned: &'a PlannedTest,
    case: &'a Case,
    journal: &'a RunJournal,
    halt: &'a Halt,
    began: Instant,
    /// Holds at most one start for each node.
    starts: mpsc::UnboundedSender<ThreadStart>,
    over: CancellationToken,
    ending: Mutex<Option<CaseEnding>>,
    failures: Mutex<CaseFailures>,
    kept: Mutex<HashMap<usize, String>>,
    path: Mutex<BTreeMap<NodeId, TrailEntry>>,
}

pub async fn run(
    benches: &BenchSessions,
    poi: &PoiId,
    attempt: AttemptId,
    planned: &PlannedTest,
    case: &Case,
    journal: &RunJournal,
) -> Result<TestOutcome, Reason> {
    let halt = &benches.context.halt;
    halt.check()?;
    journal.record(RunEvent::TestStarted {
        attempt,
        name: planned.name.clone(),
        poi_id: poi.clone(),
    });
    let (starts, mut to_start) = mpsc::unbounded_channel();
    let case_run = CaseRun {
        benches,
        poi,
        attempt,
        planned,
        case,
        journal,
        halt,
        began: Instant::now(),
        starts,
        over: CancellationToken::new(),
        ending: Mutex::default(),
        failures: Mutex::default(),
        kept: Mutex::default(),
        path: Mutex::default(),
    };
    let mut threads = FuturesUnordered::new();
    let others = async {
        // This loop ends when the case and all its threads have ended.
        while !(case_run.over.is_cancelled() && threads.is_empty() && to_start.is_empty()) {
            tokio::select! {
                Some(start) = to_start.recv() => threads.push(case_run.asynchronously(start)),
                Some(()) = threads.next() => {}
                () = case_run.over.cancelled(), if !case_run.over.is_cancelled() => {}
            }
        }
    };
    tokio::join!(case_run.main_thread(), others);
    drop(threads);

    let Conclusion {
        decided_by,
        outcome,
        failures,
    } = case_run.conclude();
    let trail = Trail {
        path: case_run.path.into_inner().into_values().collect(),
        decided_by: decided_by.map(|node| case.nodes[node].origin.clone()),
        failures,
    };
    journal.record(RunEvent::CaseEnded { attempt, trail });
    outcome
}

impl CaseRun<'_> {
    async fn main_thread(&self) {
        let mut thread = ThreadState {
            latest: None,
            lost: CancellationToken::new(),
        };
        match self.node(0, &mut thread).await {
            NodeOutcome::True => self.end(&thread, CaseEnding::Verdict(0, Verdict::Pass, None)),
            NodeOutcome::False(step) => {
                let reason = ReasonCode::Expectation.because(&step.why);
                self.end(&thread, self.ending(step.node, Verdict::Fail, reason))
            }
            NodeOutcome::Stopped => NodeOutcome::Stopped,
        };
    }

    async fn asynchronously(&self, mut start: ThreadStart) {
        start.started.send(()).ok();
        let outcome = self.node(start.node, &mut start.thread).await;
        start.done.send(outcome).ok();
        // The other threads may not flush for a long time.
        self.journal.flush().await;
    }

    fn must_stop(&self, thread: &ThreadState) -> bool {
        self.over.is_cancelled() || thread.lost.is_cancelled()
    }

    /// Awaits a future that is safe to drop, unless the thread must stop first.
    async fn unless_stopped<T>(
        &self,
        thread: &ThreadState,
        wait: impl Future<Output = T>,
    ) -> Option<T> {
        let wait = self.halt.unless(wait);
        let wait = thread.lost.run_until_cancelled(wait);
        let wait = self.over.run_until_cancelled(wait);
        let waited = self.journal.waiting(wait, || None).await??;
        self.unless_run_ended(thread, waited)
    }

    /// Ends the case if the result says that the whole run cannot go on.
    fn unless_run_ended<T>(&self, thread: &ThreadState, result: Result<T, Reason>) -> Option<T> {
        match result {
            Ok(value) => Some(value),
            Err(reason) => {
                self.end(thread, CaseEnding::RunEnded(reason));
                None
            }
        }
    }

    fn ending(&self, node: NodeId, verdict: Verdict, reason: Reason) -> CaseEnding {
        let message = format!("{}: {}", self.case.nodes[node].origin, reason.message);
        CaseEnding::Verdict(node, verdict, Some(reason.code.because(message)))
    }

    /// Ends the case, unless it has already ended.
    fn end(&self, thread: &ThreadState, ending: CaseEnding) -> NodeOutcome {
        if !thread.lost.is_cancelled() {
            self.ending.lock().get_or_insert(ending);
            self.over.cancel();
        }
        NodeOutcome::Stopped
    }

    /// Ends the case as NON CONCLUSIVE. This also replaces a PASS that was reached while the
    /// failing step was running.
    fn end_with_error(&self, thread: &ThreadState, node: NodeId, reason: Reason) -> NodeOutcome {
        if !thread.lost.is_cancelled() {
            self.ending
                .lock()
                .take_if(|ending| matches!(ending, CaseEnding::Verdict(_, Verdict::Pass, _)));
        }
        self.end(thread, self.ending(node, Verdict::NonConclusive, reason))
    }

    /// `None` if it uses a field that has not been kept yet.
    fn fill(&self, template: &Template) -> Option<String> {
        template.fill(Some(self.poi), |slot| self.kept.lock().get(&slot).cloned())
    }
}
