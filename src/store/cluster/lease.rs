//! Keeping this daemon's lease, and giving up the daemons whose leases have run out. The database's clock decides.

use tokio::time::{Instant, sleep};

use crate::store::{
    Result, Store,
    backend::{
        error::describe,
        postgres::{Postgres, within},
        sql::{SqlRow, sql},
    },
    topics::Topic,
};

/// With its fencing number, the `application_name` of a daemon's writer.
pub const WRITER: &str = "swittest writer ";
const BEATS_PER_LEASE: u32 = 10;

impl Postgres {
    /// Never returns.
    pub async fn keep_lease(&self, store: &Store) {
        let (mut in_touch_since, mut last_beat) = (Instant::now(), Instant::now());
        loop {
            match within(self.lease / 2, self.renew(store.fence())).await {
                Ok(true) => {
                    if last_beat.elapsed() > self.lease / 2 {
                        in_touch_since = Instant::now();
                    }
                    last_beat = Instant::now();
                    // When the database has been away, every lease has run out. So the others first get one's time.
                    if in_touch_since.elapsed() >= self.lease
                        && let Err(error) = within(self.lease / 2, self.expire_silent_daemons(store)).await
                    {
                        tracing::warn!(%error, "cannot look for silent daemons");
                    }
                }
                Ok(false) => store.journal.request_commit(),
                Err(error) => {
                    store.health.report_first(describe(&error));
                    store.journal.request_commit();
                }
            }
            sleep(self.lease / BEATS_PER_LEASE).await;
        }
    }

    /// False if the daemon has been given up.
    async fn renew(&self, fence: u64) -> sqlx::Result<bool> {
        let renew = sql!(
            "UPDATE daemons SET expires = clock_timestamp() + $2 * interval '1 ms' WHERE fence = $1 AND NOT is_gone",
            fence,
            self.lease.as_millis() as u64
        );
        Ok(renew.on_postgres().execute(&self.maintenance).await?.rows_affected() == 1)
    }

    async fn expire_silent_daemons(&self, store: &Store) -> sqlx::Result<()> {
        // A daemon may have fallen silent in mid-commit, with runs and its own row locked.
        let hang_up = sql!(
            "SELECT pg_terminate_backend(pid) FROM daemons JOIN pg_stat_activity ON application_name = $1 || fence
            WHERE NOT is_gone AND expires < clock_timestamp() AND datname = current_database() AND usename = current_user",
            WRITER
        );
        hang_up.on_postgres().execute(&self.maintenance).await?;
        let give_up = sql!(
            "UPDATE daemons SET is_gone = TRUE WHERE fence IN (
                SELECT fence FROM daemons WHERE NOT is_gone AND expires < clock_timestamp() FOR NO KEY UPDATE SKIP LOCKED
            )
            RETURNING fence, name"
        );
        for row in give_up.on_postgres().map(SqlRow::Postgres).fetch_all(&self.maintenance).await? {
            tracing::warn!(
                daemon = row.get::<&str>("name")?,
                "gave up a daemon that has been silent for its lease"
            );
            [Topic::Work, Topic::Benches].into_iter().for_each(|topic| store.followers.announce(topic));
        }
        Ok(())
    }
}

impl Store {
    /// The fencing numbers of the daemons that have left, or been given up, with work perhaps still in hand.
    pub async fn gone_daemons(&self) -> Result<Vec<u64>> {
        self.read(sql!("SELECT fence FROM daemons WHERE is_gone"), |row| row.number("fence")).await
    }

    /// For when their work has been seen to.
    pub async fn forget_daemons(&self, fences: Vec<u64>) -> Result<()> {
        self.change(sql!("DELETE FROM daemons WHERE fence IN ").list(fences), None).await.map(drop)
    }
}
