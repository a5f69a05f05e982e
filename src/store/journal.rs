//! The way in to the store: a channel to its one writer.

use std::{future::pending, pin::pin};

use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};

use super::{
    Claim, NewRun, Sweep,
    follow::Topic,
    new_tests::NewTests,
    sql::{Sql, json},
};
use crate::model::{PlannedTest, RunEvent, RunId, Step, Timestamp};

/// Each run has at most one write waiting, so this only fills when the store is stuck.
const QUEUE: usize = 1024;

pub enum Write {
    /// To rows that belong to no run's record.
    Change {
        change: Sql,
        /// Whom it concerns, if it changes a row.
        news: Option<Topic>,
        /// The number of rows.
        done: oneshot::Sender<u64>,
    },
    Create {
        run: Box<NewRun>,
        done: oneshot::Sender<RunId>,
    },
    Append {
        run: RunId,
        entries: Vec<Entry>,
        then: Option<Then>,
        done: oneshot::Sender<Option<Step>>,
    },
}

impl Write {
    pub fn nothing() -> (Self, oneshot::Receiver<Option<Step>>) {
        let (done, committed) = oneshot::channel();
        (Self::Append { run: RunId::now(), entries: Vec::new(), then: None, done }, committed)
    }
}

/// What follows an append in the same commit.
pub enum Then {
    Claim(Claim),
    Sweep(Sweep),
}

/// An event that has no number yet.
pub struct Entry {
    pub at: Timestamp,
    pub event: RunEvent,
    /// The event as JSON. Making it here spares the writer, which all runs share.
    pub body: String,
    /// The tests that the event adds to its run.
    pub tests: NewTests,
}

impl Entry {
    pub fn now(event: RunEvent) -> Self {
        Self { at: Timestamp::now(), body: json(&event), event, tests: NewTests::default() }
    }
}

#[derive(Clone)]
pub struct Journal(mpsc::Sender<Write>);

impl Journal {
    pub fn channel() -> (Self, mpsc::Receiver<Write>) {
        let (sender, receiver) = mpsc::channel(QUEUE);
        (Self(sender), receiver)
    }

    pub fn of(&self, run: RunId) -> RunJournal {
        RunJournal { journal: self.clone(), run, buffer: Mutex::default() }
    }

    /// A run's journal without a store, and all its events once it has been dropped.
    #[cfg(test)]
    pub fn in_memory(run: RunId) -> (RunJournal, tokio::task::JoinHandle<Vec<RunEvent>>) {
        let ((journal, mut writes), mut events) = (Self::channel(), Vec::new());
        let writer = tokio::spawn(async move {
            while let Some(Write::Append { entries, done, .. }) = writes.recv().await {
                events.extend(entries.into_iter().map(|entry| entry.event));
                done.send(None).ok();
            }
            events
        });
        (journal.of(run), writer)
    }

    /// Has the writer commit, and so find out how it stands.
    pub(super) fn poke(&self) {
        self.0.try_send(Write::nothing().0).ok();
    }

    /// If the writer is gone, the write is dropped, which its `done` tells the sender.
    pub(super) async fn send(&self, write: Write) {
        self.0.send(write).await.ok();
    }
}

/// One run's events on their way to disk. They are buffered, so that one payment's verdict and the
/// next one's intent share a commit. A script's threads share one: each flushes straight after it records
/// what must be on disk, so that no other can have taken that along.
pub struct RunJournal {
    journal: Journal,
    run: RunId,
    buffer: Mutex<Vec<Entry>>,
}

impl RunJournal {
    pub fn record(&self, event: RunEvent) {
        self.buffer.lock().push(Entry::now(event));
    }

    /// Adds tests to a session, the first of them at this index.
    pub fn add_tests(&self, first: u32, tests: &[PlannedTest]) {
        let added = RunEvent::TestsAdded { tests: tests.len() as u32 };
        self.buffer.lock().push(Entry { tests: NewTests::new(first, tests), ..Entry::now(added) });
    }

    /// Returns when all that was recorded is on disk, and not before: while the store cannot write,
    /// the run stands still here.
    pub async fn flush(&self) {
        self.write(None).await;
    }

    /// Flushes, and in the same commit takes a test of a run on a pool.
    pub async fn claim(&self, claim: Claim) -> Option<Step> {
        self.write(Some(Then::Claim(claim))).await
    }

    /// Flushes, and in the same commit settles attempts that cannot go on.
    pub async fn sweep(&self, sweep: Sweep) {
        self.write(Some(Then::Sweep(sweep))).await;
    }

    async fn write(&self, then: Option<Then>) -> Option<Step> {
        let entries = std::mem::take(&mut *self.buffer.lock());
        if entries.is_empty() && then.is_none() {
            return None;
        }
        let (done, committed) = oneshot::channel();
        self.journal.send(Write::Append { run: self.run, entries, then, done }).await;
        match committed.await {
            Ok(claimed) => claimed,
            Err(_) => pending().await,
        }
    }

    /// Awaits `wait`. If that takes any time, first records why and flushes.
    pub async fn waiting<T>(&self, wait: impl Future<Output = T>, why: impl FnOnce() -> Option<String>) -> T {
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
