//! The rows that a commit's events become.

use super::{
    pending::PendingEvent,
    projection::{Projections, RunProjection},
};
use crate::{
    model::{RunId, Verdict},
    store::{
        backend::{
            sql::{json, text},
            transaction::Transaction,
        },
        read::rows::EVENT_VERSION,
    },
};

/// Stores numbered events, and what they have changed in these projections.
pub async fn write(
    transaction: &mut Transaction<'_>,
    events: &[(RunId, u64, &PendingEvent)],
    projections: &Projections,
    daemon: u64,
) -> sqlx::Result<()> {
    insert_events(transaction, events, projections).await?;
    update_attempts(transaction, projections, daemon).await?;
    update_progress(transaction, projections).await?;
    update_run_state(transaction, projections).await
}

async fn insert_events(
    transaction: &mut Transaction<'_>,
    events: &[(RunId, u64, &PendingEvent)],
    projections: &Projections,
) -> sqlx::Result<()> {
    let rows = events.iter().map(|&(run, seq, entry)| {
        [
            projections[&run].number.into(),
            seq.into(),
            text(entry.at).into(),
            entry.event.kind().into(),
            entry.event.attempt().map(|attempt| attempt.test).into(),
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
    projections: &Projections,
    daemon: u64,
) -> sqlx::Result<()> {
    let changed = projections.values().flat_map(|projection| {
        projection.changes.attempts.iter().map(|attempt| (projection.number, attempt))
    });
    let rows = changed.map(|(run, (attempt, row))| {
        [
            run.into(),
            attempt.test.into(),
            attempt.number.into(),
            row.state.name().into(),
            row.poi_id.as_ref().map(text).into(),
            daemon.into(),
            row.verdict.map(Verdict::name).into(),
            row.reason.map(text).into(),
            row.is_waived.into(),
            row.carried_from.map(text).into(),
            row.has_checks.into(),
            row.first_event.into(),
            row.last_event.into(),
        ]
    });
    transaction.for_rows(
        "INSERT INTO attempts (run, test, attempt, state, poi_id, daemon, verdict, reason, is_waived, carried_from,
                               has_checks, first_event, last_event)",
        rows.collect(),
        " ON CONFLICT (run, test, attempt) DO UPDATE SET
            state = excluded.state, verdict = excluded.verdict, reason = excluded.reason, daemon = excluded.daemon,
            is_waived = excluded.is_waived, carried_from = excluded.carried_from,
            has_checks = attempts.has_checks OR excluded.has_checks,
            poi_id = COALESCE(excluded.poi_id, attempts.poi_id),
            first_event = COALESCE(attempts.first_event, excluded.first_event), last_event = excluded.last_event",
    )
    .await
}

/// Updates the columns that every test changes. No index covers them.
async fn update_progress(transaction: &mut Transaction<'_>, projections: &Projections) -> sqlx::Result<()> {
    let rows = projections.values().map(|RunProjection { number, run, .. }| {
        [
            (*number).into(),
            run.counts.pass.into(),
            run.counts.fail.into(),
            run.counts.non_conclusive.into(),
            run.counts.not_run.into(),
            run.not_applicable.into(),
            run.waived.into(),
            run.last_event.into(),
        ]
    });
    transaction
        .for_rows(
            "WITH new (number, pass, fail, non_conclusive, not_run, not_applicable, waived, last_event) AS (",
            rows.collect(),
            ") UPDATE runs SET
            pass = new.pass, fail = new.fail, non_conclusive = new.non_conclusive, not_run = new.not_run,
            not_applicable = new.not_applicable, waived = new.waived, last_event = new.last_event
        FROM new WHERE runs.number = new.number",
        )
        .await
}

async fn update_run_state(transaction: &mut Transaction<'_>, projections: &Projections) -> sqlx::Result<()> {
    let rows = projections.values().filter(|projection| projection.changes.changes_state).map(
        |RunProjection { number, run, stopping, is_open, .. }| {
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
