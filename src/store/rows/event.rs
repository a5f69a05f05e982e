//! The rows of events. Each is compared with its checksum when it is read.

use sqlx::{Row, any::AnyRow};

use super::{checksum::checksum, damage::Damage, packed::unpack};
use crate::{
    model::{Event, RunId},
    store::database::{
        columns::Columns,
        error::bad_value,
        sql::{Sql, sql, text},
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
    fn of(row: &'a AnyRow) -> sqlx::Result<Self> {
        let bytes = match row.try_get("packed")? {
            Some(packed) => packed,
            None => row.text("body")?.as_bytes(),
        };
        Ok(Self {
            at: row.text("at")?,
            kind: row.text("type")?,
            test: row.number("test").ok(),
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

/// Adds the columns that [`read`] needs, apart from `test`, to a `SELECT`.
pub fn with_columns(select: Sql) -> Sql {
    select
        .then(", seq, version, packed, checksum, COALESCE(size, octet_length(body)) AS size")
        .text_columns(&["at", "type", "body"])
}

/// The start of a query for a run's events. The caller appends conditions.
pub fn select(run: RunId) -> Sql {
    let select = sql!(
        "SELECT test, (SELECT last_event FROM runs WHERE id = $1) AS last_event",
        text(run)
    );
    with_columns(select).then(" FROM events WHERE run = (SELECT number FROM runs WHERE id = $1)")
}

/// An event that matches its checksum and still cannot be read is an error, since the store is not
/// at fault.
pub fn read(row: &AnyRow) -> sqlx::Result<StoredEvent> {
    let event = match integrity(row) {
        Integrity::Intact => Some(parse(row)?),
        Integrity::Altered => None,
        Integrity::NoChecksum => parse(row).ok(),
    };
    let seq = row.number("seq")?;
    let test = row.number("test").ok();
    Ok(event.ok_or(DamagedEvent { seq, test }))
}

/// Looks for damage, and parses the event only if it has no checksum.
pub fn damage(row: &AnyRow) -> sqlx::Result<Option<DamagedEvent>> {
    match integrity(row) {
        Integrity::Intact => Ok(None),
        Integrity::Altered | Integrity::NoChecksum => Ok(read(row)?.err()),
    }
}

enum Integrity {
    Intact,
    Altered,
    /// The event is of format 1 or 2.
    NoChecksum,
}

fn integrity(row: &AnyRow) -> Integrity {
    let computed = EventColumns::of(row).map(|columns| columns.checksum());
    match row.optional_number::<u32>("checksum") {
        Ok(None) => Integrity::NoChecksum,
        Ok(stored) if stored == computed.ok() => Integrity::Intact,
        _ => Integrity::Altered,
    }
}

fn parse(row: &AnyRow) -> sqlx::Result<Event> {
    let json = unpack(row, "body")?;
    Ok(Event {
        seq: row.number("seq")?,
        at: row.parsed("at")?,
        what: serde_json::from_str(&json).map_err(bad_value)?,
    })
}
