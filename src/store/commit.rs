//! One transaction: numbers a batch's events, stores them, and brings the rows beside them up to date.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    journal::{Entry, Write},
    ledger::{Changes, Ledger},
    quarantines,
    rows::{self, EVENT_VERSION},
    sql::{Connection, json, sql, text},
    transaction::Transaction,
};
use crate::model::{Quarantine, RunEvent, RunId, Step, Verdict};

pub type Ledgers = BTreeMap<RunId, Ledger>;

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

/// `known` has the ledgers that earlier commits left, which spares reading them. It is wrong after an error.
pub async fn commit(
    connection: &mut Connection,
    batch: &[Write],
    daemon: u64,
    known: &mut Ledgers,
) -> sqlx::Result<Committed> {
    let mut transaction = Transaction::begin(connection);
    let (mut committed, mut appended) = (Committed::default(), Vec::new());
    for write in batch {
        match write {
            Write::Append { run, entries, .. } => appended.extend(entries.iter().map(|entry| (*run, entry))),
            Write::Change { change, .. } => _ = transaction.execute(change.clone()).await?,
            Write::Create { run, .. } => {
                let id = run.insert(&mut transaction).await?;
                appended.extend((id == run.id).then_some((id, &run.first)));
                committed.created.push(id);
            }
        }
    }
    let mut ledgers =
        take_ledgers(&mut transaction, appended.iter().map(|(run, _)| *run).collect(), known).await?;
    append(&mut transaction, &appended, daemon, &mut ledgers).await?;
    committed.stirred =
        ledgers.values().filter(|ledger| ledger.changes.is_stirring).map(|ledger| ledger.run.id).collect();
    ledgers.retain(|_, ledger| !ledger.run.state.has_ended());
    known.extend(
        ledgers.into_iter().map(|(run, ledger)| (run, Ledger { changes: Changes::default(), ..ledger })),
    );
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
    transaction: &mut Transaction<'_>,
    appended: &[(RunId, &Entry)],
    daemon: u64,
    ledgers: &mut Ledgers,
) -> sqlx::Result<()> {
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
        entry.tests.insert(ledgers[run].number, ledgers[run].state_of_new_attempts(), transaction).await?;
        if let RunEvent::BenchQuarantined { poi_id, message } = &entry.event {
            let quarantine = Quarantine { since: entry.at, reason: message.clone() };
            transaction.execute(quarantines::impose(poi_id, &quarantine)).await?;
        }
    }
    insert_events(transaction, &numbered, ledgers).await?;
    update_attempts(transaction, ledgers, daemon).await?;
    update_progress(transaction, ledgers).await?;
    update_headings(transaction, ledgers).await
}

async fn take_ledgers(
    transaction: &mut Transaction<'_>,
    mut runs: BTreeSet<RunId>,
    known: &mut Ledgers,
) -> sqlx::Result<Ledgers> {
    let mut ledgers: Ledgers = runs.iter().filter_map(|run| known.remove_entry(run)).collect();
    runs.retain(|run| !ledgers.contains_key(run));
    if !runs.is_empty() {
        for row in
            transaction.fetch(rows::select_runs().then("id IN ").list(runs.into_iter().map(text))).await?
        {
            ledgers.insert(row.parsed("id")?, rows::ledger(&row)?);
        }
    }
    Ok(ledgers)
}

async fn insert_events(
    transaction: &mut Transaction<'_>,
    events: &[(RunId, u64, &Entry)],
    ledgers: &Ledgers,
) -> sqlx::Result<()> {
    let rows = events.iter().map(|&(run, seq, entry)| {
        [
            ledgers[&run].number.into(),
            seq.into(),
            text(entry.at).into(),
            entry.event.kind().into(),
            entry.event.step().map(|step| step.test).into(),
            EVENT_VERSION.into(),
            entry.body.as_str().into(),
        ]
    });
    transaction
        .for_rows("INSERT INTO events (run, seq, at, type, test, version, body)", rows.collect(), "")
        .await
}

async fn update_attempts(
    transaction: &mut Transaction<'_>,
    ledgers: &Ledgers,
    daemon: u64,
) -> sqlx::Result<()> {
    let changed = ledgers
        .values()
        .flat_map(|ledger| ledger.changes.attempts.iter().map(|attempt| (ledger.number, attempt)));
    let rows = changed.map(|(run, (step, attempt))| {
        [
            run.into(),
            step.test.into(),
            step.attempt.into(),
            attempt.state.name().into(),
            attempt.poi_id.as_ref().map(text).into(),
            daemon.into(),
            attempt.verdict.map(Verdict::name).into(),
            attempt.reason.map(text).into(),
            attempt.first_event.into(),
            attempt.last_event.into(),
        ]
    });
    transaction.for_rows(
        "INSERT INTO attempts (run, test, attempt, state, poi_id, daemon, verdict, reason, first_event, last_event)",
        rows.collect(),
        " ON CONFLICT (run, test, attempt) DO UPDATE SET
            state = excluded.state, verdict = excluded.verdict, reason = excluded.reason, daemon = excluded.daemon,
            poi_id = COALESCE(excluded.poi_id, attempts.poi_id),
            first_event = COALESCE(attempts.first_event, excluded.first_event), last_event = excluded.last_event",
    )
    .await
}

/// The columns that every test changes. No index has them.
async fn update_progress(transaction: &mut Transaction<'_>, ledgers: &Ledgers) -> sqlx::Result<()> {
    let rows = ledgers.values().map(|Ledger { number, run, not_applicable, .. }| {
        [
            (*number).into(),
            run.counts.pass.into(),
            run.counts.fail.into(),
            run.counts.non_conclusive.into(),
            run.counts.not_run.into(),
            (*not_applicable).into(),
            run.last_event.into(),
        ]
    });
    transaction
        .for_rows(
            "WITH new (number, pass, fail, non_conclusive, not_run, not_applicable, last_event) AS (",
            rows.collect(),
            ") UPDATE runs SET
            pass = new.pass, fail = new.fail, non_conclusive = new.non_conclusive, not_run = new.not_run,
            not_applicable = new.not_applicable, last_event = new.last_event
        FROM new WHERE runs.number = new.number",
        )
        .await
}

async fn update_headings(transaction: &mut Transaction<'_>, ledgers: &Ledgers) -> sqlx::Result<()> {
    let rows = ledgers.values().filter(|ledger| ledger.changes.is_beyond_progress).map(
        |Ledger { number, run, stopping, is_open, .. }| {
            [
                (*number).into(),
                run.state.name().into(),
                stopping.map(text).into(),
                run.verdict.map(Verdict::name).into(),
                run.probe.into(),
                run.waiting.as_deref().into(),
                run.held.as_ref().map(json).into(),
                run.started_at.map(text).into(),
                run.ended_at.map(text).into(),
                run.tests.into(),
                run.poi_id.as_ref().map(text).into(),
                (*is_open).into(),
                json(&run.objections).into(),
            ]
        },
    );
    transaction.for_rows(
        "WITH new (number, state, stopping, verdict, probe, waiting, held, started_at, ended_at, tests, poi_id, is_open,
            objections) AS (",
        rows.collect(),
        ") UPDATE runs SET
            state = new.state, stopping = new.stopping, verdict = new.verdict, probe = new.probe,
            waiting = new.waiting, held = new.held, started_at = new.started_at, ended_at = new.ended_at,
            tests = new.tests, poi_id = new.poi_id, is_open = new.is_open, objections = new.objections
        FROM new WHERE runs.number = new.number",
    )
    .await
}
