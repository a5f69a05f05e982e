//! The benches that are out of their pools.

use std::collections::BTreeMap;

use super::{
    Notice, Result, Store,
    backend::sql::{Sql, sql, text},
    topics::Topic,
    write::journal::{Change, OnFailure},
};
use crate::{
    model::{PoiId, Quarantine, Timestamp},
    store::backend::row::SqlRow,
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
        self.reason.clone().map(|reason| Quarantine {
            since: self.since,
            reason,
        })
    }

    pub(super) fn on(&self, id: &PoiId) -> Sql {
        sql!(
            "INSERT INTO quarantines (poi_id, since, reason) VALUES ($1, $2, $3)
            ON CONFLICT (poi_id) DO UPDATE SET since = excluded.since, reason = excluded.reason",
            id.as_str(),
            text(self.since),
            self.reason.clone()
        )
    }
}

impl Store {
    pub async fn set_quarantine(&self, id: &PoiId, record: &QuarantineRecord) -> Result<()> {
        self.health()?;
        let notice = record
            .reason
            .clone()
            .map(|reason| Notice::BenchQuarantined {
                poi_id: id.clone(),
                reason,
            });
        let change = Change {
            topic: Some(Topic::Benches),
            notice,
            on_failure: OnFailure::GiveUp,
            ..Change::new(vec![record.on(id)])
        };
        self.apply(change).await.map(drop)
    }

    pub async fn quarantines(&self) -> Result<BTreeMap<PoiId, QuarantineRecord>> {
        let entry = |row: &SqlRow| {
            // A bench stays out of its pools even if the time of its quarantine is damaged.
            let since = row
                .parsed("since")
                .unwrap_or(Timestamp(jiff::Timestamp::UNIX_EPOCH));
            Ok((
                row.parsed("poi_id")?,
                QuarantineRecord {
                    since,
                    reason: row.get("reason")?,
                },
            ))
        };
        let query = sql!("SELECT poi_id, since, reason FROM quarantines");
        Ok(self
            .read_intact("quarantines", query, entry)
            .await?
            .into_iter()
            .collect())
    }
}
