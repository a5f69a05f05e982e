//! The one task that writes. Whatever has queued up during a commit goes into the next, so benches
//! share the cost of waiting for the disk.

use std::{
    mem::take,
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::{
    sync::{mpsc, watch},
    time::sleep,
};
use tokio_util::sync::CancellationToken;

use super::{
    commit::{CommitError, Committed},
    connection::WriteConnection,
    epoch::Epoch,
    health::WriteHealth,
    metrics::StoreMetrics,
    notice::Subscribers,
    request::{AfterAppend, Refused, WriteRequest},
};
use crate::store::{
    database::error::is_permanent,
    topics::{Followers, Topic},
};

/// How long to wait before the database is tried again.
pub const RETRY_AFTER: Duration = Duration::from_secs(1);
const MAX_BATCH: usize = 500;

/// Why a batch will never be committed.
enum Rejection {
    Refused(Refused),
    /// The other daemons have declared this one gone.
    Fenced,
}

pub struct Writer {
    pub connection: WriteConnection,
    pub subscribers: Subscribers,
    pub followers: Arc<Followers>,
    pub metrics: StoreMetrics,
    pub health: WriteHealth,
    pub epoch: watch::Sender<Epoch>,
    pub requests: mpsc::Receiver<WriteRequest>,
    /// The requests that were taken from the channel while a commit kept failing. They come next.
    pub backlog: Vec<WriteRequest>,
}

impl Writer {
    pub async fn run(mut self, closing: CancellationToken) {
        loop {
            let mut batch = take(&mut self.backlog);
            if batch.is_empty() {
                tokio::select! {
                    biased;
                    1.. = self.requests.recv_many(&mut batch, MAX_BATCH) => {}
                    () = closing.cancelled() => break,
                }
            }
            self.write(batch).await;
        }
        if let Err(error) = self.connection.close().await {
            tracing::warn!(%error, "the store did not close cleanly");
        }
    }

    /// Commits a batch and answers its requests. A batch that the database refuses is halved until
    /// the request that it refuses is alone, so that the others go on.
    async fn write(&mut self, batch: Vec<WriteRequest>) {
        let mut batches = vec![batch];
        while let Some(mut batch) = batches.pop() {
            let started = Instant::now();
            match self.commit(&mut batch).await {
                Ok(committed) => {
                    self.metrics
                        .commit_seconds
                        .observe(started.elapsed().as_secs_f64());
                    self.answer(batch, committed);
                }
                Err(Rejection::Refused(_)) if batch.len() > 1 => {
                    let second_half = batch.split_off(batch.len() / 2);
                    batches.push(second_half);
                    batches.push(batch);
                }
                Err(Rejection::Refused(refused)) => {
                    tracing::error!(cause = refused.0, "the store refused a write");
                    if let Some(request) = batch.pop() {
                        request.refuse(refused);
                    }
                }
                Err(Rejection::Fenced) => {
                    drop(batch);
                    batches.clear();
                    self.start_new_epoch().await;
                }
            }
        }
    }

    /// Tries again for as long as the cause of a failure may go away.
    async fn commit(&mut self, batch: &mut Vec<WriteRequest>) -> Result<Committed, Rejection> {
        // After a stale connection, or a deadlock with another daemon, a second try needs no pause.
        let mut may_try_at_once = matches!(self.connection, WriteConnection::Postgres(_));
        loop {
            let error = match self.connection.commit(batch, &self.subscribers).await {
                Ok(committed) => {
                    self.health.report_success();
                    return Ok(committed);
                }
                Err(error) => error,
            };
            match &error {
                CommitError::Fenced => {
                    self.health.report_failure(error.to_string());
                    return Err(Rejection::Fenced);
                }
                CommitError::Sql(cause) if is_permanent(cause) => {
                    return Err(Rejection::Refused(Refused(error.to_string())));
                }
                CommitError::Sql(_) if may_try_at_once => may_try_at_once = false,
                CommitError::Sql(_) => {
                    self.health.report_failure(error.to_string());
                    self.drop_requests_of_clients(batch);
                    sleep(RETRY_AFTER).await;
                }
            }
        }
    }

    /// A client is told of a failure at once, and so its request must never be carried out.
    fn drop_requests_of_clients(&mut self, batch: &mut Vec<WriteRequest>) {
        if !self.connection.is_in_doubt() {
            batch.retain(WriteRequest::is_retried);
        }
        while let Ok(request) = self.requests.try_recv() {
            if request.is_retried() {
                self.backlog.push(request);
            }
        }
    }

    fn answer(&self, batch: Vec<WriteRequest>, committed: Committed) {
        let mut created = committed.created.into_iter();
        let mut changed = committed.changed.into_iter();
        let mut claimed = committed.claimed.into_iter();
        for pending in &committed.swept {
            self.metrics.count(&pending.event);
        }
        for request in batch {
            match request {
                WriteRequest::Change { done, .. } => {
                    done.send(Ok(changed.next().expect("each change has a result")))
                        .ok();
                }
                WriteRequest::Create { done, .. } => {
                    done.send(Ok(created.next().expect("each new run has a result")))
                        .ok();
                }
                WriteRequest::Append {
                    run,
                    events,
                    then,
                    done,
                    ..
                } => {
                    for pending in events.iter().filter(|pending| !pending.is_copy) {
                        self.metrics.count(&pending.event);
                    }
                    let attempt = match then {
                        Some(AfterAppend::Claim(_)) => claimed.next().flatten(),
                        _ => None,
                    };
                    let answer = if committed.too_late.contains(&run) {
                        Err(Refused("a payment's test has already ended".to_owned()))
                    } else {
                        Ok(attempt)
                    };
                    done.send(answer).ok();
                }
            }
        }
        for topic in committed.topics {
            self.followers.announce(topic);
        }
    }

    /// Drops the work and the requests of the epoch that is over, and then joins the lab again.
    async fn start_new_epoch(&mut self) {
        let old_epoch = self.epoch.borrow().clone();
        old_epoch.end().await;
        self.backlog.clear();
        while self.requests.try_recv().is_ok() {}
        while let Err(error) = self.connection.rejoin().await {
            self.health
                .report_failure(CommitError::Sql(error).to_string());
            sleep(RETRY_AFTER).await;
        }
        tracing::warn!(
            "joined the lab again; the others have interrupted what this daemon had in hand"
        );
        self.epoch.send_replace(Epoch::new(self.connection.fence()));
        self.health.report_success();
        self.followers.wake(Topic::Work);
        self.followers.wake(Topic::Benches);
    }
}
