//! One transaction: numbers a batch's events, stores them, and brings the rows beside them up to date.

use std::collections::BTreeMap;

use sqlx::Connection as _;
use uuid::Uuid;

use super::{
    journal::{Entry, Write},
    ledger::Ledger,
    quarantines,
    rows::{self, EVENT_VERSION},
    sql::{Connection, Sql, json, sql, text},
};
use crate::model::{Quarantine, RunEvent, RunId, Step, Verdict};

type Ledgers = BTreeMap<RunId, Ledger>;

/// What a commit has to tell.
#[derive(Default)]
pub struct Committed {
    /// For each `Create`, the run that it stands for.
    pub created: Vec<RunId>,
    /// For each claim, what it got.
    pub claimed: Vec<Option<Step>>,
    /// The runs whose tasks have something to act on.
    pub stirred: Vec<RunId>,
}

pub async fn commit(connection: &mut Connection, batch: &[Write], daemon: Uuid) -> sqlx::Result<Committed> {
    let mut transaction = connection.begin_with("BEGIN IMMEDIATE").await?;
    let (mut committed, mut appended) = (Committed::default(), Vec::new());
    for write in batch {
        match write {
            Write::Append { run, entries, .. } => appended.extend(entries.iter().map(|entry| (*run, entry))),
            Write::Change { change, .. } => _ = change.clone().execute(&mut transaction).await?,
            Write::Create { run, .. } => {
                let id = run.insert(&mut transaction).await?;
                appended.extend((id == run.id).then_some((id, &run.first)));
                committed.created.push(id);
            }
        }
    }
    if !appended.is_empty() {
        let ledgers = append(&mut transaction, &appended, daemon).await?;
        committed.stirred =
            ledgers.values().filter(|ledger| ledger.is_stirred).map(|ledger| ledger.run.id).collect();
    }
    for write in batch {
        if let Write::Append { run, claim: Some(claim), .. } = write {
            committed.claimed.push(claim.make(*run, daemon, &mut transaction).await?);
        }
    }
    transaction.commit().await?;
    Ok(committed)
}

/// Writes something that changes nothing, to learn whether writing works.
pub async fn probe(connection: &mut Connection) -> sqlx::Result<()> {
    sql!("PRAGMA user_version = 0").execute(connection).await.map(drop)
}

async fn append(
    connection: &mut Connection,
    appended: &[(RunId, &Entry)],
    daemon: Uuid,
) -> sqlx::Result<Ledgers> {
    let mut ledgers = read_ledgers(connection, appended.iter().map(|(run, _)| *run).collect()).await?;
    let mut number = |run: RunId, entry: &Entry| ledgers.get_mut(&run)?.take(&entry.event, entry.at);
    let mut numbered: Vec<_> =
        appended.iter().filter_map(|&(run, entry)| Some((run, number(run, entry)?, entry))).collect();

    let end = |ledger: &mut Ledger| {
        let entry = Entry::now(ledger.ending()?);
        Some((ledger.run.id, ledger.take(&entry.event, entry.at)?, entry))
    };
    let endings: Vec<_> = ledgers.values_mut().filter_map(end).collect();
    numbered.extend(endings.iter().map(|(run, seq, entry)| (*run, *seq, entry)));

    for (run, _, entry) in &numbered {
        entry.tests.insert(*run, ledgers[run].state_of_new_attempts(), connection).await?;
        if let RunEvent::BenchQuarantined { poi_id, message } = &entry.event {
            let quarantine = Quarantine { since: entry.at, reason: message.clone() };
            quarantines::impose(poi_id, &quarantine).execute(connection).await?;
        }
    }
    insert_events(connection, &numbered).await?;
    update_attempts(connection, &ledgers, daemon).await?;
    update_runs(connection, &ledgers).await?;
    Ok(ledgers)
}

