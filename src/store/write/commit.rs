//! One transaction: it numbers a batch's events, stores them, and updates the rows of their runs
//! and attempts.

use std::{collections::BTreeSet, mem::take};

use sqlx::AnyConnection;

use super::{
    new_run::Ownership,
    notice::{Notice, Subscribers},
    novelty::is_new_failure,
    origin::OriginError,
    pending::PendingEvent,
    projection::Projections,
    request::{AfterAppend, RowChange, WriteRequest},
    sweep::Sweep,
    tables::{self, NumberedEvent},
};
use crate::{
    model::{AttemptId, RunEvent, RunId},
    store::{
        database::{error::describe, sql::execute_all},
        rows::quarantine::QuarantineRecord,
        topics::Topic,
    },
};

/// Why a batch is not on disk, as far as is known.
#[derive(Debug, thiserror::Error)]
pub enum CommitError {
    #[error("this daemon was silent for longer than store.lease, and the others have given it up")]
    Fenced,
    #[error("{}", describe(.0))]
    Sql(#[from] sqlx::Error),
}

/// The results of a commit.
#[derive(Default)]
pub struct Committed {
    /// For each new run, its ID or why there is none.
    pub created: Vec<Result<RunId, OriginError>>,
    /// For each change, how many rows it touched.
    pub changed: Vec<u64>,
    /// For each claim, the attempt that it got.
    pub claimed: Vec<Option<AttemptId>>,
    /// The events that sweeps made.
    pub swept: Vec<PendingEvent>,
    /// The runs of which a `payment_started` came too late to be stored. Such a payment must not be
    /// sent.
    pub too_late: BTreeSet<RunId>,
    pub topics: BTreeSet<Topic>,
    /// The runs that the commit wrote to, as their rows now are.
    pub projections: Projections,
}

/// A commit that is being made.
struct Commit<'c> {
    connection: &'c mut AnyConnection,
    daemon: u64,
    projections: Projections,
    notices: Vec<Notice>,
    result: Committed,
}

/// Does everything between the `BEGIN` and the `COMMIT`. `known` has runs whose rows need not be
/// read.
pub async fn apply(
    connection: &mut AnyConnection,
    batch: &[WriteRequest],
    subscribers: &Subscribers,
    daemon: u64,
    known: &mut Projections,
) -> sqlx::Result<Committed> {
    let mut commit = Commit {
        connection,
        daemon,
        projections: Projections::new(),
        notices: Vec::new(),
        result: Committed::default(),
    };
    let mut appended = Vec::new();
    let mut sweeps = Vec::new();
    let mut claims = Vec::new();
    for request in batch {
        match request {
            WriteRequest::Append {
                run, events, then, ..
            } => {
                appended.extend(events.iter().map(|pending| (*run, pending)));
                match then {
                    Some(AfterAppend::Claim(claim)) => claims.push((*run, claim)),
                    Some(AfterAppend::Sweep(sweep)) => sweeps.push((*run, sweep)),
                    None => {}
                }
            }
            WriteRequest::Change { change, .. } => {
                known.clear();
                commit.change(change).await?;
            }
            WriteRequest::Create { run, .. } => {
                let created = run.create(daemon, commit.connection).await?;
                if created.as_ref().is_ok_and(|id| *id == run.id) {
                    appended.push((run.id, &run.first_event));
                }
                if run.ownership == Ownership::Shared {
                    commit.result.topics.insert(Topic::Work);
                }
                commit.result.created.push(created);
            }
        }
    }

    let mut runs: BTreeSet<_> = appended.iter().map(|(run, _)| *run).collect();
    runs.extend(sweeps.iter().map(|(run, _)| *run));
    commit.projections =
        tables::read_projections(commit.connection, runs, &appended, known).await?;
    commit.append(&appended).await?;
    for (run, sweep) in sweeps {
        commit.sweep(run, sweep).await?;
    }
    for (run, claim) in claims {
        let attempt = claim.make(run, daemon, commit.connection).await?;
        commit.result.claimed.push(attempt);
    }
    for notice in &commit.notices {
        if execute_all(subscribers.deliveries(notice), commit.connection).await? > 0 {
            commit.result.topics.insert(Topic::Deliveries);
        }
    }
    commit.result.projections = commit.projections;
    Ok(commit.result)
}

