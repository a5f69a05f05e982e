//! What webhooks are told. A delivery is written in the commit that it tells of, so no crash loses
//! one.

use std::sync::Arc;

use uuid::Uuid;

use crate::{
    model::{NoticeKind, PoiId, RunId, Timestamp},
    store::database::sql::{Sql, sql, text},
};

/// Something that has happened.
#[derive(Debug, Clone)]
pub enum Notice {
    RunEnded(RunId),
    BenchQuarantined { poi_id: PoiId, reason: String },
}

impl Notice {
    pub fn kind(&self) -> NoticeKind {
        match self {
            Self::RunEnded(_) => NoticeKind::RunEnded,
            Self::BenchQuarantined { .. } => NoticeKind::BenchQuarantined,
        }
    }

    fn insert_delivery(&self, webhook: &str) -> Sql {
        let (subject, detail) = match self {
            Self::RunEnded(run) => (text(run), None),
            Self::BenchQuarantined { poi_id, reason } => (text(poi_id), Some(reason.as_str())),
        };
        sql!(
            "INSERT INTO deliveries (id, webhook, kind, subject, detail, created_at, due_at)
             VALUES ($1, $2, $3, $4, $5, $6, $6)",
            text(Uuid::now_v7()),
            webhook,
            self.kind().name(),
            subject,
            detail,
            text(Timestamp::now())
        )
    }
}

/// The key of each webhook, once for each kind of notice that it wants.
#[derive(Clone, Default)]
pub struct Subscribers(pub Arc<[(String, NoticeKind)]>);

impl Subscribers {
    /// Returns a statement for each webhook that wants this notice.
    pub(super) fn deliveries(&self, notice: &Notice) -> Vec<Sql> {
        let wanting = self.0.iter().filter(|(_, kind)| *kind == notice.kind());
        wanting
            .map(|(webhook, _)| notice.insert_delivery(webhook))
            .collect()
    }
}
