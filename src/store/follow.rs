//! Following a run. A commit only wakes its followers; what they see comes from the database.

use std::{
    collections::{HashMap, hash_map::Entry},
    sync::Arc,
};

use futures_util::{Stream, TryStreamExt, stream};
use parking_lot::Mutex;
use tokio::sync::watch;

use super::{Store, StoreError};
use crate::model::{Event, Run, RunEvent, RunId};

const EVENTS_PER_READ: u32 = 200;

impl Store {
    /// The run's events after number `after`, to its last, with no gap or repeat.
    pub fn follow(&self, run: &Run, after: u64) -> impl Stream<Item = Result<Event, StoreError>> + use<> {
        let is_over = run.state.has_ended() && after >= run.last_event;
        let follower = (!is_over).then(|| Follower::new(self.clone(), run.id, after));
        let reads = stream::try_unfold(follower, async |follower| {
            let Some(mut follower) = follower else { return Ok::<_, StoreError>(None) };
            let events = follower.next().await?;
            let is_over = matches!(events.last(), Some(Event { what: RunEvent::RunEnded { .. }, .. }));
            Ok(Some((stream::iter(events.into_iter().map(Ok)), (!is_over).then_some(follower))))
        });
        reads.try_flatten()
    }
}

/// The runs that someone is following.
#[derive(Default)]
pub struct Followers(Mutex<HashMap<RunId, watch::Sender<()>>>);

impl Followers {
    pub fn wake(&self, run: RunId) {
        if let Some(followers) = self.0.lock().get(&run) {
            followers.send_replace(());
        }
    }
}

struct Follower {
    store: Store,
    run: RunId,
    after: u64,
    woken: watch::Receiver<()>,
    // After `woken`, so that it is dropped after it.
    _subscription: Subscription,
}

impl Follower {
    fn new(store: Store, run: RunId, after: u64) -> Self {
        let woken = store.followers.0.lock().entry(run).or_default().subscribe();
        Self { _subscription: Subscription(store.followers.clone(), run), store, run, after, woken }
    }

    /// At least one further event.
    async fn next(&mut self) -> Result<Vec<Event>, StoreError> {
        loop {
            self.woken.mark_unchanged();
            let events = self.store.events(self.run, self.after, EVENTS_PER_READ).await?;
            if let Some(last) = events.last() {
                self.after = last.seq;
                return Ok(events);
            }
            self.woken.changed().await.expect("the sender stays for as long as it has a receiver");
        }
    }
}

/// Forgets a run when its last follower has gone.
struct Subscription(Arc<Followers>, RunId);

impl Drop for Subscription {
    fn drop(&mut self) {
        if let Entry::Occupied(followers) = self.0.0.lock().entry(self.1)
            && followers.get().is_closed()
        {
            followers.remove();
        }
    }
}
