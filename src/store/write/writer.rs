//! The one task that writes. Whatever has queued up during a commit goes into the next, so benches
//! share the cost of waiting for the disk.

use std::{sync::Arc, thread, time::Instant};

use tokio::{
    runtime::Handle,
    sync::{mpsc, watch},
    time::sleep,
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{
    commit::Committed,
    connection::WriteConnection,
    health::WriteHealth,
    journal::{AfterAppend, Refused, Write},
    metrics::StoreMetrics,
};
use crate::store::{
    RETRY_AFTER, Store, Subscribers,
    backend::error::CommitError,
    cluster::epoch::Epoch,
    topics::{Followers, Topic},
};

const MAX_BATCH: usize = 500;

/// The other daemons have declared this one gone.
struct Fenced;

pub struct Writer {
    connection: WriteConnection,
    subscribers: Subscribers,
    followers: Arc<Followers>,
    metrics: StoreMetrics,
    health: WriteHealth,
    epoch: watch::Sender<Epoch>,
    writes: mpsc::Receiver<Write>,
    /// The writes that were taken from the channel while a commit kept failing. They come next.
    backlog: Vec<Write>,
}

impl Writer {
    pub fn new(
        connection: WriteConnection,
        subscribers: Subscribers,
        writes: mpsc::Receiver<Write>,
        epoch: watch::Sender<Epoch>,
        store: &Store,
    ) -> Self {
        let Store {
            followers,
            metrics,
            health,
            ..
        } = store.clone();
        Self {
            connection,
            subscribers,
            followers,
            metrics,
            health,
            epoch,
            writes,
            backlog: Vec::new(),
        }
    }

    /// SQLite's calls block, so its writer gets a thread of its own.
    pub fn start(self, closing: CancellationToken, tracker: &TaskTracker) {
        let is_sqlite = matches!(self.connection, WriteConnection::Sqlite(_));
        let (runtime, work) = (Handle::current(), tracker.track_future(self.run(closing)));
        if is_sqlite {
            thread::spawn(move || runtime.block_on(work));
        } else {
            runtime.spawn(work);
        }
    }

    async fn run(mut self, closing: CancellationToken) {
        loop {
            let mut batch = std::mem::take(&mut self.backlog);
            if batch.is_empty() {
                tokio::select! {
                    biased;
                    1.. = self.writes.recv_many(&mut batch, MAX_BATCH) => {}
                    () = closing.cancelled() => break,
                }
            }
            if self.write(batch).await.is_err() {
                self.start_new_epoch().await;
            }
        }
        if let Err(error) = self.connection.close().await {
            tracing::warn!(%error, "the store did not close cleanly");
        }
    }

    /// Commits a batch and answers its writes. A batch that the database refuses is halved until
    /// the write that it refuses is alone, so that the others go on.
    async fn write(&mut self, batch: Vec<Write>) -> Result<(), Fenced> {
        let mut batches = vec![batch];
        while let Some(mut batch) = batches.pop() {
            let started = Instant::now();
            match self.commit(&mut batch).await? {
                Ok(committed) => {
                    self.metrics
                        .commit_seconds
                        .observe(started.elapsed().as_secs_f64());
                    self.answer(batch, committed);
                }
                Err(_) if batch.len() > 1 => {
                    let second = batch.split_off(batch.len() / 2);
                    batches.extend([second, batch]);
                }
                Err(refused) => {
                    tracing::error!(cause = refused.0, "the store refused a write");
                    batch
                        .into_iter()
                        .for_each(|write| write.refuse(refused.clone()));
                }
            }
        }
        Ok(())
    }

    /// Tries again for as long as the cause of a failure may go away.
    async fn commit(
        &mut self,
        batch: &mut Vec<Write>,
    ) -> Result<Result<Committed, Refused>, Fenced> {
        let mut is_first = true;
        loop {
            let error = match self.connection.commit(batch, &self.subscribers).await {
                Ok(committed) => {
                    self.health.report(None);
                    return Ok(Ok(committed));
                }
                Err(error) => error,
            };
            match &error {
                CommitError::Fenced => {
                    self.health.report(Some(error.to_string()));
                    return Err(Fenced);
                }
                CommitError::Sql(cause) if cause.is_permanent() => {
                    return Ok(Err(Refused(error.to_string())));
                }
                // After a stale connection, or a deadlock with another daemon, the next try can
                // follow at once.
                CommitError::Sql(_)
                    if is_first && matches!(self.connection, WriteConnection::Postgres(_)) =>
                {
                    is_first = false
                }
                CommitError::Sql(_) => {
                    self.health.report(Some(error.to_string()));
                    batch.retain(|write| self.connection.is_in_doubt() || write.is_retried());
                    self.backlog.extend(
                        std::iter::from_fn(|| self.writes.try_recv().ok())
                            .filter(Write::is_retried),
                    );
                    sleep(RETRY_AFTER).await;
                }
            }
        }
    }

    fn answer(
        &self,
        batch: Vec<Write>,
        Committed {
            created,
            changed,
            claimed,
            swept,
            too_late,
            topics,
            ..
        }: Committed,
    ) {
        let (mut created, mut changed, mut claimed) = (
            created.into_iter(),
            changed.into_iter(),
            claimed.into_iter(),
        );
        swept
            .iter()
            .for_each(|entry| self.metrics.count(&entry.event));
        for write in batch {
            match write {
                Write::Change { done, .. } => drop(changed.next().map(|rows| done.send(Ok(rows)))),
                Write::Create { done, .. } => drop(created.next().map(|id| done.send(Ok(id)))),
                Write::Append {
                    run,
                    entries,
                    then,
                    done,
                    ..
                } => {
                    entries
                        .iter()
                        .filter(|entry| !entry.is_copy)
                        .for_each(|entry| self.metrics.count(&entry.event));
                    let claimed = if let Some(AfterAppend::Claim(_)) = then {
                        claimed.next().flatten()
                    } else {
                        None
                    };
                    let refused = || Refused("a payment's test has already ended".to_owned());
                    done.send(if too_late.contains(&run) {
                        Err(refused())
                    } else {
                        Ok(claimed)
                    })
                    .ok();
                }
            }
        }
        topics
            .into_iter()
            .for_each(|topic| self.followers.announce(topic));
    }

    /// Drops the work and the writes of the epoch that is over, and then joins the lab again.
    async fn start_new_epoch(&mut self) {
        let Epoch { lost, work, .. } = self.epoch.borrow().clone();
        lost.cancel();
        work.close();
        work.wait().await;
        self.backlog.clear();
        while self.writes.try_recv().is_ok() {}
        while let Err(error) = self.connection.rejoin().await {
            self.health.report(Some(error.to_string()));
            sleep(RETRY_AFTER).await;
        }
        tracing::warn!(
            "joined the lab again; the others have interrupted what this daemon had in hand"
        );
        self.epoch.send_replace(Epoch::new(self.connection.fence()));
        self.health.report(None);
        [Topic::Work, Topic::Benches]
            .into_iter()
            .for_each(|topic| self.followers.wake(topic));
    }
}
