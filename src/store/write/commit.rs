//! One transaction: it numbers a batch's events, stores them, and updates the rows of their runs
//! and attempts.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem::take,
};

use super::{
    journal::{AfterAppend, Change, Write},
    new_run::Ownership,
    origin::OriginError,
    pending::PendingEvent,
    projection::{Projections, RunProjection},
    tables,
};
use crate::{
    model::{AttemptId, RunEvent, RunId},
    store::{
        Notice, Subscribers,
        backend::{
            error::DatabaseResult,
            sql::{sql, text},
            transaction::Transaction,
        },
        quarantines::QuarantineRecord,
        read::rows,
        topics::Topic,
    },
    text::join,
};

/// The results of a commit.
#[derive(Default)]
pub struct Committed {
    /// For each `Create`, the ID of the run or why there is none.
    pub created: Vec<Result<RunId, OriginError>>,
    /// For each `Change`, how many rows it touched.
    pub changed: Vec<u64>,
    /// The attempt that was claimed, for each claim.
    pub claimed: Vec<Option<AttemptId>>,
    /// The events that sweeps made.
    pub swept: Vec<PendingEvent>,
    /// The runs of which a `payment_started` came too late to be stored. Such a payment must not be
    /// sent.
    pub too_late: BTreeSet<RunId>,
    pub topics: BTreeSet<Topic>,
    /// What the webhooks are told.
    notices: Vec<Notice>,
}

/// Does everything but the `COMMIT`. `known` caches projections between commits, and the caller
/// must clear it unless the commit succeeds.
pub async fn apply(
    transaction: &mut Transaction<'_>,
    batch: &[Write],
    subscribers: &Subscribers,
    daemon: u64,
    known: &mut Projections,
) -> DatabaseResult<Committed> {
    let mut committed = Committed::default();
    let (mut appended, mut sweeps, mut claims) = (Vec::new(), Vec::new(), Vec::new());
    for write in batch {
        match write {
            Write::Append {
                run, entries, then, ..
            } => {
                appended.extend(entries.iter().map(|entry| (*run, entry)));
                match then {
                    Some(AfterAppend::Claim(claim)) => claims.push((*run, claim)),
                    Some(AfterAppend::Sweep(sweep)) => sweeps.push((*run, sweep)),
                    None => {}
                }
            }
            Write::Change {
                change:
                    Change {
                        statements,
                        topic,
                        notice,
                        ..
                    },
                ..
            } => {
                let mut rows = 0;
                for statement in statements {
                    rows += transaction.execute(statement.clone()).await?;
                }
                committed.topics.extend(topic.filter(|_| rows > 0));
                committed
                    .notices
                    .extend(notice.clone().filter(|_| rows > 0));
                committed.changed.push(rows);
                // The change may have been to that run's row.
                if let Some(Topic::Events(run)) = topic {
                    known.remove(run);
                }
            }
            Write::Create { run, .. } => {
                let created = run.create(daemon, transaction).await?;
                if created.as_ref().is_ok_and(|id| *id == run.id) {
                    appended.push((run.id, &run.first));
                }
                committed
                    .topics
                    .extend((run.ownership == Ownership::Shared).then_some(Topic::Work));
                committed.created.push(created);
            }
        }
    }
    let runs = appended
        .iter()
        .map(|(run, _)| *run)
        .chain(sweeps.iter().map(|(run, _)| *run));
    let mut projections = take_projections(transaction, runs.collect(), &appended, known).await?;
    append(
        transaction,
        &appended,
        daemon,
        &mut projections,
        &mut committed,
    )
    .await?;
    for (run, sweep) in sweeps {
        let Some(projection) = projections.get(&run) else {
            continue;
        };
        let entries: Vec<_> = sweep
            .endings(projection.number, daemon, transaction)
            .await?
            .into_iter()
            .map(PendingEvent::now)
            .collect();
        let appended: Vec<_> = entries.iter().map(|entry| (run, entry)).collect();
        append(
            transaction,
            &appended,
            daemon,
            &mut projections,
            &mut committed,
        )
        .await?;
        committed.swept.extend(entries);
        committed.topics.insert(Topic::Control(run));
    }
    for (run, claim) in claims {
        committed
            .claimed
            .push(claim.make(run, daemon, transaction).await?);
    }
    for notice in &committed.notices {
        committed
            .topics
            .extend(subscribers.tell(notice, transaction).await?);
    }
    known.extend(
        projections
            .into_iter()
            .filter(|(_, projection)| !projection.run.state.has_ended()),
    );
    Ok(committed)
}

