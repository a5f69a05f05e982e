//! The runs that want one bench, in order: the highest priority first, and then whoever came first.

use std::{
    cmp::Reverse,
    collections::VecDeque,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
};

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::model::RunId;

/// A run's place in any queue. The least goes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    priority: Reverse<i32>,
    arrival: u64,
}

impl Rank {
    pub fn now(priority: i32) -> Self {
        static ARRIVALS: AtomicU64 = AtomicU64::new(0);
        Self {
            priority: Reverse(priority),
            arrival: ARRIVALS.fetch_add(1, Ordering::Relaxed),
        }
    }
}

#[derive(Default)]
pub struct Queue(Mutex<VecDeque<Arc<QueueEntry>>>);

pub struct QueueEntry {
    pub run: RunId,
    pub rank: Rank,
    /// Set under the lab's lock.
    pub is_granted: AtomicBool,
    pub moved: Notify,
}

impl Queue {
    pub fn holder(&self) -> Option<RunId> {
        self.0.lock().front().map(|entry| entry.run)
    }

    pub fn ahead_of(&self, run: RunId) -> Option<RunId> {
        let entries = self.0.lock();
        let runs = entries.iter().map(|entry| entry.run);
        runs.take_while(|&other| other != run).last()
    }

    pub fn join(&self, entry: Arc<QueueEntry>) {
        let mut entries = self.0.lock();
        let stays_ahead = |other: &Arc<QueueEntry>| {
            other.rank <= entry.rank || other.is_granted.load(Ordering::Relaxed)
        };
        let place = entries
            .iter()
            .rposition(stays_ahead)
            .map_or(0, |last| last + 1);
        entries.insert(place, entry);
    }

    /// Whether the run that stands second has a higher priority than this rank.
    pub fn next_outranks(&self, rank: Rank) -> bool {
        self.0
            .lock()
            .get(1)
            .is_some_and(|next| next.rank.priority < rank.priority)
    }

    pub fn leave(&self, run: RunId) {
        let mut entries = self.0.lock();
        if let Some(place) = entries.iter().position(|entry| entry.run == run) {
            entries.remove(place);
            if let Some(next) = entries.get(place) {
                next.moved.notify_one();
            }
        }
    }
}
