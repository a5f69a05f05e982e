//! Following a run. A commit only wakes its followers; what they see comes from the database.

use std::{collections::HashMap, time::Duration};

use futures_util::{Stream, TryStreamExt, stream};
use tokio::time::{Instant, sleep, sleep_until};

use super::events::{self, DamagedEvent, StoredEvent};
use crate::{
    model::{Event, Run, RunEvent, RunId, Timestamp},
    store::{
        BYTES_PER_READ, Damage, RETRY_AFTER, Result, RunStatus, Store, StoreError,
        topics::{Subscription, Topic},
    },
};

const EVENTS_PER_READ: u32 = 200;
/// A follower that has caught up reads no more often than this, so that it costs a fast run little.
const PACE: Duration = Duration::from_millis(10);

impl Store {
    /// The run's events after number `after`, to its last, with no gap or repeat. An objection
    /// takes the place of an event that is damaged or missing, and neither its test nor the run
    /// then ends with PASS.
    pub fn follow(&self, run: &Run, after: u64) -> impl Stream<Item = Result<Event>> + use<> {
        let is_over = run.state.has_ended() && after >= run.last_event;
        let subscription = self.followers.subscription(Topic::Events(run.id));
        let follower = (!is_over).then(|| Follower {
            store: self.clone(),
            run: run.id,
            after,
            subscription,
            caught_up: None,
            damaged_tests: HashMap::new(),
        });
        let reads = stream::try_unfold(follower, async |follower| {
            let Some(mut follower) = follower else {
                return Result::<_>::Ok(None);
            };
            let events = follower.next().await?;
            let is_over = matches!(
                events.last(),
                Some(Event {
                    what: RunEvent::RunEnded { .. },
                    ..
                })
            );
            Ok(Some((
                stream::iter(events.into_iter().map(Ok)),
                (!is_over).then_some(follower),
            )))
        });
        reads.try_flatten()
    }

    /// Fires when a run is told to stop or to continue, has a test on offer again, or ends.
    pub fn control_changes(&self, run: RunId) -> Subscription {
        self.followers.subscription(Topic::Control(run))
    }

    /// Fires when a run may need this daemon: it is shared, released, orphaned or told to stop.
    pub fn work(&self) -> Subscription {
        self.followers.subscription(Topic::Work)
    }

    /// Fires when a daemon's benches, or the quarantines, have changed.
    pub fn bench_changes(&self) -> Subscription {
        self.followers.subscription(Topic::Benches)
    }

    /// Resolves when this is true of the run. It is tested after each of the run's
    /// [`Self::control_changes`].
    pub async fn until(&self, run: RunId, holds: impl Fn(&RunStatus) -> bool) {
        let mut control_changes = self.control_changes(run);
        loop {
            match self.status(run).await {
                Ok(Some(status)) if holds(&status) => return,
                Ok(_) => control_changes.changed().await,
                Err(_) => sleep(RETRY_AFTER).await,
            }
        }
    }
}

struct Follower {
    store: Store,
    run: RunId,
    after: u64,
    subscription: Subscription,
    caught_up: Option<Instant>,
    damaged_tests: HashMap<u32, Damage>,
}