/// On PostgreSQL this locks the runs, in the same order at every daemon.
async fn take_projections(
    transaction: &mut Transaction<'_>,
    mut runs: BTreeSet<RunId>,
    appended: &[(RunId, &PendingEvent)],
    known: &mut Projections,
) -> DatabaseResult<Projections> {
    let mut projections: Projections = runs
        .iter()
        .filter_map(|run| known.remove_entry(run))
        .collect();
    runs.retain(|run| !projections.contains_key(run));
    if !runs.is_empty() {
        let query = rows::select_runs()
            .then("id IN ")
            .list(runs.into_iter().map(text));
        let rows = transaction
            .fetch(query.then(transaction.dialect("", " ORDER BY id FOR NO KEY UPDATE")))
            .await?;
        let mut read = rows
            .iter()
            .map(|row| Ok((row.parsed("id")?, rows::projection(row)?)))
            .collect::<DatabaseResult<_>>()?;
        read_ended_attempts(transaction, &mut read, appended).await?;
        projections.append(&mut read);
    }
    Ok(projections)
}

/// With SQLite a projection is kept for later commits, and so needs all its run's attempts that
/// have ended. With PostgreSQL it serves one commit, and needs only those of the tests that these
/// events are about.
async fn read_ended_attempts(
    transaction: &mut Transaction<'_>,
    projections: &mut Projections,
    appended: &[(RunId, &PendingEvent)],
) -> DatabaseResult<()> {
    let select =
        sql!("SELECT run, test, attempt FROM attempts WHERE state IN ('retried', 'settled') AND ");
    let query = match transaction {
        Transaction::Sqlite(_) => select
            .then("run IN ")
            .list(projections.values().map(|projection| projection.number)),
        Transaction::Postgres(_) => {
            let test = |(run, entry): &(RunId, &PendingEvent)| {
                Some((projections.get(run)?.number, entry.event.attempt()?.test))
            };
            let tests: BTreeSet<_> = appended.iter().filter_map(test).collect();
            if tests.is_empty() {
                return Ok(());
            }
            let (runs, tests): (Vec<_>, Vec<_>) = tests.into_iter().unzip();
            select
                .with(
                    "(run, test) IN (SELECT * FROM unnest(string_to_array(",
                    join(runs, ","),
                )
                .with(", ',')::bigint[], string_to_array(", join(tests, ","))
                .then(", ',')::bigint[]))")
        }
    };
    let mut by_number: BTreeMap<_, _> = projections
        .values_mut()
        .map(|projection| (projection.number, projection))
        .collect();
    for row in transaction.fetch(query).await? {
        let attempt = AttemptId {
            test: row.number("test")?,
            number: row.number("attempt")?,
        };
        by_number
            .entry(row.number("run")?)
            .and_modify(|projection| _ = projection.ended.insert(attempt));
    }
    Ok(())
}

async fn append(
    transaction: &mut Transaction<'_>,
    appended: &[(RunId, &PendingEvent)],
    daemon: u64,
    projections: &mut Projections,
    Committed {
        too_late,
        topics,
        notices,
        ..
    }: &mut Committed,
) -> DatabaseResult<()> {
    let mut numbered = Vec::new();
    for &(run, entry) in appended {
        match projections
            .get_mut(&run)
            .and_then(|projection| projection.apply(&entry.event, entry.at))
        {
            Some(seq) => numbered.push((run, seq, entry)),
            None => too_late
                .extend(matches!(entry.event, RunEvent::PaymentStarted { .. }).then_some(run)),
        }
    }

    let end = |projection: &mut RunProjection| {
        let entry = PendingEvent::now(projection.final_event()?);
        Some((
            projection.run.id,
            projection.apply(&entry.event, entry.at)?,
            entry,
        ))
    };
    let endings: Vec<_> = projections.values_mut().filter_map(end).collect();
    numbered.extend(endings.iter().map(|(run, seq, entry)| (*run, *seq, entry)));

    for (run, _, entry) in &numbered {
        entry
            .tests
            .insert(
                projections[run].number,
                projections[run].state_of_new_attempts(),
                transaction,
            )
            .await?;
        match &entry.event {
            RunEvent::BenchQuarantined { poi_id, message } => {
                let record = QuarantineRecord {
                    since: entry.at,
                    reason: Some(message.clone()),
                };
                transaction.execute(record.on(poi_id)).await?;
                topics.insert(Topic::Benches);
                notices.push(Notice::BenchQuarantined {
                    poi_id: poi_id.clone(),
                    reason: message.clone(),
                });
            }
            RunEvent::RunEnded { .. } => notices.push(Notice::RunEnded(*run)),
            RunEvent::RunStopping { .. } => _ = topics.insert(Topic::Work),
            _ => {}
        }
    }
    tables::write(transaction, &numbered, projections, daemon).await?;
    for (run, projection) in projections {
        topics.insert(Topic::Events(*run));
        topics.extend(
            take(&mut projection.changes)
                .affects_control
                .then_some(Topic::Control(*run)),
        );
    }
    Ok(())
}
