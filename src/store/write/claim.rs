//! How the benches of a pool take a run's tests, each test once.

use sqlx::AnyConnection;

use crate::{
    model::{AttemptId, PoiId, RunId},
    store::{
        database::sql::{sql, text},
        rows,
    },
};

/// A bench's request for its next attempt.
pub struct Claim {
    pub bench: PoiId,
    /// No other bench of this daemon is ready. Unless another daemon has one, this bench then also
    /// retries the tests that had a fault on it.
    pub is_alone: bool,
}

impl Claim {
    /// Takes the first attempt that is on offer.
    pub(super) async fn make(
        &self,
        run: RunId,
        daemon: u64,
        connection: &mut AnyConnection,
    ) -> sqlx::Result<Option<AttemptId>> {
        let claim = sql!(
            "WITH wanted AS (SELECT run, test, attempt FROM attempts ",
            text(run),
            self.bench.as_str(),
            daemon,
            self.is_alone
        )
        .then_by_database("INDEXED BY attempts_on_offer", "")
        .then(
            " WHERE run = (SELECT number FROM runs WHERE id = $1 AND stopping IS NULL)
              AND state = 'offered' AND (poi_id IS NULL OR poi_id <> $2 OR daemon <> $3 OR $4",
        )
        .then_by_database(
            ") ORDER BY test, attempt LIMIT 1",
            " AND NOT EXISTS (
                SELECT FROM attendance JOIN live_daemons ON attendance.daemon = fence
                WHERE run_id = $1 AND fence <> $3 AND is_at_hand
            )) ORDER BY test, attempt LIMIT 1 FOR UPDATE SKIP LOCKED",
        )
        .then(
            ") UPDATE attempts SET state = 'queued', poi_id = $2, daemon = $3
            WHERE (run, test, attempt) = (SELECT run, test, attempt FROM wanted)
            RETURNING test, attempt",
        );
        let claimed = claim.fetch(connection).await?;
        claimed.first().map(rows::attempt::id).transpose()
    }
}
