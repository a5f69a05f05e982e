//! Following a run. A commit only wakes its followers; what they see comes from the database.

use std::{collections::HashMap, time::Duration};

use futures_util::{Stream, TryStreamExt, stream};
use sqlx::any::AnyRow;
use tokio::time::{Instant, sleep, sleep_until};

use super::StoredResults;
use crate::{
    model::{Event, Run, RunEvent, RunId, Timestamp},
    store::{
        access::BYTES_PER_READ,
        database::columns::Columns,
        error::{StoreError, StoreResult},
        rows::{
            damage::Damage,
            event::{self, DamagedEvent},
        },
        topics::{Subscription, Topic},
        write::writer::RETRY_AFTER,
    },
};

const EVENTS_PER_READ: u32 = 200;
/// A follower that has caught up reads no more often than this, so that it costs a fast run little.
const PACE: Duration = Duration::from_millis(10);

impl StoredResults {
    /// The run's events after number `after`, to its last, with no gap or repeat. An objection
    /// takes the place of an event that is damaged or missing, and neither its test nor the run
    /// then ends with PASS.
    pub fn follow(&self, run: &Run, after: u64) -> impl Stream<Item = StoreResult<Event>> + use<> {
        let follower = EventFollower {
            results: self.clone(),
            run: run.id,
            after,
            is_over: run.state.has_ended() && after >= run.last_event,
            subscription: self.access.followers.subscription(Topic::Events(run.id)),
            caught_up: None,
            damaged_tests: HashMap::new(),
        };
        let reads = stream::try_unfold(follower, async |mut follower| -> StoreResult<_> {
            if follower.is_over {
                return Ok(None);
            }
            let events = follower.next().await?;
            let last = events.last().map(|event| &event.what);
            follower.is_over = matches!(last, Some(RunEvent::RunEnded { .. }));
            Ok(Some((stream::iter(events.into_iter().map(Ok)), follower)))
        });
        reads.try_flatten()
    }
}

struct EventFollower {
    results: StoredResults,
    run: RunId,
    after: u64,
    is_over: bool,
    subscription: Subscription,
    /// When the follower last read the run's newest event.
    caught_up: Option<Instant>,
    damaged_tests: HashMap<u32, Damage>,
}

impl EventFollower {
    /// Waits for at least one further event.
    async fn next(&mut self) -> StoreResult<Vec<Event>> {
        loop {
            if let Some(caught_up) = self.caught_up {
                self.subscription.changed().await;
                sleep_until(caught_up + PACE).await;
            }
            let events = self.read().await?;
            if !events.is_empty() {
                return Ok(events);
            }
            // The run may have been ended without events.
            let Ok(run) = self.results.runs.get(self.run).await else {
                continue;
            };
            let run = run.ok_or(StoreError::Deleted(self.run))?;
            if let Some(ending) = ending_of(&run).filter(|ending| ending.seq > self.after) {
                // It may also have just ended with events, so they are read again.
                let events = self.read().await?;
                return Ok(if events.is_empty() {
                    vec![ending]
                } else {
                    events
                });
            }
        }
    }

    async fn read(&mut self) -> StoreResult<Vec<Event>> {
        let rows = self.fetch().await?;
        let mut events = Vec::new();
        for row in &rows {
            self.after += 1;
            if row.number::<u64>("seq")? != self.after {
                // A run that is being deleted loses its events from the first on.
                self.results.access.check_not_deleted(self.run).await?;
                let missing = DamagedEvent {
                    seq: self.after,
                    test: None,
                };
                events.push(self.replacement(missing).await?);
                break;
            }
            events.push(match event::read(row)? {
                Ok(event) => self.as_served(event).await?,
                Err(damaged) => self.replacement(damaged).await?,
            });
        }
        // The end of a run that was ended without events counts in `last_event`, but has no row.
        let has_more = match rows.last() {
            Some(row) => row.number::<u64>("last_event")? > self.after,
            None => false,
        };
        self.caught_up = (!has_more).then(Instant::now);
        Ok(events)
    }

    async fn fetch(&self) -> StoreResult<Vec<AnyRow>> {
        let access = &self.results.access;
        let query = event::select(self.run)
            .with(" AND seq > ", self.after)
            .with(" ORDER BY seq LIMIT ", EVENTS_PER_READ)
            .within(BYTES_PER_READ);
        loop {
            match access.fetch(query.clone()).await {
                // A database on another machine may be down for a while, and its runs go on after.
                Err(_) if access.is_shared => sleep(RETRY_AFTER).await,
                fetched => return fetched,
            }
        }
    }

    /// Returns an intact event, unless damage elsewhere changes what it says.
    async fn as_served(&self, mut event: Event) -> StoreResult<Event> {
        if let RunEvent::TestEnded {
            attempt,
            retried: false,
            ..
        } = &event.what
            && let Some(damage) = self.damaged_tests.get(&attempt.test)
        {
            // The test may still have been under way when its damage was first noted.
            self.results.access.note_damage(damage).await;
            event.what = match self.results.damaged_ending(damage).await? {
                Some(ending) => ending.event,
                None => objection(damage),
            };
        }
        // Damage that was found after the run ended is only in its row.
        if let RunEvent::RunEnded { .. } = event.what
            && let Ok(Some(run)) = self.results.runs.get(self.run).await
            && !run.objections.is_empty()
            && let Some(ending) = ending_of(&run)
        {
            event.what = ending.what;
        }
        Ok(event)
    }

    async fn replacement(&mut self, damaged: DamagedEvent) -> StoreResult<Event> {
        let damage = damaged.in_run(self.run);
        self.results.access.note_damage(&damage).await;
        let run = self.results.runs.get(self.run).await?;
        let mut run = run.ok_or(StoreError::Deleted(self.run))?;
        run.object(damage.to_string());
        if let Some(ending) = ending_of(&run).filter(|ending| ending.seq == damaged.seq) {
            return Ok(ending);
        }
        let what = match self.results.damaged_ending(&damage).await? {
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

fn ending_of(run: &Run) -> Option<Event> {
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
