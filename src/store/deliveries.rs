//! What webhooks have yet to be told. A delivery is written in the commit that it tells of, so no
//! crash loses one.

use std::{sync::Arc, time::Duration};

use uuid::Uuid;

use super::{
    Result, Store,
    backend::{
        sql::{sql, text},
        transaction::Transaction,
    },
    topics::{Subscription, Topic},
};
use crate::{
    model::{NoticeKind, PoiId, RunId, Timestamp},
    store::backend::{error::DatabaseResult, row::SqlRow},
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
}

/// The key of each webhook, once for each kind of notice that it wants.
#[derive(Clone, Default)]
pub struct Subscribers(pub Arc<[(String, NoticeKind)]>);

impl Subscribers {
    /// Adds a delivery for each webhook that wants this notice.
    pub(super) async fn tell(
        &self,
        notice: &Notice,
        transaction: &mut Transaction<'_>,
    ) -> DatabaseResult<Option<Topic>> {
        let (subject, detail) = match notice {
            Notice::RunEnded(run) => (text(run), None),
            Notice::BenchQuarantined { poi_id, reason } => (text(poi_id), Some(reason.as_str())),
        };
        let now = text(Timestamp::now());
        let wanting = self.0.iter().filter(|(_, kind)| *kind == notice.kind());
        let rows: Vec<_> = wanting
            .map(|(webhook, kind)| {
                let id = text(Uuid::now_v7());
                [
                    Some(&*id),
                    Some(webhook),
                    Some(kind.name()),
                    Some(&subject),
                    detail,
                    Some(&now),
                    Some(&now),
                ]
                .map(Into::into)
            })
            .collect();
        let topic = (!rows.is_empty()).then_some(Topic::Deliveries);
        let insert =
            "INSERT INTO deliveries (id, webhook, kind, subject, detail, created_at, due_at)";
        transaction
            .insert_rows(insert, rows, "")
            .await
            .map(|()| topic)
    }
}

pub struct Delivery {
    pub id: Uuid,
    pub notice: Notice,
    pub created_at: Timestamp,
    pub due_at: Timestamp,
    pub failures: u32,
}

impl Store {
    /// Fires when a delivery is added.
    pub fn new_deliveries(&self) -> Subscription {
        self.followers.subscription(Topic::Deliveries)
    }

    /// How many deliveries have failed and wait for another try. Those of a webhook that is gone
    /// are long overdue.
    pub async fn failing_deliveries(&self) -> Result<u64> {
        let overdue = Timestamp(Timestamp::now().0 - Duration::from_hours(1));
        let query = sql!(
            "SELECT count(*) AS failing FROM deliveries WHERE failures > 0 AND due_at > $1",
            text(overdue)
        );
        Ok(self
            .read(query, |row| row.number("failing"))
            .await?
            .pop()
            .unwrap_or_default())
    }

    /// The webhook's delivery that is due first. A damaged one is given up, so that it holds up no
    /// later one.
    pub async fn next_delivery(&self, webhook: &str) -> Result<Option<Delivery>> {
        let query = sql!(
            "SELECT id, kind, subject, detail, created_at, due_at, failures FROM deliveries WHERE webhook = $1 ORDER BY due_at LIMIT 1",
            webhook
        );
        let delivery = |row: &SqlRow| -> DatabaseResult<Delivery> {
            let notice = match row.parsed("kind")? {
                NoticeKind::RunEnded => Notice::RunEnded(row.parsed("subject")?),
                NoticeKind::BenchQuarantined => Notice::BenchQuarantined {
                    poi_id: row.parsed("subject")?,
                    reason: row.get("detail")?,
                },
            };
            Ok(Delivery {
                id: row.parsed("id")?,
                notice,
                created_at: row.parsed("created_at")?,
                due_at: row.parsed("due_at")?,
                failures: row.number("failures")?,
            })
        };
        loop {
            let Some(row) = self.database.fetch(query.clone()).await?.pop() else {
                return Ok(None);
            };
            match delivery(&row) {
                Ok(delivery) => return Ok(Some(delivery)),
                Err(error) => {
                    let id: String = row.get("id")?;
                    tracing::error!(id, %error, "gave up a delivery that is damaged in the store");
                    if self
                        .change(sql!("DELETE FROM deliveries WHERE id = $1", id), None)
                        .await?
                        == 0
                    {
                        return Err(error.into());
                    }
                }
            }
        }
    }

    /// Stores a later time and the number of failures. Returns false if another daemon has changed
    /// the delivery since it was read.
    pub async fn postpone_delivery(
        &self,
        delivery: &mut Delivery,
        until: Timestamp,
    ) -> Result<bool> {
        let update = sql!(
            "UPDATE deliveries SET due_at = $3, failures = $4 WHERE id = $1 AND due_at = $2",
            text(delivery.id),
            text(delivery.due_at),
            text(until),
            delivery.failures
        );
        delivery.due_at = until;
        Ok(self.change(update, None).await? == 1)
    }

    pub async fn remove_delivery(&self, id: Uuid) -> Result<()> {
        self.change(sql!("DELETE FROM deliveries WHERE id = $1", text(id)), None)
            .await
            .map(drop)
    }
}
