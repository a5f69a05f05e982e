//! Renewing this daemon's lease, and declaring daemons gone whose leases have run out. The
//! database's clock decides.

use std::{sync::Arc, time::Duration};

use sqlx::PgPool;
use tokio::time::{Instant, sleep};

use crate::store::{
    access::StoreAccess,
    database::{
        error::describe,
        postgres::{WRITER_NAME, within},
    },
    topics::Topic,
};

const RENEWALS_PER_LEASE: u32 = 10;

/// Never returns.
pub(in crate::store) async fn keep(access: Arc<StoreAccess>, pool: PgPool, lease: Duration) {
    let mut connected_since = Instant::now();
    let mut last_renewal = Instant::now();
    loop {
        match within(lease / 2, renew(&pool, access.fence(), lease)).await {
            Ok(true) => {
                if last_renewal.elapsed() > lease / 2 {
                    connected_since = Instant::now();
                }
                last_renewal = Instant::now();
                // After an outage of the database every lease has run out, so the other daemons
                // get the time of one lease to renew theirs.
                if connected_since.elapsed() >= lease
                    && let Err(error) = within(lease / 2, expire_silent(&access, &pool)).await
                {
                    tracing::warn!(%error, "cannot look for silent daemons");
                }
            }
            Ok(false) => access.journal.request_commit(),
            Err(error) => {
                // Only the writer's next commit clears this.
                if access.health.failure().is_none() {
                    access.health.report_failure(describe(&error));
                }
                access.journal.request_commit();
            }
        }
        sleep(lease / RENEWALS_PER_LEASE).await;
    }
}

/// Returns false if the daemon has been declared gone.
async fn renew(pool: &PgPool, fence: u64, lease: Duration) -> sqlx::Result<bool> {
    let renew = sqlx::query(
        "UPDATE daemons SET expires = clock_timestamp() + $2 * interval '1 ms'
         WHERE fence = $1 AND NOT is_gone",
    );
    let renew = renew
        .bind(fence.cast_signed())
        .bind(lease.as_millis() as i64);
    Ok(renew.execute(pool).await?.rows_affected() == 1)
}

async fn expire_silent(access: &StoreAccess, pool: &PgPool) -> sqlx::Result<()> {
    // A daemon may have fallen silent in mid-commit, with runs and its own row locked.
    let terminate = sqlx::query(
        "SELECT pg_terminate_backend(pid)
         FROM daemons JOIN pg_stat_activity ON application_name = $1 || fence
         WHERE NOT is_gone AND expires < clock_timestamp()
            AND datname = current_database() AND usename = current_user",
    );
    terminate.bind(WRITER_NAME).execute(pool).await?;
    let mark_gone = sqlx::query_scalar(
        "UPDATE daemons SET is_gone = TRUE WHERE fence IN (
            SELECT fence FROM daemons WHERE NOT is_gone AND expires < clock_timestamp()
            FOR NO KEY UPDATE SKIP LOCKED)
         RETURNING name",
    );
    let names: Vec<String> = mark_gone.fetch_all(pool).await?;
    for daemon in names {
        tracing::warn!(
            daemon,
            "gave up a daemon that has been silent for its lease"
        );
        access.followers.announce(Topic::Work);
        access.followers.announce(Topic::Benches);
    }
    Ok(())
}
