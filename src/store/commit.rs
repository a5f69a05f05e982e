//! One transaction: numbers a batch's events, stores them, and brings the rows beside them up to date.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem::take,
};

use super::{
    follow::Topic,
    journal::{Entry, Then, Write},
    ledger::Ledger,
    quarantines::Ruling,
    record, rows,
    sql::{sql, text},
    transaction::Transaction,
};
use crate::{
    model::{RunEvent, RunId, Step},
    text::join,
};

pub type Ledgers = BTreeMap<RunId, Ledger>;

/// What a commit has to tell.
#[derive(Default)]
pub struct Committed {
    /// For each `Create`, the run that it stands for.
    pub created: Vec<RunId>,
    /// For each `Change`, how many rows it touched.
    pub changed: Vec<u64>,
    /// For each claim, what it got.
    pub claimed: Vec<Option<Step>>,
    /// The events that sweeps made.
    pub swept: Vec<Entry>,
    /// The runs of which a `payment_started` came too late to be stored. Such a payment must not be sent.
    pub too_late: BTreeSet<RunId>,
    pub news: BTreeSet<Topic>,
}

/// All but the `COMMIT`. `known` has the ledgers that need not be read, and is wrong unless that follows.
pub async fn apply(
    transaction: &mut Transaction<'_>,
    batch: &[Write],
    daemon: u64,
    known: &mut Ledgers,
) -> sqlx::Result<Committed> {
    let mut committed = Committed::default();
    let (mut appended, mut sweeps, mut claims) = (Vec::new(), Vec::new(), Vec::new());
    for write in batch {
        match write {
            Write::Append { run, entries, then, .. } => {
                appended.extend(entries.iter().map(|entry| (*run, entry)));
                match then {
                    Some(Then::Claim(claim)) => claims.push((*run, claim)),
                    Some(Then::Sweep(sweep)) => sweeps.push((*run, sweep)),
                    None => {}
                }
            }
            Write::Change { change, news, .. } => {
                let rows = transaction.execute(change.clone()).await?;
                committed.news.extend(news.filter(|_| rows > 0));
                committed.changed.push(rows);
                // The change may have been to that run's row.
                if let Some(Topic::Events(run)) = news {
                    known.remove(run);
                }
            }
            Write::Create { run, .. } => {
                let id = run.insert(daemon, transaction).await?;
                appended.extend((id == run.id).then_some((id, &run.first)));
                committed.news.extend(run.is_shared.then_some(Topic::Work));
                committed.created.push(id);
            }
        }
    }
    let runs = appended.iter().map(|(run, _)| *run).chain(sweeps.iter().map(|(run, _)| *run));
    let mut ledgers = take_ledgers(transaction, runs.collect(), &appended, known).await?;
    append(transaction, &appended, daemon, &mut ledgers, &mut committed).await?;
    for (run, sweep) in sweeps {
        let Some(ledger) = ledgers.get(&run) else { continue };
        let entries: Vec<_> =
            sweep.endings(ledger.number, daemon, transaction).await?.into_iter().map(Entry::now).collect();
        let appended: Vec<_> = entries.iter().map(|entry| (run, entry)).collect();
        append(transaction, &appended, daemon, &mut ledgers, &mut committed).await?;
        committed.swept.extend(entries);
        committed.news.insert(Topic::Stirrings(run));
    }
    for (run, claim) in claims {
        committed.claimed.push(claim.make(run, daemon, transaction).await?);
    }
    known.extend(ledgers.into_iter().filter(|(_, ledger)| !ledger.run.state.has_ended()));
    Ok(committed)
}

