//! What webhooks have yet to be told.

use std::{sync::Arc, time::Duration};

use sqlx::any::AnyRow;
use uuid::Uuid;

use super::{
    access::StoreAccess,
    database::{
        columns::Columns,
        sql::{sql, text},
    },
    error::StoreResult,
    topics::{Subscription, Topic},
    write::notice::Notice,
};
use crate::model::{NoticeKind, Timestamp};

pub struct Delivery {
    pub id: Uuid,
    pub notice: Notice,
    pub created_at: Timestamp,
    pub due_at: Timestamp,
    pub failures: u32,
}

#[derive(Clone)]
pub struct Deliveries {
    access: Arc<StoreAccess>,
}

impl Deliveries {
    pub(super) fn new(access: Arc<StoreAccess>) -> Self {
        Self { access }
    }

    /// Fires when a delivery is added.
    pub fn additions(&self) -> Subscription {
        self.access.followers.subscription(Topic::Deliveries)
    }

    /// How many deliveries have failed and wait for another try. Those of a webhook that is gone
    /// are long overdue, and do not count.
    pub async fn failing(&self) -> StoreResult<u64> {
        let overdue = Timestamp(Timestamp::now().0 - Duration::from_hours(1));
        let query = sql!(
            "SELECT count(*) AS failing FROM deliveries WHERE failures > 0 AND due_at > $1",
            text(overdue)
        );
        let failing = self
            .access
            .read_one(query, |row| row.number("failing"))
            .await?;
        Ok(failing.unwrap_or_default())
    }

    /// The webhook's delivery that is due first. A damaged one is given up, so that it holds up no
    /// later one.
    pub async fn next(&self, webhook: &str) -> StoreResult<Option<Delivery>> {
        let query = sql!("SELECT id, failures")
            .text_columns(&["kind", "subject", "detail", "created_at", "due_at"])
            .with(" FROM deliveries WHERE webhook = ", webhook)
            .then(" ORDER BY deliveries.due_at LIMIT 1");
        while let Some(row) = self.access.fetch(query.clone()).await?.pop() {
            let error = match delivery(&row) {
                Ok(delivery) => return Ok(Some(delivery)),
                Err(error) => error,
            };
            let id = row.string("id")?;
            tracing::error!(id, %error, "gave up a delivery that is damaged in the store");
            let delete = sql!("DELETE FROM deliveries WHERE id = $1", id);
            if self.access.change(delete, None).await? == 0 {
                return Err(error.into());
            }
        }
        Ok(None)
    }

    /// Stores a later time and the number of failures. Returns false if another daemon has changed
    /// the delivery since it was read.
    pub async fn postpone(&self, delivery: &mut Delivery, until: Timestamp) -> StoreResult<bool> {
        let update = sql!(
            "UPDATE deliveries SET due_at = $3, failures = $4 WHERE id = $1 AND due_at = $2",
            text(delivery.id),
            text(delivery.due_at),
            text(until),
            delivery.failures
        );
        delivery.due_at = until;
        Ok(self.access.change(update, None).await? == 1)
    }

    pub async fn remove(&self, id: Uuid) -> StoreResult<()> {
        let delete = sql!("DELETE FROM deliveries WHERE id = $1", text(id));
        self.access.change(delete, None).await?;
        Ok(())
    }
}

fn delivery(row: &AnyRow) -> sqlx::Result<Delivery> {
    let notice = match row.parsed("kind")? {
        NoticeKind::RunEnded => Notice::RunEnded(row.parsed("subject")?),
        NoticeKind::BenchQuarantined => Notice::BenchQuarantined {
            poi_id: row.parsed("subject")?,
            reason: row.string("detail")?,
        },
    };
    Ok(Delivery {
        id: row.parsed("id")?,
        notice,
        created_at: row.parsed("created_at")?,
        due_at: row.parsed("due_at")?,
        failures: row.number("failures")?,
    })
}
