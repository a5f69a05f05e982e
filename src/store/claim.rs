//! How the benches of a pool take a run's tests, each test once.

use super::{
    Result, Store,
    sql::{sql, text},
    transaction::Transaction,
};
use crate::model::{PoiId, RunId, Step};

/// A bench's wish for its next test.
pub struct Claim {
    pub bench: PoiId,
    /// No other bench is at hand, so it also repeats the tests that it has spoiled itself.
    pub is_alone: bool,
}

impl Claim {
    /// Takes the first attempt that is on offer.
    pub(super) async fn make(
        &self,
        run: RunId,
        daemon: u64,
        transaction: &mut Transaction<'_>,
    ) -> sqlx::Result<Option<Step>> {
        let claim = sql!(
            "UPDATE attempts SET state = 'queued', poi_id = $2, daemon = $3
            WHERE run = (SELECT number FROM runs WHERE id = $1) AND (test, attempt) = (
                SELECT test, attempt FROM attempts INDEXED BY attempts_on_offer
                WHERE run = (SELECT number FROM runs WHERE id = $1) AND state = 'offered' AND ($4 OR poi_id IS NULL OR poi_id <> $2)
                ORDER BY test, attempt LIMIT 1
            )
            RETURNING test, attempt",
            text(run),
            self.bench.as_str(),
            daemon,
            self.is_alone
        );
        let claimed = transaction.fetch(claim).await?.pop();
        claimed.map(|row| Ok(Step { test: row.number("test")?, attempt: row.number("attempt")? })).transpose()
    }
}

impl Store {
    /// Offers again what the last daemon had claimed of a run on a pool, and not begun.
    pub async fn offer_again(&self, run: RunId) -> Result<()> {
        self.change(sql!(
            "UPDATE attempts SET state = 'offered' WHERE run = (SELECT number FROM runs WHERE id = $1) AND state = 'queued'",
            text(run)
        ))
        .await
    }
}
