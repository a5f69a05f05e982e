//! The one task that writes. Whatever has queued up during a commit goes into the next, so benches
//! share the cost of waiting for the disk.

use std::{sync::Arc, time::Instant};

use sqlx::{Connection, SqliteConnection};
use tokio::sync::{mpsc, watch};
use tokio_util::sync::CancellationToken;

use super::{
    RETRY_AFTER,
    commit::{self, Committed, Ledgers},
    follow::{Followers, Topic},
    journal::Write,
    tally::Tally,
    transaction::roll_back,
};

const MAX_BATCH: usize = 500;

pub struct Writer {
    connection: SqliteConnection,
    daemon: u64,
    ledgers: Ledgers,
    followers: Arc<Followers>,
    tally: Tally,
    trouble: watch::Sender<Option<String>>,
}

impl Writer {
    pub fn new(
        connection: SqliteConnection,
        followers: Arc<Followers>,
        tally: Tally,
        trouble: watch::Sender<Option<String>>,
    ) -> Self {
        Self { connection, daemon: 0, ledgers: Ledgers::new(), followers, tally, trouble }
    }

    pub async fn run(mut self, mut writes: mpsc::Receiver<Write>, closing: CancellationToken) {
        loop {
            let mut batch = Vec::new();
            tokio::select! {
                biased;
                1.. = writes.recv_many(&mut batch, MAX_BATCH) => self.write(batch).await,
                () = closing.cancelled() => break,
            }
        }
        if let Err(error) = self.connection.close().await {
            tracing::warn!(%error, "the store did not close cleanly");
        }
    }

    /// Does not return until the batch's events are on disk: a result is never given up.
    async fn write(&mut self, mut batch: Vec<Write>) {
        let started = Instant::now();
        let mut outcome = commit::commit(&mut self.connection, &batch, self.daemon, &mut self.ledgers).await;
        let Committed { created, claimed, stirred } = loop {
            match outcome {
                Ok(committed) => break committed,
                Err(error) => self.report(Some(error.to_string())),
            }
            roll_back(&mut self.connection).await;
            self.ledgers.clear();
            // A run that is not stored yet can simply be refused.
            batch.retain(|write| !matches!(write, Write::Create { .. }));
            tokio::time::sleep(RETRY_AFTER).await;
            outcome = match batch[..] {
                [] => commit::probe(&mut self.connection).await.map(|()| Committed::default()),
                _ => commit::commit(&mut self.connection, &batch, self.daemon, &mut self.ledgers).await,
            };
        };
        self.report(None);
        self.tally.commit_seconds.observe(started.elapsed().as_secs_f64());
        let (mut created, mut claimed) = (created.into_iter(), claimed.into_iter());
        for write in batch {
            match write {
                Write::Change { done, .. } => _ = done.send(()),
                Write::Create { done, .. } => drop(created.next().map(|id| done.send(id))),
                Write::Append { run, entries, claim, done } => {
                    entries.iter().for_each(|entry| self.tally.count(&entry.event));
                    done.send(claim.and_then(|_| claimed.next()).flatten()).ok();
                    self.followers.wake(Topic::Events(run));
                }
            }
        }
        stirred.into_iter().for_each(|run| self.followers.wake(Topic::Stirrings(run)));
    }

    fn report(&self, trouble: Option<String>) {
        if *self.trouble.borrow() == trouble {
            return;
        }
        match &trouble {
            Some(cause) => tracing::error!(cause, "the store cannot write; runs stand still until it can"),
            None => tracing::info!("the store can write again"),
        }
        self.trouble.send_replace(trouble);
    }
}
