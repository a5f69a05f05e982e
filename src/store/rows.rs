//! Between columns and types. Only text, integers and booleans are stored, which any database has.

use std::{collections::BTreeMap, error::Error, str::FromStr};

use serde::{Serialize, de::DeserializeOwned};
use sqlx::{Row, sqlite::SqliteRow};

use super::ledger::Ledger;
use crate::model::{Counts, Event, Run};

/// The format of the events that this version writes.
pub const EVENT_VERSION: u32 = 1;

/// Keeps a statement well below SQLite's limit on bound values.
pub const ROWS_PER_STATEMENT: usize = 500;

pub const RUN_COLUMNS: &str = "id, state, stopping, verdict, poi_id, suite, warnings, objections, is_open, probe, waiting, tests, pass, fail, \
    non_conclusive, not_run, not_applicable, last_event, created_at, started_at, ended_at";

pub fn text(value: impl ToString) -> String {
    value.to_string()
}

pub fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("stored types have only text keys")
}

pub fn parsed<T: FromStr<Err: Error + Send + Sync + 'static>>(
    row: &SqliteRow,
    column: &str,
) -> sqlx::Result<T> {
    row.try_get::<&str, _>(column)?.parse().map_err(sqlx::Error::decode)
}

fn optional<T: FromStr<Err: Error + Send + Sync + 'static>>(
    row: &SqliteRow,
    column: &str,
) -> sqlx::Result<Option<T>> {
    row.try_get::<Option<&str>, _>(column)?.map(str::parse).transpose().map_err(sqlx::Error::decode)
}

pub fn from_json<T: DeserializeOwned>(row: &SqliteRow, column: &str) -> sqlx::Result<T> {
    serde_json::from_str(row.try_get(column)?).map_err(sqlx::Error::decode)
}

pub fn run(row: &SqliteRow) -> sqlx::Result<Run> {
    Ok(Run {
        id: parsed(row, "id")?,
        state: parsed(row, "state")?,
        verdict: optional(row, "verdict")?,
        counts: Counts {
            pass: row.try_get("pass")?,
            fail: row.try_get("fail")?,
            non_conclusive: row.try_get("non_conclusive")?,
            not_run: row.try_get("not_run")?,
        },
        tests: row.try_get("tests")?,
        poi_id: optional(row, "poi_id")?,
        suite: row.try_get("suite")?,
        probe: row.try_get("probe")?,
        waiting: row.try_get("waiting")?,
        warnings: from_json(row, "warnings")?,
        objections: from_json(row, "objections")?,
        created_at: parsed(row, "created_at")?,
        started_at: optional(row, "started_at")?,
        ended_at: optional(row, "ended_at")?,
        last_event: row.try_get("last_event")?,
    })
}

pub fn ledger(row: &SqliteRow) -> sqlx::Result<Ledger> {
    Ok(Ledger {
        run: run(row)?,
        stopping: optional(row, "stopping")?,
        is_open: row.try_get("is_open")?,
        not_applicable: row.try_get("not_applicable")?,
        attempts: BTreeMap::new(),
    })
}

pub fn event(row: &SqliteRow) -> sqlx::Result<Event> {
    match row.try_get("version")? {
        EVENT_VERSION => {
            Ok(Event { seq: row.try_get("seq")?, at: parsed(row, "at")?, what: from_json(row, "body")? })
        }
        other => Err(sqlx::Error::Decode(
            format!("an event has format {other}, which this version does not know").into(),
        )),
    }
}