/// On PostgreSQL this locks the runs, in the same order at every daemon.
async fn take_ledgers(
    transaction: &mut Transaction<'_>,
    mut runs: BTreeSet<RunId>,
    appended: &[(RunId, &Entry)],
    known: &mut Ledgers,
) -> sqlx::Result<Ledgers> {
    let mut ledgers: Ledgers = runs.iter().filter_map(|run| known.remove_entry(run)).collect();
    runs.retain(|run| !ledgers.contains_key(run));
    if !runs.is_empty() {
        let query = rows::select_runs().then("id IN ").list(runs.into_iter().map(text));
        let rows =
            transaction.fetch(query.then(transaction.dialect("", " ORDER BY id FOR NO KEY UPDATE"))).await?;
        let mut read = rows
            .iter()
            .map(|row| Ok((row.parsed("id")?, rows::ledger(row)?)))
            .collect::<sqlx::Result<_>>()?;
        read_ended_attempts(transaction, &mut read, appended).await?;
        ledgers.append(&mut read);
    }
    Ok(ledgers)
}

/// With SQLite a ledger is kept for later commits, and so needs all its run's attempts that have ended. With
/// PostgreSQL it serves one commit, and needs only those of the tests that these events are about.
async fn read_ended_attempts(
    transaction: &mut Transaction<'_>,
    ledgers: &mut Ledgers,
    appended: &[(RunId, &Entry)],
) -> sqlx::Result<()> {
    let select = sql!("SELECT run, test, attempt FROM attempts WHERE state IN ('retried', 'settled') AND ");
    let query = match transaction {
        Transaction::Sqlite(_) => select.then("run IN ").list(ledgers.values().map(|ledger| ledger.number)),
        Transaction::Postgres(_) => {
            let test =
                |(run, entry): &(RunId, &Entry)| Some((ledgers.get(run)?.number, entry.event.step()?.test));
            let tests: BTreeSet<_> = appended.iter().filter_map(test).collect();
            if tests.is_empty() {
                return Ok(());
            }
            let (runs, tests): (Vec<_>, Vec<_>) = tests.into_iter().unzip();
            select
                .with("(run, test) IN (SELECT * FROM unnest(string_to_array(", join(runs, ","))
                .with(", ',')::bigint[], string_to_array(", join(tests, ","))
                .then(", ',')::bigint[]))")
        }
    };
    let mut by_number: BTreeMap<_, _> = ledgers.values_mut().map(|ledger| (ledger.number, ledger)).collect();
    for row in transaction.fetch(query).await? {
        let step = Step { test: row.number("test")?, attempt: row.number("attempt")? };
        by_number.entry(row.number("run")?).and_modify(|ledger| _ = ledger.ended.insert(step));
    }
    Ok(())
}

async fn append(
    transaction: &mut Transaction<'_>,
    appended: &[(RunId, &Entry)],
    daemon: u64,
    ledgers: &mut Ledgers,
    Committed { too_late, news, .. }: &mut Committed,
) -> sqlx::Result<()> {
    let mut numbered = Vec::new();
    for &(run, entry) in appended {
        match ledgers.get_mut(&run).and_then(|ledger| ledger.take(&entry.event, entry.at)) {
            Some(seq) => numbered.push((run, seq, entry)),
            None => too_late.extend(matches!(entry.event, RunEvent::PaymentStarted { .. }).then_some(run)),
        }
    }

    let end = |ledger: &mut Ledger| {
        let entry = Entry::now(ledger.ending()?);
        Some((ledger.run.id, ledger.take(&entry.event, entry.at)?, entry))
    };
    let endings: Vec<_> = ledgers.values_mut().filter_map(end).collect();
    numbered.extend(endings.iter().map(|(run, seq, entry)| (*run, *seq, entry)));

    for (run, _, entry) in &numbered {
        entry.tests.insert(ledgers[run].number, ledgers[run].state_of_new_attempts(), transaction).await?;
        match &entry.event {
            RunEvent::BenchQuarantined { poi_id, message } => {
                let ruling = Ruling { since: entry.at, reason: Some(message.clone()) };
                transaction.execute(ruling.on(poi_id)).await?;
                news.insert(Topic::Benches);
            }
            RunEvent::RunStopping { .. } => _ = news.insert(Topic::Work),
            _ => {}
        }
    }
    record::write(transaction, &numbered, ledgers, daemon).await?;
    for (run, ledger) in ledgers {
        news.insert(Topic::Events(*run));
        news.extend(take(&mut ledger.changes).is_stirring.then_some(Topic::Stirrings(*run)));
    }
    Ok(())
}
