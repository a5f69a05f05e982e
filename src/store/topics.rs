//! Waking those who wait for a change in the store. A wake-up carries no data: they read the
//! database again.

use std::{
    collections::{HashMap, hash_map::Entry},
    sync::Arc,
};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::{mpsc, watch};

use crate::model::RunId;

/// How many topics may wait to be sent to the other daemons.
const QUEUE: usize = 4096;
pub const CHANNEL: &str = "swittest";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Topic {
    /// The run has new events, or its row has changed.
    Events(RunId),
    /// The run's task has something to act on, such as a cancellation or a retry.
    Control(RunId),
    /// Some run may need a daemon: it is shared, released, orphaned or told to stop.
    Work,
    /// A daemon's benches, or the quarantines, have changed.
    Benches,
    /// A webhook has a new notice to be sent.
    Deliveries,
}

/// The topics that someone waits on.
#[derive(Default)]
pub struct Followers {
    topics: Mutex<HashMap<Topic, watch::Sender<()>>>,
    /// The queue of topics to send to the other daemons, if there can be any.
    outgoing: Mutex<Option<mpsc::Sender<Topic>>>,
}

impl Followers {
    /// Returns the topics that are announced from now on.
    pub fn outgoing(&self) -> mpsc::Receiver<Topic> {
        let (sender, receiver) = mpsc::channel(QUEUE);
        *self.outgoing.lock() = Some(sender);
        receiver
    }

    /// Wakes the topic's followers at every daemon.
    pub fn announce(&self, topic: Topic) {
        self.wake(topic);
        if let Some(outgoing) = &*self.outgoing.lock() {
            outgoing.try_send(topic).ok();
        }
    }

    pub fn wake(&self, topic: Topic) {
        if let Some(followers) = self.topics.lock().get(&topic) {
            followers.send_replace(());
        }
    }

    pub fn wake_all(&self) {
        for followers in self.topics.lock().values() {
            followers.send_replace(());
        }
    }

    pub fn subscription(self: &Arc<Self>, topic: Topic) -> Subscription {
        let woken = self.topics.lock().entry(topic).or_default().subscribe();
        Subscription {
            woken,
            _guard: TopicGuard(self.clone(), topic),
        }
    }
}

pub struct Subscription {
    woken: watch::Receiver<()>,
    // This comes after `woken`, so that it is dropped after it.
    _guard: TopicGuard,
}

impl Subscription {
    /// Resolves if the topic has fired since this was made, or since this last resolved.
    pub async fn changed(&mut self) {
        self.woken
            .changed()
            .await
            .expect("the sender stays for as long as it has a receiver");
    }
}

/// Forgets a topic when its last follower has gone.
struct TopicGuard(Arc<Followers>, Topic);

impl Drop for TopicGuard {
    fn drop(&mut self) {
        if let Entry::Occupied(followers) = self.0.topics.lock().entry(self.1)
            && followers.get().is_closed()
        {
            followers.remove();
        }
    }
}

/// What one daemon sends to the others, on PostgreSQL's [`CHANNEL`].
#[derive(Serialize, Deserialize)]
pub struct Announcement {
    /// The sender's fencing number.
    pub from: u64,
    pub topics: Vec<Topic>,
}
