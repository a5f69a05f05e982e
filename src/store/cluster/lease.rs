//! Renewing this daemon's lease, and declaring daemons gone whose leases have run out. The
//! database's clock decides.

use tokio::time::{Instant, sleep};

use crate::store::{
    Result, Store,
    backend::{
        error::DatabaseResult,
        postgres::{Postgres, within},
        row::SqlRow,
        sql::sql,
    },
    topics::Topic,
};

/// The `application_name` of a daemon's writer is this and its fencing number.
pub const WRITER: &str = "swittest writer ";
const RENEWALS_PER_LEASE: u32 = 10;

impl Postgres {
    /// Never returns.
    pub async fn keep_lease(&self, store: &Store) {
        let (mut connected_since, mut last_renewal) = (Instant::now(), Instant::now());
        loop {
            match within(self.lease / 2, self.renew(store.fence())).await {
                Ok(true) => {
                    if last_renewal.elapsed() > self.lease / 2 {
                        connected_since = Instant::now();
                    }
                    last_renewal = Instant::now();
                    // After an outage of the database every lease has run out, so the other daemons
                    // get the time of one lease to renew theirs.
                    if connected_since.elapsed() >= self.lease
                        && let Err(error) =
                            within(self.lease / 2, self.expire_silent_daemons(store)).await
                    {
                        tracing::warn!(%error, "cannot look for silent daemons");
                    }
                }
                Ok(false) => store.journal.request_commit(),
                Err(error) => {
                    store.health.report_first(error.to_string());
                    store.journal.request_commit();
                }
            }
            sleep(self.lease / RENEWALS_PER_LEASE).await;
        }
    }

    /// Returns false if the daemon has been declared gone.
    async fn renew(&self, fence: u64) -> DatabaseResult<bool> {
        let renew = sql!(
            "UPDATE daemons SET expires = clock_timestamp() + $2 * interval '1 ms' WHERE fence = $1 AND NOT is_gone",
            fence,
            self.lease.as_millis() as u64
        );
        Ok(renew
            .on_postgres()
            .execute(&self.maintenance)
            .await?
            .rows_affected()
            == 1)
    }

    async fn expire_silent_daemons(&self, store: &Store) -> DatabaseResult<()> {
        // A daemon may have fallen silent in mid-commit, with runs and its own row locked.
        let terminate = sql!(
            "SELECT pg_terminate_backend(pid) FROM daemons JOIN pg_stat_activity ON application_name = $1 || fence
            WHERE NOT is_gone AND expires < clock_timestamp() AND datname = current_database() AND usename = current_user",
            WRITER
        );
        terminate.on_postgres().execute(&self.maintenance).await?;
        let mark_gone = sql!(
            "UPDATE daemons SET is_gone = TRUE WHERE fence IN (
                SELECT fence FROM daemons WHERE NOT is_gone AND expires < clock_timestamp() FOR NO KEY UPDATE SKIP LOCKED
            )
            RETURNING fence, name"
        );
        for row in mark_gone
            .on_postgres()
            .map(SqlRow::Postgres)
            .fetch_all(&self.maintenance)
            .await?
        {
            tracing::warn!(
                daemon = row.get::<&str>("name")?,
                "gave up a daemon that has been silent for its lease"
            );
            [Topic::Work, Topic::Benches]
                .into_iter()
                .for_each(|topic| store.followers.announce(topic));
        }
        Ok(())
    }
}

impl Store {
    /// The fencing numbers of the daemons that have left or were declared gone. They may have left
    /// work unfinished.
    pub async fn gone_daemons(&self) -> Result<Vec<u64>> {
        self.read(sql!("SELECT fence FROM daemons WHERE is_gone"), |row| {
            row.number("fence")
        })
        .await
    }

    /// Deletes daemons that are gone, once their work has been taken over.
    pub async fn forget_daemons(&self, fences: Vec<u64>) -> Result<()> {
        self.change(
            sql!("DELETE FROM daemons WHERE fence IN ").list(fences),
            None,
        )
        .await
        .map(drop)
    }
}
