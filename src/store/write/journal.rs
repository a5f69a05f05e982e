//! The way in to the store: a channel to its one writer.

use std::{collections::HashMap, future::pending, pin::pin};

use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::sync::{Mutex as AsyncMutex, mpsc, oneshot, watch};

use super::{new_tests::NewTests, pending::PendingEvent};
use crate::{
    model::{AttemptId, PlannedTest, RunEvent, RunId},
    store::{Claim, NewRun, Notice, OriginError, Sweep, backend::sql::Sql, topics::Topic},
};

/// Each run has at most one write waiting, so this only fills when the store is stuck.
const QUEUE: usize = 1024;

/// Why a write can never be stored, though others can.
#[derive(Debug, Clone, thiserror::Error)]
#[error("the store refused a write: {0}")]
pub struct Refused(pub String);

/// The channel for the writer's answer. It is dropped if the writer is gone, or the daemon's epoch
/// is over.
pub type Done<T> = oneshot::Sender<Result<T, Refused>>;
type WriteAnswer<T> = oneshot::Receiver<Result<T, Refused>>;

/// What the writer does with a write while the store cannot write.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OnFailure {
    Retry,
    /// A client waits for the answer. It is told of the failure, and the write is never made.
    GiveUp,
}

/// Statements that change rows other than a run's events.
pub struct Change {
    pub statements: Vec<Sql>,
    /// The topic to fire, and what to tell the webhooks, if a row changes.
    pub topic: Option<Topic>,
    pub notice: Option<Notice>,
    pub on_failure: OnFailure,
}

impl Change {
    pub fn new(statements: Vec<Sql>) -> Self {
        Self {
            statements,
            topic: None,
            notice: None,
            on_failure: OnFailure::Retry,
        }
    }
}

pub enum Write {
    Change {
        change: Change,
        /// Receives the number of rows that changed.
        done: Done<u64>,
    },
    Create {
        run: Box<NewRun>,
        done: Done<Result<RunId, OriginError>>,
    },
    Append {
        run: RunId,
        entries: Vec<PendingEvent>,
        then: Option<AfterAppend>,
        on_failure: OnFailure,
        done: Done<Option<AttemptId>>,
    },
}

impl Write {
    pub fn nothing() -> (Self, WriteAnswer<Option<AttemptId>>) {
        let (done, committed) = oneshot::channel();
        (
            Self::Append {
                run: RunId::now(),
                entries: Vec::new(),
                then: None,
                on_failure: OnFailure::GiveUp,
                done,
            },
            committed,
        )
    }

    pub fn is_retried(&self) -> bool {
        matches!(
            self,
            Self::Change {
                change: Change {
                    on_failure: OnFailure::Retry,
                    ..
                },
                ..
            } | Self::Append {
                on_failure: OnFailure::Retry,
                ..
            }
        )
    }

    pub fn refuse(self, why: Refused) {
        match self {
            Self::Change { done, .. } => _ = done.send(Err(why)),
            Self::Create { done, .. } => _ = done.send(Err(why)),
            Self::Append { done, .. } => _ = done.send(Err(why)),
        }
    }
}

/// What follows an append in the same commit.
pub enum AfterAppend {
    Claim(Claim),
    Sweep(Sweep),
}

#[derive(Clone)]
pub struct Journal {
    writes: mpsc::Sender<Write>,
    /// The runs that have lost events, until they have been stopped. Nothing more of them is stored
    /// meanwhile.
    refused: watch::Sender<HashMap<RunId, Refused>>,
}

impl Journal {
    pub fn channel() -> (Self, mpsc::Receiver<Write>) {
        let (writes, receiver) = mpsc::channel(QUEUE);
        (
            Self {
                writes,
                refused: watch::Sender::default(),
            },
            receiver,
        )
    }

    pub fn of(&self, run: RunId) -> RunJournal {
        RunJournal {
            journal: self.clone(),
            run,
            buffer: Mutex::default(),
            in_flight: AsyncMutex::default(),
        }
    }

    /// Resolves if some of the run's events cannot be stored. The run's work then waits for ever,
    /// and must be dropped.
    pub async fn refusal(&self, run: RunId) -> Refused {
        let mut refused = self.refused.subscribe();
        refused
            .wait_for(|refused| refused.contains_key(&run))
            .await
            .expect("this holds the sender")[&run]
            .clone()
    }

    /// Lets the run be written to again, so that it can be ended.
    pub fn forget_refusal(&self, run: RunId) {
        self.refused
            .send_if_modified(|refused| refused.remove(&run).is_some());
    }

    /// A run's journal without a store, and all its events once it has been dropped.
    #[cfg(test)]
    pub fn in_memory(run: RunId) -> (RunJournal, tokio::task::JoinHandle<Vec<RunEvent>>) {
        let ((journal, mut writes), mut events) = (Self::channel(), Vec::new());
        let writer = tokio::spawn(async move {
            while let Some(Write::Append { entries, done, .. }) = writes.recv().await {
                events.extend(entries.into_iter().map(|entry| entry.event));
                done.send(Ok(None)).ok();
            }
            events
        });
        (journal.of(run), writer)
    }

    /// Makes the writer commit, so that it learns whether it can.
    pub fn request_commit(&self) {
        self.writes.try_send(Write::nothing().0).ok();
    }

    /// If the writer is gone, the write is dropped, and the sender learns that from its `done`.
    pub async fn send(&self, write: Write) {
        self.writes.send(write).await.ok();
    }
}

