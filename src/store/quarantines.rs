//! The benches that are out of their pools.

use std::collections::BTreeMap;

use super::{
    Result, Store,
    follow::Topic,
    sql::{Row, Sql, sql, text},
};
use crate::model::{PoiId, Quarantine};

pub(super) fn impose(id: &PoiId, Quarantine { since, reason }: &Quarantine) -> Sql {
    sql!(
        "INSERT INTO quarantines (poi_id, since, reason) VALUES ($1, $2, $3)
        ON CONFLICT (poi_id) DO UPDATE SET since = excluded.since, reason = excluded.reason",
        id.as_str(),
        text(since),
        reason.as_str()
    )
}

impl Store {
    /// `None` releases the bench.
    pub async fn set_quarantine(&self, id: &PoiId, quarantine: Option<&Quarantine>) -> Result<()> {
        self.health()?;
        let release = || sql!("DELETE FROM quarantines WHERE poi_id = $1", id.as_str());
        self.change(
            quarantine.map_or_else(release, |quarantine| impose(id, quarantine)),
            Some(Topic::Benches),
        )
        .await
        .map(drop)
    }

    pub async fn quarantines(&self) -> Result<BTreeMap<PoiId, Quarantine>> {
        let entry = |row: &Row| {
            Ok((
                row.parsed("poi_id")?,
                Quarantine { since: row.parsed("since")?, reason: row.get("reason")? },
            ))
        };
        Ok(self
            .read(sql!("SELECT poi_id, since, reason FROM quarantines"), entry)
            .await?
            .into_iter()
            .collect())
    }
}
