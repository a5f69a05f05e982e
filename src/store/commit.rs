//! One transaction: numbers a batch's events, stores them, and brings the rows beside them up to date.

use std::collections::HashMap;

use sqlx::{Connection, QueryBuilder, Sqlite, SqliteConnection};
use uuid::Uuid;

use super::{
    journal::{Entry, Write},
    ledger::Ledger,
    rows::{self, EVENT_VERSION, ROWS_PER_STATEMENT, RUN_COLUMNS, text},
};
use crate::model::{RunId, Verdict};

/// Gives the ID of the run that each `Create` stands for.
pub async fn commit(
    connection: &mut SqliteConnection,
    batch: &[Write],
    daemon: Uuid,
) -> sqlx::Result<Vec<RunId>> {
    let mut transaction = connection.begin_with("BEGIN IMMEDIATE").await?;
    let (mut created, mut appended) = (Vec::new(), Vec::new());
    for write in batch {
        match write {
            Write::Append { run, entries, .. } => appended.push((*run, entries.as_slice())),
            Write::Change { change, .. } => change.apply(&mut transaction).await?,
            Write::Create { run, .. } => {
                let id = run.insert(&mut transaction).await?;
                if id == run.id {
                    appended.push((id, std::slice::from_ref(&run.first)));
                }
                created.push(id);
            }
        }
    }
    if !appended.is_empty() {
        append(&mut transaction, &appended, daemon).await?;
    }
    transaction.commit().await?;
    Ok(created)
}

/// Writes something that changes nothing, to learn whether writing works.
pub async fn probe(connection: &mut SqliteConnection) -> sqlx::Result<()> {
    sqlx::query("PRAGMA user_version = 0").execute(connection).await.map(drop)
}

async fn append(
    connection: &mut SqliteConnection,
    appended: &[(RunId, &[Entry])],
    daemon: Uuid,
) -> sqlx::Result<()> {
    let mut ledgers = read_ledgers(connection, appended).await?;
    let mut number = |run: RunId, entry: &Entry| ledgers.get_mut(&run)?.take(&entry.event, entry.at);
    let entries = appended.iter().flat_map(|(run, entries)| entries.iter().map(|entry| (*run, entry)));
    let mut numbered: Vec<_> =
        entries.filter_map(|(run, entry)| Some((run, number(run, entry)?, entry))).collect();

    let end = |ledger: &mut Ledger| {
        let entry = Entry::now(ledger.ending()?);
        Some((ledger.run.id, ledger.take(&entry.event, entry.at)?, entry))
    };
    let endings: Vec<_> = ledgers.values_mut().filter_map(end).collect();
    numbered.extend(endings.iter().map(|(run, seq, entry)| (*run, *seq, entry)));

    for (run, _, entry) in &numbered {
        entry.tests.insert(*run, connection).await?;
    }
    insert_events(connection, &numbered).await?;
    update_attempts(connection, &ledgers, daemon).await?;
    update_runs(connection, &ledgers).await
}

async fn read_ledgers(
    connection: &mut SqliteConnection,
    appended: &[(RunId, &[Entry])],
) -> sqlx::Result<HashMap<RunId, Ledger>> {
    let mut query = QueryBuilder::<Sqlite>::new(format!("SELECT {RUN_COLUMNS} FROM runs WHERE id IN ("));
    let mut ids = query.separated(", ");
    for (run, _) in appended {
        ids.push_bind(text(run));
    }
    let found = query.push(")").build().fetch_all(connection).await?;
    found.iter().map(|row| rows::ledger(row).map(|ledger| (ledger.run.id, ledger))).collect()
}

async fn insert_events(
    connection: &mut SqliteConnection,
    events: &[(RunId, u64, &Entry)],
) -> sqlx::Result<()> {
    for chunk in events.chunks(ROWS_PER_STATEMENT) {
        let mut query =
            QueryBuilder::<Sqlite>::new("INSERT INTO events (run_id, seq, at, type, test, version, body) ");
        query.push_values(chunk, |mut row, (run, seq, entry)| {
            row.push_bind(text(run))
                .push_bind(seq.cast_signed())
                .push_bind(text(entry.at))
                .push_bind(entry.event.kind())
                .push_bind(entry.event.step().map(|step| step.test))
                .push_bind(EVENT_VERSION)
                .push_bind(&entry.body);
        });
        query.build().execute(&mut *connection).await?;
    }
    Ok(())
}

