//! The rows of runs and events, as types.

use std::collections::BTreeSet;

use crate::{
    model::{Counts, Event, Run, RunState},
    store::{
        backend::sql::{Sql, SqlRow, sql},
        write::projection::{Changes, RunProjection},
    },
};

/// The format of the events that this version writes.
pub const EVENT_VERSION: u32 = 1;

/// The start of a query for runs. The caller appends a condition.
pub fn select_runs() -> Sql {
    sql!(
        "SELECT number, id, state, stopping, verdict, poi_id, pool, suite, labels, priority, rerun_of, rejudge_of, warnings,
            objections, is_open, probe, waiting, held, tests, pass, fail, non_conclusive, not_run, not_applicable,
            waived, carried,
                resume_of, provenance, left_out, last_event, created_at, started_at, ended_at
        FROM runs WHERE "
    )
}

pub fn run(row: &SqlRow) -> sqlx::Result<Run> {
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

pub fn projection(row: &SqlRow) -> sqlx::Result<RunProjection> {
    Ok(RunProjection {
        number: row.number("number")?,
        run: run(row)?,
        stopping: row.optional("stopping")?,
        is_open: row.get("is_open")?,
        ended: BTreeSet::new(),
        changes: Changes::default(),
    })
}

pub fn event(row: &SqlRow) -> sqlx::Result<Event> {
    match row.number("version")? {
        EVENT_VERSION => {
            Ok(Event { seq: row.number("seq")?, at: row.parsed("at")?, what: row.json("body")? })
        }
        other => Err(sqlx::Error::Decode(
            format!("an event has format {other}, which this version does not know").into(),
        )),
    }
}
