//! The rows of quarantines.

use crate::{
    model::{PoiId, Quarantine, Timestamp},
    store::database::sql::{Sql, sql, text},
};

/// The latest quarantine or release of a bench. A release stays on record, so that a daemon that
/// had not yet read the quarantine still sees a change.
#[derive(PartialEq)]
pub struct QuarantineRecord {
    pub since: Timestamp,
    /// `None` for a release.
    pub reason: Option<String>,
}

impl QuarantineRecord {
    pub fn quarantine(&self) -> Option<Quarantine> {
        Some(Quarantine {
            since: self.since,
            reason: self.reason.clone()?,
        })
    }

    pub(in crate::store) fn upsert(&self, id: &PoiId) -> Sql {
        sql!(
            "INSERT INTO quarantines (poi_id, since, reason) VALUES ($1, $2, $3)
             ON CONFLICT (poi_id) DO UPDATE SET since = excluded.since, reason = excluded.reason",
            id.as_str(),
            text(self.since),
            self.reason.clone()
        )
    }
}
