//! The way in to the store: [`Journal`] is the channel to its one writer, and a [`RunJournal`]
//! buffers one run's events for it.

use std::{collections::HashMap, future::pending, mem::take, pin::pin};

use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::sync::{Mutex as AsyncMutex, mpsc, oneshot, watch};

use super::{
    claim::Claim,
    new_tests::NewTests,
    pending::PendingEvent,
    request::{AfterAppend, OnFailure, Refused, WriteRequest},
    sweep::Sweep,
};
use crate::model::{AttemptId, PlannedTest, RunEvent, RunId};

/// Each run has at most one write waiting, so this only fills when the store is stuck.
const QUEUE: usize = 1024;

/// The attempt that an append has claimed, or why the append was refused.
type Appended = Result<Option<AttemptId>, Refused>;

#[derive(Clone)]
pub struct Journal {
    requests: mpsc::Sender<WriteRequest>,
    /// The runs that have lost events, until they have been stopped. Nothing more of them is stored
    /// meanwhile.
    refused: watch::Sender<HashMap<RunId, Refused>>,
}

impl Journal {
    pub fn channel() -> (Self, mpsc::Receiver<WriteRequest>) {
        let (requests, receiver) = mpsc::channel(QUEUE);
        (
            Self {
                requests,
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
        let mut changes = self.refused.subscribe();
        let refused = changes.wait_for(|refused| refused.contains_key(&run)).await;
        refused.expect("this holds the sender")[&run].clone()
    }

    /// Lets the run be written to again, so that it can be ended.
    pub fn forget_refusal(&self, run: RunId) {
        self.refused
            .send_if_modified(|refused| refused.remove(&run).is_some());
    }

    /// A run's journal without a store, and all its events once it has been dropped.
    #[cfg(test)]
    pub fn in_memory(run: RunId) -> (RunJournal, tokio::task::JoinHandle<Vec<RunEvent>>) {
        let (journal, mut requests) = Self::channel();
        let writer = tokio::spawn(async move {
            let mut all = Vec::new();
            while let Some(WriteRequest::Append { events, done, .. }) = requests.recv().await {
                all.extend(events.into_iter().map(|pending| pending.event));
                done.send(Ok(None)).ok();
            }
            all
        });
        (journal.of(run), writer)
    }

    /// Makes the writer commit, so that it learns whether it can.
    pub fn request_commit(&self) {
        let (done, _) = oneshot::channel();
        self.requests.try_send(WriteRequest::nothing(done)).ok();
    }

    /// If the writer is gone, the request is dropped, and the sender learns that from its `done`.
    pub async fn send(&self, request: WriteRequest) {
        self.requests.send(request).await.ok();
    }
}

/// One run's events on their way to disk. They are buffered, so that one payment's verdict and the
/// record of the next payment share a commit. A script's threads share one journal.
pub struct RunJournal {
    journal: Journal,
    run: RunId,
    buffer: Mutex<Vec<PendingEvent>>,
    /// The answer that the writer has yet to give. It stays here if its caller is cancelled.
    in_flight: AsyncMutex<Option<oneshot::Receiver<Appended>>>,
}

impl RunJournal {
    /// Only buffers the event. It is stored by the next flush.
    pub fn record(&self, event: RunEvent) {
        self.buffer.lock().push(PendingEvent::now(event));
    }

    /// Records an event of another run.
    pub fn record_copy(&self, event: RunEvent) {
        let copy = PendingEvent {
            is_copy: true,
            ..PendingEvent::now(event)
        };
        self.buffer.lock().push(copy);
    }

    /// Adds tests to a session, the first of them at this index.
    pub fn add_tests(&self, first: u32, tests: &[PlannedTest]) {
        let mut added = PendingEvent::now(RunEvent::TestsAdded {
            tests: tests.len() as u32,
        });
        added.tests = NewTests::new(first, tests);
        self.buffer.lock().push(added);
    }

    /// Returns only when all that was recorded is on disk, so a run waits here while the store
    /// cannot write. After a [`Journal::refusal`] it never returns. Cancelling it loses nothing.
    pub async fn flush(&self) {
        or_wait_forever(self.write(None).await).await;
    }

    /// Flushes, and in the same commit takes a test of a run on a pool.
    pub async fn claim(&self, claim: Claim) -> Option<AttemptId> {
        let claimed = self.write(Some(AfterAppend::Claim(claim))).await;
        or_wait_forever(claimed).await
    }

    /// Like [`Self::flush`], but returns a refusal. This is for code that ends a run.
    pub async fn try_flush(&self) -> Result<(), Refused> {
        self.write(None).await?;
        Ok(())
    }

    /// Flushes, and in the same commit settles attempts that cannot go on.
    pub async fn sweep(&self, sweep: Sweep) -> Result<(), Refused> {
        self.write(Some(AfterAppend::Sweep(sweep))).await?;
        Ok(())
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
        let (ready, ()) = tokio::join!(wait, self.flush());
        ready
    }

    async fn write(&self, then: Option<AfterAppend>) -> Appended {
        let mut in_flight = self.in_flight.lock().await;
        self.await_answer(&mut in_flight).await?;
        if let Some(refused) = self.journal.refused.borrow().get(&self.run) {
            return Err(refused.clone());
        }
        if self.buffer.lock().is_empty() && then.is_none() {
            return Ok(None);
        }
        // The buffer is taken only when it can be sent at once.
        let Ok(place) = self.journal.requests.reserve().await else {
            return pending().await;
        };
        let events = take(&mut *self.buffer.lock());
        let (done, answer) = oneshot::channel();
        place.send(WriteRequest::Append {
            run: self.run,
            events,
            then,
            on_failure: OnFailure::Retry,
            done,
        });
        *in_flight = Some(answer);
        self.await_answer(&mut in_flight).await
    }

    async fn await_answer(&self, in_flight: &mut Option<oneshot::Receiver<Appended>>) -> Appended {
        let Some(answer) = in_flight else {
            return Ok(None);
        };
        let Ok(appended) = answer.await else {
            // The writer has dropped the request, so no later one may be stored either. A receiver
            // without a sender makes each later call end here too.
            let (_, never_answered) = oneshot::channel();
            *in_flight = Some(never_answered);
            return pending().await;
        };
        *in_flight = None;
        if let Err(why) = &appended {
            self.journal.refused.send_modify(|refused| {
                refused.insert(self.run, why.clone());
            });
        }
        appended
    }
}

async fn or_wait_forever(appended: Appended) -> Option<AttemptId> {
    match appended {
        Ok(claimed) => claimed,
        Err(_) => pending().await,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_flush_that_is_cancelled_while_the_queue_is_full_loses_no_event() {
        let (journal, mut requests) = Journal::channel();
        for _ in 0..QUEUE {
            journal.request_commit();
        }
        let run = journal.of(RunId::now());
        run.record(RunEvent::SessionEnded);
        assert!(run.flush().now_or_never().is_none());

        while requests.try_recv().is_ok() {}
        assert!(run.flush().now_or_never().is_none());
        let Ok(WriteRequest::Append { events, .. }) = requests.try_recv() else {
            panic!("nothing was sent")
        };
        assert_eq!(events.len(), 1);
    }

    #[tokio::test]
    async fn a_flush_waits_for_the_events_that_a_cancelled_one_sent() {
        let (journal, mut requests) = Journal::channel();
        let run = journal.of(RunId::now());
        run.record(RunEvent::SessionEnded);
        assert!(run.flush().now_or_never().is_none());
        assert!(run.flush().now_or_never().is_none());

        let Ok(WriteRequest::Append { done, .. }) = requests.try_recv() else {
            panic!("nothing was sent")
        };
        done.send(Ok(None)).unwrap();
        assert!(run.flush().now_or_never().is_some());
    }
}
