//! Runs a script's case. Its threads are futures of one task, and none is ever dropped: a thread that
//! is told to stop starts nothing new, and sees its payment to the end.

mod flow;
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

use super::{Crew, Halt, Paid, Tested};
use crate::{
    model::{
        Case, Footstep, NodeId, PlannedTest, PoiId, Reason, ReasonCode, RunEvent, Step, Template, Trail,
        Verdict,
    },
    store::RunJournal,
};

/// How a node came out.
#[derive(Clone)]
enum Outcome {
    True,
    /// Because of this step, for this reason.
    False(NodeId, Arc<str>),
    /// The case has ended, or the thread has lost an orjoin.
    Stopped,
}

/// What a thread carries with it.
#[derive(Clone)]
struct Thread {
    latest: Option<Arc<Paid>>,
    /// It, or a thread that it descends from, has lost an orjoin, so nothing that it does counts.
    lost: CancellationToken,
}

/// An asynchronous node that is to run.
struct Start {
    node: NodeId,
    thread: Thread,
    started: oneshot::Sender<()>,
    done: oneshot::Sender<Outcome>,
}

enum Ending {
    Verdict(NodeId, Verdict, Option<Reason>),
    /// The whole run cannot go on.
    Cut(Reason),
}

struct Play<'a> {
    crew: &'a Crew,
    poi: &'a PoiId,
    step: Step,
    planned: &'a PlannedTest,
    case: &'a Case,
    journal: &'a RunJournal,
    halt: &'a Halt,
    began: Instant,
    /// Holds at most one start for each node.
    starts: mpsc::UnboundedSender<Start>,
    over: CancellationToken,
    ending: Mutex<Option<Ending>>,
    kept: Mutex<HashMap<usize, String>>,
    path: Mutex<BTreeMap<NodeId, Footstep>>,
}

pub async fn run(
    crew: &Crew,
    poi: &PoiId,
    step: Step,
    planned: &PlannedTest,
    case: &Case,
    journal: &RunJournal,
) -> Result<Tested, Reason> {
    let halt = crew.0.values().next().expect("a crew has a bench").lock().await.terms.halt.clone();
    halt.unless(async {}).await?;
    journal.record(RunEvent::TestStarted { step, name: planned.name.clone(), poi_id: poi.clone() });
    let (starts, mut to_start) = mpsc::unbounded_channel();
    let play = Play {
        crew,
        poi,
        step,
        planned,
        case,
        journal,
        halt: &halt,
        began: Instant::now(),
        starts,
        over: CancellationToken::new(),
        ending: Mutex::default(),
        kept: Mutex::default(),
        path: Mutex::default(),
    };
    let mut threads = FuturesUnordered::new();
    let others = async {
        // Ends when the case has, and every thread with it.
        while !(play.over.is_cancelled() && threads.is_empty() && to_start.is_empty()) {
            tokio::select! {
                Some(start) = to_start.recv() => threads.push(play.asynchronously(start)),
                Some(()) = threads.next() => {}
                () = play.over.cancelled(), if !play.over.is_cancelled() => {}
            }
        }
    };
    tokio::join!(play.main_thread(), others);
    drop(threads);

    let (decided_by, result) = match play.ending.into_inner().expect("the main thread ends the case") {
        Ending::Verdict(node, verdict, reason) => {
            (Some(case.nodes[node].origin.clone()), Ok(Tested { verdict, reason, last: None }))
        }
        Ending::Cut(reason) => (None, Err(reason)),
    };
    journal.record(RunEvent::CaseEnded {
        step,
        trail: Trail { path: play.path.into_inner().into_values().collect(), decided_by },
    });
    result
}

impl Play<'_> {
    async fn main_thread(&self) {
        let mut thread = Thread { latest: None, lost: CancellationToken::new() };
        match self.node(0, &mut thread).await {
            Outcome::True => self.end(&thread, Ending::Verdict(0, Verdict::Pass, None)),
            Outcome::False(step, why) => {
                self.end(&thread, self.ending(step, Verdict::Fail, ReasonCode::Expectation.because(&*why)))
            }
            Outcome::Stopped => Outcome::Stopped,
        };
    }

    async fn asynchronously(&self, Start { node, mut thread, started, done }: Start) {
        started.send(()).ok();
        done.send(self.node(node, &mut thread).await).ok();
        // The other threads may wait for a long time yet.
        self.journal.flush().await;
    }

    fn must_stop(&self, thread: &Thread) -> bool {
        self.over.is_cancelled() || thread.lost.is_cancelled()
    }

    /// Awaits something that may be given up, unless the thread must stop first.
    async fn unless_stopped<T>(&self, thread: &Thread, wait: impl Future<Output = T>) -> Option<T> {
        let waited = self.over.run_until_cancelled(thread.lost.run_until_cancelled(self.halt.unless(wait)));
        self.journal
            .waiting(waited, || None)
            .await??
            .map_err(|halted| self.end(thread, Ending::Cut(halted)))
            .ok()
    }

    fn ending(&self, node: NodeId, verdict: Verdict, reason: Reason) -> Ending {
        Ending::Verdict(
            node,
            verdict,
            Some(reason.code.because(format!("{}: {}", self.case.nodes[node].origin, reason.message))),
        )
    }

    /// The first ending stands.
    fn end(&self, thread: &Thread, ending: Ending) -> Outcome {
        if !thread.lost.is_cancelled() {
            self.ending.lock().get_or_insert(ending);
            self.over.cancel();
        }
        Outcome::Stopped
    }

    /// An error ends the case too, and also takes back a PASS that was given while it was in flight.
    fn fail_to_judge(&self, thread: &Thread, node: NodeId, reason: Reason) -> Outcome {
        if !thread.lost.is_cancelled() {
            self.ending.lock().take_if(|ending| matches!(ending, Ending::Verdict(_, Verdict::Pass, _)));
        }
        self.end(thread, self.ending(node, Verdict::NonConclusive, reason))
    }

    /// `None` if it uses a field that has not been kept yet.
    fn fill(&self, template: &Template) -> Option<String> {
        template.fill(Some(self.poi), |slot| self.kept.lock().get(&slot).cloned())
    }
}
