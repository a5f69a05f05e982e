//! The rows of runs and events, as types.

use std::collections::BTreeSet;

use crate::{
    model::{Counts, Event, Run, RunId, RunState},
    store::{
        backend::{
            error::{DatabaseError, DatabaseResult},
            row::SqlRow,
            sql::{Sql, sql, text},
        },
        write::projection::{Changes, RunProjection},
    },
};

/// The values of an event's `version`.
pub const PLAIN_EVENT: u32 = 1;
pub const PACKED_EVENT: u32 = 2;

/// The start of a query for a run's events. The caller appends conditions.
pub fn select_events(run: RunId) -> Sql {
    sql!(
        "SELECT seq, at, version, body, packed, COALESCE(size, octet_length(body)) AS size,
                (SELECT last_event FROM runs WHERE id = $1) AS last_event
         FROM events WHERE run = (SELECT number FROM runs WHERE id = $1)",
        text(run)
    )
}

/// The start of a query for runs. The caller appends a condition.
pub fn select_runs() -> Sql {
    sql!(
        "SELECT number, id, state, stopping, verdict, poi_id, pool, suite, labels, priority, rerun_of, rejudge_of, warnings,
            objections, is_open, probe, waiting, held, tests, pass, fail, non_conclusive, not_run, not_applicable,
            waived, carried, resume_of, provenance, left_out, last_event, created_at, started_at, ended_at
        FROM runs WHERE NOT is_deleted AND "
    )
}

pub fn run(row: &SqlRow) -> DatabaseResult<Run> {
    let state: RunState = row.parsed("state")?;
    Ok(Run {
        id: row.parsed("id")?,
        state,
        is_stopping: !state.has_ended() && row.get::<Option<&str>>("stopping")?.is_some(),
        verdict: row.optional("verdict")?,
        counts: Counts {
            pass: row.number("pass")?,
            fail: row.number("fail")?,
            non_conclusive: row.number("non_conclusive")?,
            not_run: row.number("not_run")?,
        },
        waived: row.number("waived")?,
        not_applicable: row.number("not_applicable")?,
        carried: row.number("carried")?,
        tests: row.number("tests")?,
        poi_id: row.optional("poi_id")?,
        pool: row.get("pool")?,
        suite: row.get("suite")?,
        labels: row.json("labels")?,
        priority: row.number("priority")?,
        rerun_of: row.optional("rerun_of")?,
        rejudge_of: row.optional("rejudge_of")?,
        resume_of: row.optional("resume_of")?,
        provenance: row.json_or_default("provenance")?,
        probe: row.get("probe")?,
        waiting: row.get("waiting")?,
        held: row.json("held")?,
        warnings: row.json("warnings")?,
        left_out: row.json_or_default("left_out")?,
        objections: row.json("objections")?,
        created_at: row.parsed("created_at")?,
        started_at: row.optional("started_at")?,
        ended_at: row.optional("ended_at")?,
        last_event: row.number("last_event")?,
    })
}

pub fn projection(row: &SqlRow) -> DatabaseResult<RunProjection> {
    Ok(RunProjection {
        number: row.number("number")?,
        run: run(row)?,
        stopping: row.optional("stopping")?,
        is_open: row.get("is_open")?,
        ended: BTreeSet::new(),
        changes: Changes::default(),
    })
}

pub fn event(row: &SqlRow) -> DatabaseResult<Event> {
    match row.number("version")? {
        PLAIN_EVENT | PACKED_EVENT => {
            Ok(Event { seq: row.number("seq")?, at: row.parsed("at")?, what: row.unpacked_json("body")? })
        }
        other => {
            Err(DatabaseError::data(format!("an event has format {other}, which this version does not know")))
        }
    }
}
