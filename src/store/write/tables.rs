//! The rows that a commit's events become.

use super::{
    pending::{EventBody, PendingEvent},
    projection::{Projections, RunProjection},
};
use crate::{
    model::{RunId, Verdict},
    store::{
        backend::{
            error::DatabaseResult,
            sql::{json, text},
            transaction::Transaction,
        },
        read::events::{EventColumns, PACKED_EVENT, PLAIN_EVENT},
    },
};

/// Stores numbered events, and what they have changed in these projections.
pub async fn write(
    transaction: &mut Transaction<'_>,
    events: &[(RunId, u64, &PendingEvent)],
    projections: &Projections,
    daemon: u64,
) -> DatabaseResult<()> {
    insert_events(transaction, events, projections).await?;
    update_attempts(transaction, projections, daemon).await?;
    update_progress(transaction, projections).await?;
    update_run_state(transaction, projections).await
}

async fn insert_events(
    transaction: &mut Transaction<'_>,
    events: &[(RunId, u64, &PendingEvent)],
    projections: &Projections,
) -> DatabaseResult<()> {
    let rows = events.iter().map(|&(run, seq, entry)| {
        let (version, plain, packed) = match &entry.body {
            EventBody::Plain(json) => (PLAIN_EVENT, json.as_str(), None),
            EventBody::Packed(packed) => (PACKED_EVENT, "", Some(packed)),
        };
        let columns = EventColumns {
            at: &text(entry.at),
            kind: entry.event.kind(),
            test: entry.event.attempt().map(|attempt| attempt.test),
            version,
            size: packed.map_or(plain.len(), |packed| packed.size) as u64,
            bytes: packed.map_or(plain.as_bytes(), |packed| &packed.bytes),
        };
        [
            projections[&run].number.into(),
            seq.into(),
            columns.at.into(),
            columns.kind.into(),
            columns.test.into(),
            version.into(),
            plain.into(),
            packed.map(|packed| packed.size).into(),
            packed.map(|packed| &packed.bytes[..]).into(),
            columns.checksum().into(),
        ]
    });
    transaction
        .insert_rows(
            "INSERT INTO events (run, seq, at, type, test, version, body, size, packed, checksum)",
            rows.collect(),
            "",
        )
        .await
}

async fn update_attempts(
    transaction: &mut Transaction<'_>,
    projections: &Projections,
    daemon: u64,
) -> DatabaseResult<()> {
    let changed = projections.values().flat_map(|projection| {
        projection
            .changes
            .attempts
            .iter()
            .map(|attempt| (projection.number, attempt))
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
    transaction.insert_rows(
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
async fn update_progress(
    transaction: &mut Transaction<'_>,
    projections: &Projections,
) -> DatabaseResult<()> {
    let rows = projections
        .values()
        .map(|RunProjection { number, run, .. }| {
            [
                (*number).into(),
                run.counts.pass.into(),
                run.counts.fail.into(),
                run.counts.non_conclusive.into(),
                run.counts.not_run.into(),
                run.not_applicable.into(),
                run.waived.into(),
                run.carried.into(),
                run.last_event.into(),
            ]
        });
    let columns = [
        "number",
        "pass",
        "fail",
        "non_conclusive",
        "not_run",
        "not_applicable",
        "waived",
        "carried",
        "last_event",
    ];
    transaction
        .update_rows("runs", columns, rows.collect())
        .await
}

async fn update_run_state(
    transaction: &mut Transaction<'_>,
    projections: &Projections,
) -> DatabaseResult<()> {
    let rows = projections
        .values()
        .filter(|projection| projection.changes.changes_state)
        .map(
            |RunProjection {
                 number,
                 run,
                 stopping,
                 is_open,
                 ..
             }| {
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
    let columns = [
        "number",
        "state",
        "stopping",
        "verdict",
        "probe",
        "waiting",
        "held",
        "started_at",
        "ended_at",
        "tests",
        "poi_id",
        "is_open",
        "objections",
    ];
    transaction
        .update_rows("runs", columns, rows.collect())
        .await
}
