//! The rows of attempts.

use sqlx::any::AnyRow;

use crate::{model::AttemptId, store::database::columns::Columns, text::named_enum};

named_enum! {
    pub enum AttemptState as "attempt state" {
        /// Any bench of the run's pool may claim it.
        Offered = "offered",
        Queued = "queued",
        Started = "started",
        /// A payment is on record, and so counts as sent.
        Sent = "sent",
        /// It had a fault, and another attempt follows.
        Retried = "retried",
        Settled = "settled",
    }
}

pub fn id(row: &AnyRow) -> sqlx::Result<AttemptId> {
    Ok(AttemptId {
        test: row.number("test")?,
        number: row.number("attempt")?,
    })
}
