//! Waking the followers at other daemons. An announcement can be lost, so all followers are also
//! woken now and then.
//!
//! They go out after a commit and not in it: there, `NOTIFY` would make all daemons' commits take
//! turns.

use std::{mem::take, sync::Arc, time::Duration};

use sqlx::{PgPool, postgres::PgListener};
use tokio::{sync::mpsc, time::sleep};

use crate::store::{
    access::StoreAccess,
    database::{
        postgres::{ANSWER_WAIT, within},
        sql::json,
    },
    topics::{Announcement, CHANNEL, Topic},
    write::writer::RETRY_AFTER,
};

/// PostgreSQL takes at most 8,000 bytes in one notification.
const TOPICS_AT_ONCE: usize = 128;
const POLL_EVERY: Duration = Duration::from_secs(5);

/// Topics are collected from this call on, and sent once the future runs. It never ends.
pub(in crate::store) fn exchange(
    access: Arc<StoreAccess>,
    pool: PgPool,
) -> impl Future<Output = ()> {
    let outgoing = access.followers.outgoing();
    async move {
        tokio::join!(
            send(&access, &pool, outgoing),
            receive(&access, &pool),
            poll(&access)
        );
    }
}

async fn send(access: &StoreAccess, pool: &PgPool, mut outgoing: mpsc::Receiver<Topic>) {
    let mut topics = Vec::new();
    while outgoing.recv_many(&mut topics, TOPICS_AT_ONCE).await > 0 {
        let announcement = Announcement {
            from: access.fence(),
            topics: take(&mut topics),
        };
        let notify = sqlx::query("SELECT pg_notify($1, $2)")
            .bind(CHANNEL)
            .bind(json(&announcement));
        within(ANSWER_WAIT, notify.execute(pool)).await.ok();
    }
}

async fn receive(access: &StoreAccess, pool: &PgPool) {
    loop {
        if let Err(error) = listen(access, pool).await {
            tracing::debug!(%error, "not listening to the other daemons");
            sleep(RETRY_AFTER).await;
        }
    }
}

/// Returns when the connection is lost, or so quiet that it may be.
async fn listen(access: &StoreAccess, pool: &PgPool) -> sqlx::Result<()> {
    let mut listener = PgListener::connect_with(pool).await?;
    listener.eager_reconnect(false);
    within(ANSWER_WAIT, listener.listen(CHANNEL)).await?;
    access.followers.wake_all();
    while let Ok(Some(notification)) = within(ANSWER_WAIT, listener.try_recv()).await {
        if let Ok(Announcement { from, topics }) = serde_json::from_str(notification.payload())
            && from != access.fence()
        {
            for topic in topics {
                access.followers.wake(topic);
            }
        }
    }
    Ok(())
}

async fn poll(access: &StoreAccess) {
    loop {
        sleep(POLL_EVERY).await;
        access.followers.wake_all();
    }
}
