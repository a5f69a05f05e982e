//! The rows of events. Each is compared with its checksum when it is read.

use crate::{
    model::{Event, RunId},
    store::{
        Damage,
        backend::{
            checksum::checksum,
            error::DatabaseResult,
            row::SqlRow,
            sql::{Sql, sql, text},
        },
    },
};

/// The values of an event's `version`.
pub const PLAIN_EVENT: u32 = 1;
pub const PACKED_EVENT: u32 = 2;

/// The columns that an event's checksum covers.
pub struct EventColumns<'a> {
    pub at: &'a str,
    pub kind: &'a str,
    pub test: Option<u32>,
    pub version: u32,
    /// The length of the JSON.
    pub size: u64,
    /// The JSON, which is compressed if the version says so.
    pub bytes: &'a [u8],
}

impl<'a> EventColumns<'a> {
    fn of(row: &'a SqlRow) -> DatabaseResult<Self> {
        let bytes = match row.get("packed")? {
            Some(packed) => packed,
            None => row.get::<&str>("body")?.as_bytes(),
        };
        Ok(Self {
            at: row.get("at")?,
            kind: row.get("type")?,
            test: test_of(row),
            version: row.number("version")?,
            size: row.number("size")?,
            bytes,
        })
    }

    pub fn checksum(&self) -> u32 {
        checksum(&[
            self.at.as_bytes(),
            self.kind.as_bytes(),
            &self.test.map_or(-1, i64::from).to_be_bytes(),
            &self.version.to_be_bytes(),
            &self.size.to_be_bytes(),
            self.bytes,
        ])
    }
}

/// An event that is not as it was written.
pub struct DamagedEvent {
    pub seq: u64,
    pub test: Option<u32>,
}

impl DamagedEvent {
    pub fn in_run(&self, run: RunId) -> Damage {
        Damage {
            run,
            test: self.test,
            part: format!("event {}", self.seq),
        }
    }
}

pub type StoredEvent = Result<Event, DamagedEvent>;

/// The start of a query for a run's events. The caller appends conditions.
pub fn select(run: RunId) -> Sql {
    sql!(
        "SELECT seq, at, type, test, version, body, packed, COALESCE(size, octet_length(body)) AS size, checksum,
                (SELECT last_event FROM runs WHERE id = $1) AS last_event
         FROM events WHERE run = (SELECT number FROM runs WHERE id = $1)",
        text(run)
    )
}

/// An event that matches its checksum and still cannot be read is an error, since the store is not
/// at fault.
pub fn read(row: &SqlRow) -> DatabaseResult<StoredEvent> {
    let event = match matches_checksum(row) {
        Some(true) => Some(parse(row)?),
        Some(false) => None,
        None => parse(row).ok(),
    };
    Ok(event.ok_or(DamagedEvent {
        seq: row.number("seq")?,
        test: test_of(row),
    }))
}

/// Looks for damage, and parses the event only if it has no checksum.
pub fn damage(row: &SqlRow) -> DatabaseResult<Option<DamagedEvent>> {
    if matches_checksum(row) == Some(true) {
        Ok(None)
    } else {
        Ok(read(row)?.err())
    }
}

/// Returns `None` for an event of format 1 or 2, which has no checksum.
fn matches_checksum(row: &SqlRow) -> Option<bool> {
    let Ok(stored) = row.get::<Option<i64>>("checksum") else {
        return Some(false);
    };
    let stored = stored?;
    Some(EventColumns::of(row).is_ok_and(|columns| i64::from(columns.checksum()) == stored))
}

fn parse(row: &SqlRow) -> DatabaseResult<Event> {
    Ok(Event {
        seq: row.number("seq")?,
        at: row.parsed("at")?,
        what: row.unpacked_json("body")?,
    })
}

fn test_of(row: &SqlRow) -> Option<u32> {
    row.number("test").ok()
}