async fn read_ledgers(connection: &mut Connection, mut runs: Vec<RunId>) -> sqlx::Result<Ledgers> {
    runs.dedup();
    let found = rows::select_runs().then("id IN ").list(runs.into_iter().map(text)).fetch(connection).await?;
    found.iter().map(|row| rows::ledger(row).map(|ledger| (ledger.run.id, ledger))).collect()
}

async fn insert_events(connection: &mut Connection, events: &[(RunId, u64, &Entry)]) -> sqlx::Result<()> {
    let rows = events.iter().map(|&(run, seq, entry)| {
        [
            text(run).into(),
            seq.into(),
            text(entry.at).into(),
            entry.event.kind().into(),
            entry.event.step().map(|step| step.test).into(),
            EVENT_VERSION.into(),
            entry.body.as_str().into(),
        ]
    });
    Sql::for_rows(
        connection,
        "INSERT INTO events (run_id, seq, at, type, test, version, body)",
        rows.collect(),
        "",
    )
    .await
}

async fn update_attempts(connection: &mut Connection, ledgers: &Ledgers, daemon: Uuid) -> sqlx::Result<()> {
    let changed =
        ledgers.iter().flat_map(|(run, ledger)| ledger.attempts.iter().map(move |attempt| (run, attempt)));
    let rows = changed.map(|(run, (step, attempt))| {
        [
            text(run).into(),
            step.test.into(),
            step.attempt.into(),
            attempt.state.name().into(),
            attempt.poi_id.as_ref().map(text).into(),
            text(daemon).into(),
            attempt.verdict.map(Verdict::name).into(),
            attempt.reason.map(text).into(),
            attempt.first_event.into(),
            attempt.last_event.into(),
        ]
    });
    Sql::for_rows(
        connection,
        "INSERT INTO attempts (run_id, test, attempt, state, poi_id, daemon, verdict, reason, first_event, last_event)",
        rows.collect(),
        " ON CONFLICT (run_id, test, attempt) DO UPDATE SET
            state = excluded.state, verdict = excluded.verdict, reason = excluded.reason, daemon = excluded.daemon,
            poi_id = COALESCE(excluded.poi_id, attempts.poi_id),
            first_event = COALESCE(attempts.first_event, excluded.first_event), last_event = excluded.last_event",
    )
    .await
}

async fn update_runs(connection: &mut Connection, ledgers: &Ledgers) -> sqlx::Result<()> {
    let rows = ledgers.values().map(|Ledger { run, stopping, is_open, not_applicable, .. }| {
        [
            text(run.id).into(),
            run.state.name().into(),
            stopping.map(text).into(),
            run.verdict.map(Verdict::name).into(),
            run.probe.into(),
            run.waiting.as_deref().into(),
            run.held.as_ref().map(json).into(),
            run.counts.pass.into(),
            run.counts.fail.into(),
            run.counts.non_conclusive.into(),
            run.counts.not_run.into(),
            (*not_applicable).into(),
            run.last_event.into(),
            run.started_at.map(text).into(),
            run.ended_at.map(text).into(),
            run.tests.into(),
            run.poi_id.as_ref().map(text).into(),
            (*is_open).into(),
            json(&run.objections).into(),
        ]
    });
    Sql::for_rows(
        connection,
        "WITH new (id, state, stopping, verdict, probe, waiting, held, pass, fail, non_conclusive, not_run,
            not_applicable, last_event, started_at, ended_at, tests, poi_id, is_open, objections) AS (",
        rows.collect(),
        ") UPDATE runs SET
            state = new.state, stopping = new.stopping, verdict = new.verdict, probe = new.probe,
            waiting = new.waiting, held = new.held, pass = new.pass, fail = new.fail,
            non_conclusive = new.non_conclusive, not_run = new.not_run, not_applicable = new.not_applicable,
            last_event = new.last_event, started_at = new.started_at, ended_at = new.ended_at, tests = new.tests,
            poi_id = new.poi_id, is_open = new.is_open, objections = new.objections
        FROM new WHERE runs.id = new.id",
    )
    .await
}
