//! The benches that are out of their pools.

use std::{collections::BTreeMap, sync::Arc};

use sqlx::any::AnyRow;

use super::{
    access::StoreAccess,
    database::{columns::Columns, sql::sql},
    error::StoreResult,
    rows::quarantine::QuarantineRecord,
    topics::Topic,
    write::{
        notice::Notice,
        request::{OnFailure, RowChange},
    },
};
use crate::model::{PoiId, Timestamp};

#[derive(Clone)]
pub struct Quarantines {
    access: Arc<StoreAccess>,
}

impl Quarantines {
    pub(super) fn new(access: Arc<StoreAccess>) -> Self {
        Self { access }
    }

    pub async fn set(&self, id: &PoiId, record: &QuarantineRecord) -> StoreResult<()> {
        self.access.check_writable()?;
        let notice = record
            .reason
            .clone()
            .map(|reason| Notice::BenchQuarantined {
                poi_id: id.clone(),
                reason,
            });
        let change = RowChange {
            statements: vec![record.upsert(id)],
            topic: Some(Topic::Benches),
            notice,
            on_failure: OnFailure::GiveUp,
        };
        self.access.apply(change).await?;
        Ok(())
    }

    pub async fn all(&self) -> StoreResult<BTreeMap<PoiId, QuarantineRecord>> {
        let query = sql!("SELECT poi_id")
            .text_columns(&["since", "reason"])
            .then(" FROM quarantines");
        let records = self
            .access
            .read_intact("quarantines", query, record)
            .await?;
        Ok(records.into_iter().collect())
    }
}

/// A bench stays out of its pools even if the time or the reason of its quarantine is damaged.
fn record(row: &AnyRow) -> sqlx::Result<(PoiId, QuarantineRecord)> {
    let since = row
        .parsed("since")
        .unwrap_or(Timestamp(jiff::Timestamp::UNIX_EPOCH));
    let reason = row
        .optional("reason")
        .unwrap_or_else(|_| Some("its reason is damaged".to_owned()));
    Ok((row.parsed("poi_id")?, QuarantineRecord { since, reason }))
}