impl Commit<'_> {
    async fn change(&mut self, change: &RowChange) -> sqlx::Result<()> {
        let rows = execute_all(change.statements.clone(), self.connection).await?;
        if rows > 0 {
            self.result.topics.extend(change.topic);
            self.notices.extend(change.notice.clone());
        }
        self.result.changed.push(rows);
        Ok(())
    }

    async fn sweep(&mut self, run: RunId, sweep: &Sweep) -> sqlx::Result<()> {
        let Some(projection) = self.projections.get(&run) else {
            return Ok(());
        };
        let endings = sweep
            .endings(projection.number, self.daemon, self.connection)
            .await?;
        let endings: Vec<_> = endings.into_iter().map(PendingEvent::now).collect();
        let appended: Vec<_> = endings.iter().map(|pending| (run, pending)).collect();
        self.append(&appended).await?;
        self.result.swept.extend(endings);
        self.result.topics.insert(Topic::Control(run));
        Ok(())
    }

    /// Also ends each run whose last test has been settled.
    async fn append(&mut self, appended: &[(RunId, &PendingEvent)]) -> sqlx::Result<()> {
        let mut numbered = Vec::new();
        for &(run, pending) in appended {
            numbered.extend(self.number(run, pending));
        }
        let mut endings = Vec::new();
        for (run, projection) in &self.projections {
            if let Some(event) = projection.final_event() {
                endings.push((*run, PendingEvent::now(event)));
            }
        }
        for (run, pending) in &endings {
            numbered.extend(self.number(*run, pending));
        }

        for event in &numbered {
            self.store_side_effects(event).await?;
        }
        let new_failures = self.find_new_failures(&numbered).await?;
        for (place, marked) in &new_failures {
            numbered[*place].pending = marked;
        }
        tables::write(self.connection, &numbered, &self.projections, self.daemon).await?;
        for (run, projection) in &mut self.projections {
            self.result.topics.insert(Topic::Events(*run));
            if take(&mut projection.changes).affects_control {
                self.result.topics.insert(Topic::Control(*run));
            }
        }
        Ok(())
    }

    /// Counts the new failures among these events. Returns each one's place, with its event marked.
    async fn find_new_failures(
        &mut self,
        events: &[NumberedEvent<'_>],
    ) -> sqlx::Result<Vec<(usize, PendingEvent)>> {
        let mut found = Vec::new();
        for (place, NumberedEvent { run, pending, .. }) in events.iter().enumerate() {
            let projection = self
                .projections
                .get_mut(run)
                .expect("it numbered the event");
            if !is_new_failure(&pending.event, projection, self.connection).await? {
                continue;
            }
            let mut event = pending.event.clone();
            if let RunEvent::TestEnded {
                attempt, is_new, ..
            } = &mut event
            {
                *is_new = true;
                projection.count_as_new(*attempt);
            }
            let marked = PendingEvent {
                at: pending.at,
                ..PendingEvent::now(event)
            };
            found.push((place, marked));
        }
        Ok(found)
    }

    /// Returns `None` if the event comes too late to be part of its run.
    fn number<'e>(&mut self, run: RunId, pending: &'e PendingEvent) -> Option<NumberedEvent<'e>> {
        let projection = self.projections.get_mut(&run);
        let seq = projection.and_then(|projection| projection.apply(&pending.event, pending.at));
        if seq.is_none() && matches!(pending.event, RunEvent::PaymentStarted { .. }) {
            self.result.too_late.insert(run);
        }
        Some(NumberedEvent {
            run,
            seq: seq?,
            pending,
        })
    }

    /// Does what an event causes outside the rows of its run and its attempt.
    async fn store_side_effects(&mut self, event: &NumberedEvent<'_>) -> sqlx::Result<()> {
        let projection = &self.projections[&event.run];
        let state = projection.state_of_new_attempts();
        event
            .pending
            .tests
            .insert(projection.number, state, self.connection)
            .await?;
        match &event.pending.event {
            RunEvent::BenchQuarantined { poi_id, message } => {
                let record = QuarantineRecord {
                    since: event.pending.at,
                    reason: Some(message.clone()),
                };
                record.upsert(poi_id).execute(self.connection).await?;
                self.result.topics.insert(Topic::Benches);
                self.notices.push(Notice::BenchQuarantined {
                    poi_id: poi_id.clone(),
                    reason: message.clone(),
                });
            }
            RunEvent::RunEnded { .. } if !projection.run.is_exploration => {
                self.notices.push(Notice::RunEnded(event.run));
            }
            RunEvent::RunStopping { .. } => {
                self.result.topics.insert(Topic::Work);
            }
            _ => {}
        }
        Ok(())
    }
}
