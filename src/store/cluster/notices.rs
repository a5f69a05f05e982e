//! Waking the followers at other daemons. A notice can be lost, so all followers are also woken now
//! and then.
//!
//! Notices go out after a commit and not in it: there, `NOTIFY` would make all daemons' commits
//! take turns.

use std::time::Duration;

use futures_util::TryFutureExt;
use serde::{Deserialize, Serialize};
use sqlx::{
    postgres::{PgArguments, PgListener},
    query::Query,
};
use tokio::{sync::mpsc, time::sleep};

use crate::store::{
    RETRY_AFTER, Store,
    backend::{
        error::{DatabaseError, DatabaseResult},
        postgres::{Postgres, with_timeout},
        sql::{json, sql},
    },
    topics::Topic,
};

const CHANNEL: &str = "swittest";
/// A notice has at most 8,000 bytes.
const TOPICS_PER_NOTICE: usize = 128;
const POLL_EVERY: Duration = Duration::from_secs(5);

#[derive(Serialize, Deserialize)]
struct Notice {
    from: u64,
    topics: Vec<Topic>,
}

pub fn notify(from: u64, topics: &[Topic]) -> Query<'static, sqlx::Postgres, PgArguments> {
    sql!(
        "SELECT pg_notify($1, $2)",
        CHANNEL,
        json(&Notice {
            from,
            topics: topics.to_vec()
        })
    )
    .on_postgres()
}

impl Postgres {
    /// Never returns.
    pub async fn pass_notices(&self, store: &Store, mut outgoing: mpsc::Receiver<Topic>) {
        let send = async {
            let mut topics = Vec::new();
            while outgoing.recv_many(&mut topics, TOPICS_PER_NOTICE).await > 0 {
                with_timeout(
                    notify(store.fence(), &topics)
                        .execute(&self.maintenance)
                        .err_into::<DatabaseError>(),
                )
                .await
                .ok();
                topics.clear();
            }
        };
        let receive = async {
            loop {
                if let Err(error) = self.listen(store).await {
                    tracing::debug!(%error, "not listening to the other daemons");
                    sleep(RETRY_AFTER).await;
                }
            }
        };
        let poll = async {
            loop {
                sleep(POLL_EVERY).await;
                store.followers.wake_all();
            }
        };
        tokio::join!(send, receive, poll);
    }

    /// Returns when the connection is lost, or so quiet that it may be.
    async fn listen(&self, store: &Store) -> DatabaseResult<()> {
        let mut listener = PgListener::connect_with(&self.maintenance).await?;
        listener.eager_reconnect(false);
        with_timeout(listener.listen(CHANNEL).err_into::<DatabaseError>()).await?;
        store.followers.wake_all();
        while let Ok(Some(notice)) =
            with_timeout(listener.try_recv().err_into::<DatabaseError>()).await
        {
            if let Ok(Notice { from, topics }) = serde_json::from_str(notice.payload())
                && from != store.fence()
            {
                topics
                    .into_iter()
                    .for_each(|topic| store.followers.wake(topic));
            }
        }
        Ok(())
    }
}
