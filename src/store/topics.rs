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

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Topic {
    Events(RunId),
    Control(RunId),
    Work,
    Benches,
    Deliveries,
}

/// The topics that someone waits on.
pub struct Followers {
    topics: Mutex<HashMap<Topic, watch::Sender<()>>>,
    notifier: Option<Notifier>,
}

impl Followers {
    pub fn new(notifier: Option<Notifier>) -> Self {
        Self {
            topics: Mutex::default(),
            notifier,
        }
    }

    /// Wakes the topic's followers at every daemon.
    pub fn announce(&self, topic: Topic) {
        self.wake(topic);
        self.notifier
            .iter()
            .for_each(|notifier| notifier.tell(topic));
    }

    pub fn wake(&self, topic: Topic) {
        if let Some(followers) = self.topics.lock().get(&topic) {
            followers.send_replace(());
        }
    }

    pub fn wake_all(&self) {
        self.topics
            .lock()
            .values()
            .for_each(|followers| followers.send_replace(()));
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

/// The queue of topics to send to the other daemons.
pub struct Notifier(mpsc::Sender<Topic>);

impl Notifier {
    pub fn channel() -> (Self, mpsc::Receiver<Topic>) {
        let (sender, receiver) = mpsc::channel(QUEUE);
        (Self(sender), receiver)
    }

    pub fn tell(&self, topic: Topic) {
        self.0.try_send(topic).ok();
    }
}