impl Follower {
    /// Waits for at least one further event.
    async fn next(&mut self) -> Result<Vec<Event>> {
        let mut ending = None;
        loop {
            if let Some(caught_up) = self.caught_up.filter(|_| ending.is_none()) {
                self.subscription.changed().await;
                sleep_until(caught_up + PACE).await;
            }
            let query = events::select(self.run)
                .with(" AND seq > ", self.after)
                .with(" ORDER BY seq LIMIT ", EVENTS_PER_READ)
                .within(BYTES_PER_READ);
            let rows = loop {
                match self.store.database.fetch(query.clone()).await {
                    // A database on another machine may be down for a while, and its runs go on
                    // afterwards.
                    Err(_) if self.store.is_shared() => sleep(RETRY_AFTER).await,
                    fetched => break fetched?,
                }
            };
            let mut events = Vec::new();
            for row in &rows {
                let expected = self.after + 1 + events.len() as u64;
                if row.number::<u64>("seq")? != expected {
                    // A run that is being deleted loses its events from the first on.
                    self.store.check_not_deleted(self.run).await?;
                    events.push(
                        self.served(Err(DamagedEvent {
                            seq: expected,
                            test: None,
                        }))
                        .await?,
                    );
                    break;
                }
                events.push(self.served(events::read(row)?).await?);
            }
            // The end of a run that was ended without events counts in `last_event`, but has no
            // row.
            let newest = rows
                .last()
                .map(|row| row.number::<u64>("last_event"))
                .transpose()?;
            self.caught_up = (newest <= events.last().map(|last| last.seq)).then(Instant::now);
            if let Some(last) = events.last() {
                self.after = last.seq;
                return Ok(events);
            }
            if let Some(ending) = ending {
                return Ok(vec![ending]);
            }
            // The run may have been ended without events. It may also have just ended with them, so
            // they are read again.
            let run = self
                .store
                .run(self.run)
                .await
                .ok()
                .map(|run| run.ok_or(StoreError::Deleted(self.run)));
            ending = run
                .transpose()?
                .filter(|run| run.last_event > self.after)
                .and_then(ending_of);
        }
    }

    /// Returns the event itself, or what takes its place because of damage.
    async fn served(&mut self, stored: StoredEvent) -> Result<Event> {
        let event = match stored {
            Ok(event) => event,
            Err(damaged) => return self.replacement(damaged).await,
        };
        match &event.what {
            RunEvent::TestEnded {
                attempt,
                retried: false,
                ..
            } => {
                let Some(damage) = self.damaged_tests.get(&attempt.test) else {
                    return Ok(event);
                };
                // The test may still have been under way when its damage was first noted.
                self.store.note_damage(damage).await;
                let ending = self.store.damaged_ending(damage).await?;
                Ok(Event {
                    what: ending.map_or_else(|| objection(damage), |ending| ending.event),
                    ..event
                })
            }
            // Damage that was found after the run ended is only in its row.
            RunEvent::RunEnded { .. } => {
                let run = self.store.run(self.run).await.ok().flatten();
                match run
                    .filter(|run| !run.objections.is_empty())
                    .and_then(ending_of)
                {
                    Some(ending) => Ok(Event {
                        what: ending.what,
                        ..event
                    }),
                    None => Ok(event),
                }
            }
            _ => Ok(event),
        }
    }

    async fn replacement(&mut self, damaged: DamagedEvent) -> Result<Event> {
        let damage = damaged.in_run(self.run);
        self.store.note_damage(&damage).await;
        let mut run = self
            .store
            .run(self.run)
            .await?
            .ok_or(StoreError::Deleted(self.run))?;
        run.object(damage.to_string());
        if let Some(ending) = ending_of(run).filter(|ending| ending.seq == damaged.seq) {
            return Ok(ending);
        }
        let what = match self.store.damaged_ending(&damage).await? {
            Some(ending) if ending.seq == damaged.seq => ending.event,
            _ => objection(&damage),
        };
        if let Some(test) = damage.test {
            self.damaged_tests.insert(test, damage);
        }
        Ok(Event {
            seq: damaged.seq,
            at: Timestamp::now(),
            what,
        })
    }
}

fn objection(damage: &Damage) -> RunEvent {
    RunEvent::Objection {
        message: damage.to_string(),
    }
}

fn ending_of(run: Run) -> Option<Event> {
    let what = RunEvent::RunEnded {
        state: run.state,
        verdict: run.verdict?,
        counts: run.counts,
    };
    Some(Event {
        seq: run.last_event,
        at: run.ended_at.unwrap_or(run.created_at),
        what,
    })
}