async fn update_attempts(
    connection: &mut SqliteConnection,
    ledgers: &HashMap<RunId, Ledger>,
    daemon: Uuid,
) -> sqlx::Result<()> {
    let changed: Vec<_> = ledgers
        .iter()
        .flat_map(|(run, ledger)| ledger.attempts.iter().map(move |attempt| (run, attempt)))
        .collect();
    for chunk in changed.chunks(ROWS_PER_STATEMENT) {
        let mut query = QueryBuilder::<Sqlite>::new(
            "INSERT INTO attempts (run_id, test, attempt, state, poi_id, daemon, verdict, reason, first_event, last_event) ",
        );
        query.push_values(chunk, |mut row, (run, (step, attempt))| {
            row.push_bind(text(run))
                .push_bind(step.test)
                .push_bind(step.attempt)
                .push_bind(attempt.state.name())
                .push_bind(attempt.poi_id.as_ref().map(text))
                .push_bind(text(daemon))
                .push_bind(attempt.verdict.map(Verdict::name))
                .push_bind(attempt.reason.map(text))
                .push_bind(attempt.first_event.cast_signed())
                .push_bind(attempt.last_event.cast_signed());
        });
        query.push(
            " ON CONFLICT (run_id, test, attempt) DO UPDATE SET
                state = excluded.state, verdict = excluded.verdict, reason = excluded.reason,
                poi_id = COALESCE(attempts.poi_id, excluded.poi_id),
                daemon = COALESCE(attempts.daemon, excluded.daemon),
                first_event = COALESCE(attempts.first_event, excluded.first_event),
                last_event = excluded.last_event",
        );
        query.build().execute(&mut *connection).await?;
    }
    Ok(())
}

async fn update_runs(
    connection: &mut SqliteConnection,
    ledgers: &HashMap<RunId, Ledger>,
) -> sqlx::Result<()> {
    if ledgers.is_empty() {
        return Ok(());
    }
    let mut query = QueryBuilder::<Sqlite>::new(
        "WITH new (id, state, stopping, verdict, probe, waiting, pass, fail, non_conclusive, not_run,
                   not_applicable, last_event, started_at, ended_at, tests, poi_id, is_open, objections) AS (",
    );
    query.push_values(ledgers.values(), |mut row, Ledger { run, stopping, is_open, not_applicable, .. }| {
        row.push_bind(text(run.id))
            .push_bind(run.state.name())
            .push_bind(stopping.map(text))
            .push_bind(run.verdict.map(Verdict::name))
            .push_bind(run.probe)
            .push_bind(&run.waiting)
            .push_bind(run.counts.pass)
            .push_bind(run.counts.fail)
            .push_bind(run.counts.non_conclusive)
            .push_bind(run.counts.not_run)
            .push_bind(not_applicable)
            .push_bind(run.last_event.cast_signed())
            .push_bind(run.started_at.map(text))
            .push_bind(run.ended_at.map(text))
            .push_bind(run.tests)
            .push_bind(run.poi_id.as_ref().map(text))
            .push_bind(is_open)
            .push_bind(rows::json(&run.objections));
    });
    query.push(
        ") UPDATE runs SET
            state = new.state, stopping = new.stopping, verdict = new.verdict, probe = new.probe,
            waiting = new.waiting, pass = new.pass, fail = new.fail, non_conclusive = new.non_conclusive,
            not_run = new.not_run, not_applicable = new.not_applicable, last_event = new.last_event,
            started_at = new.started_at, ended_at = new.ended_at, tests = new.tests, poi_id = new.poi_id,
            is_open = new.is_open, objections = new.objections
        FROM new WHERE runs.id = new.id",
    );
    query.build().execute(connection).await.map(drop)
}