/// One run's events on their way to disk. They are buffered, so that one payment's verdict and the
/// record of the next payment share a commit. A script's threads share one journal.
pub struct RunJournal {
    journal: Journal,
    run: RunId,
    buffer: Mutex<Vec<PendingEvent>>,
    /// The write that has been sent to the writer and not yet answered. It stays here if its caller
    /// is cancelled.
    in_flight: AsyncMutex<Option<WriteAnswer<Option<AttemptId>>>>,
}

impl RunJournal {
    pub fn record(&self, event: RunEvent) {
        self.buffer.lock().push(PendingEvent::now(event));
    }

    /// Records an event of another run.
    pub fn record_copy(&self, event: RunEvent) {
        self.buffer.lock().push(PendingEvent {
            is_copy: true,
            ..PendingEvent::now(event)
        });
    }

    /// Adds tests to a session, the first of them at this index.
    pub fn add_tests(&self, first: u32, tests: &[PlannedTest]) {
        let added = RunEvent::TestsAdded {
            tests: tests.len() as u32,
        };
        self.buffer.lock().push(PendingEvent {
            tests: NewTests::new(first, tests),
            ..PendingEvent::now(added)
        });
    }

    /// Returns only when all that was recorded is on disk, so a run waits here while the store
    /// cannot write. After a [`Journal::refusal`] it never returns. Cancelling it loses nothing.
    pub async fn flush(&self) {
        or_wait_forever(self.write(None).await).await;
    }

    /// Flushes, and in the same commit takes a test of a run on a pool.
    pub async fn claim(&self, claim: Claim) -> Option<AttemptId> {
        or_wait_forever(self.write(Some(AfterAppend::Claim(claim))).await).await
    }

    /// Like [`Self::flush`], but returns a refusal. This is for code that ends a run.
    pub async fn try_flush(&self) -> Result<(), Refused> {
        self.write(None).await.map(drop)
    }

    /// Flushes, and in the same commit settles attempts that cannot go on.
    pub async fn sweep(&self, sweep: Sweep) -> Result<(), Refused> {
        self.write(Some(AfterAppend::Sweep(sweep))).await.map(drop)
    }

    async fn write(&self, then: Option<AfterAppend>) -> Result<Option<AttemptId>, Refused> {
        let mut in_flight = self.in_flight.lock().await;
        self.answer(&mut in_flight).await?;
        if let Some(refused) = self.journal.refused.borrow().get(&self.run) {
            return Err(refused.clone());
        }
        if self.buffer.lock().is_empty() && then.is_none() {
            return Ok(None);
        }
        // The buffer is taken only when it can be sent at once.
        let Ok(place) = self.journal.writes.reserve().await else {
            return pending().await;
        };
        let (entries, (done, answer)) =
            (std::mem::take(&mut *self.buffer.lock()), oneshot::channel());
        place.send(Write::Append {
            run: self.run,
            entries,
            then,
            on_failure: OnFailure::Retry,
            done,
        });
        *in_flight = Some(answer);
        self.answer(&mut in_flight).await
    }

    async fn answer(
        &self,
        in_flight: &mut Option<WriteAnswer<Option<AttemptId>>>,
    ) -> Result<Option<AttemptId>, Refused> {
        let Some(answer) = in_flight else {
            return Ok(None);
        };
        let answer = answer.await;
        // A write that the writer has dropped will never be on disk, so no later one may be stored
        // either.
        let Ok(answer) = answer else {
            *in_flight = Some(oneshot::channel().1);
            return pending().await;
        };
        *in_flight = None;
        answer.inspect_err(|why| {
            self.journal
                .refused
                .send_modify(|refused| _ = refused.insert(self.run, why.clone()))
        })
    }

    /// Awaits `wait`. If that takes any time, first records why and flushes.
    pub async fn waiting<T>(
        &self,
        wait: impl Future<Output = T>,
        why: impl FnOnce() -> Option<String>,
    ) -> T {
        let mut wait = pin!(wait);
        if let Some(ready) = wait.as_mut().now_or_never() {
            return ready;
        }
        if let Some(message) = why() {
            self.record(RunEvent::RunWaiting { message });
        }
        tokio::join!(wait, self.flush()).0
    }
}

async fn or_wait_forever<T>(written: Result<T, Refused>) -> T {
    match written {
        Ok(answer) => answer,
        Err(_) => pending().await,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_flush_that_is_cancelled_while_the_queue_is_full_loses_no_event() {
        let (journal, mut writes) = Journal::channel();
        (0..QUEUE).for_each(|_| journal.request_commit());
        let run = journal.of(RunId::now());
        run.record(RunEvent::SessionEnded);
        assert!(run.flush().now_or_never().is_none());

        while writes.try_recv().is_ok() {}
        assert!(run.flush().now_or_never().is_none());
        assert!(
            matches!(writes.try_recv(), Ok(Write::Append { entries, .. }) if entries.len() == 1)
        );
    }

    #[tokio::test]
    async fn a_flush_waits_for_the_events_that_a_cancelled_one_handed_in() {
        let (journal, mut writes) = Journal::channel();
        let run = journal.of(RunId::now());
        run.record(RunEvent::SessionEnded);
        assert!(run.flush().now_or_never().is_none());
        assert!(run.flush().now_or_never().is_none());

        let Ok(Write::Append { done, .. }) = writes.try_recv() else {
            panic!("nothing was handed in")
        };
        done.send(Ok(None)).unwrap();
        assert!(run.flush().now_or_never().is_some());
    }
}
