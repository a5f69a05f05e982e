//! The one task that writes. Whatever has queued up during a commit goes into the next, so benches
//! share the cost of waiting for the disk.

use std::{sync::Arc, time::Instant};

use tokio::{
    sync::{mpsc, watch},
    time::sleep,
};
use tokio_util::sync::CancellationToken;

use super::{
    RETRY_AFTER,
    commit::Committed,
    database::{Failure, Pen},
    follow::{Followers, Topic},
    journal::{Refused, Then, Write},
    tally::Tally,
    term::Term,
    trouble::{Trouble, cannot_pass, describe},
};

const MAX_BATCH: usize = 500;

/// The other daemons have given this one up.
struct Fenced;

pub struct Writer {
    pub pen: Pen,
    pub followers: Arc<Followers>,
    pub tally: Tally,
    pub trouble: Trouble,
    pub term: watch::Sender<Term>,
}

impl Writer {
    pub async fn run(mut self, mut writes: mpsc::Receiver<Write>, closing: CancellationToken) {
        loop {
            let mut batch = Vec::new();
            tokio::select! {
                biased;
                1.. = writes.recv_many(&mut batch, MAX_BATCH) => {}
                () = closing.cancelled() => break,
            }
            if self.write(batch).await.is_err() {
                self.begin_anew(&mut writes).await;
            }
        }
        if let Err(error) = self.pen.close().await {
            tracing::warn!(%error, "the store did not close cleanly");
        }
    }

    /// Commits a batch and answers its writes. A batch that the database refuses is halved until the write
    /// that it refuses is alone, so that the others go on.
    async fn write(&mut self, batch: Vec<Write>) -> Result<(), Fenced> {
        let mut batches = vec![batch];
        while let Some(mut batch) = batches.pop() {
            let started = Instant::now();
            match self.commit(&mut batch).await? {
                Ok(committed) => {
                    self.tally.commit_seconds.observe(started.elapsed().as_secs_f64());
                    self.answer(batch, committed);
                }
                Err(_) if batch.len() > 1 => {
                    let second = batch.split_off(batch.len() / 2);
                    batches.extend([second, batch]);
                }
                Err(refused) => {
                    tracing::error!(cause = refused.0, "the store refused a write");
                    batch.into_iter().for_each(|write| write.refuse(refused.clone()));
                }
            }
        }
        Ok(())
    }

    /// Tries again for as long as the cause of a failure may pass.
    async fn commit(&mut self, batch: &mut Vec<Write>) -> Result<Result<Committed, Refused>, Fenced> {
        let mut is_first = true;
        loop {
            let error = match self.pen.commit(batch).await {
                Ok(committed) => {
                    self.trouble.report(None);
                    return Ok(Ok(committed));
                }
                Err(error) => error,
            };
            match &error {
                Failure::Fenced => {
                    self.trouble.report(Some(error.to_string()));
                    return Err(Fenced);
                }
                Failure::Sql(cause) if cannot_pass(cause) => return Ok(Err(Refused(error.to_string()))),
                // A connection that had gone stale, or a deadlock with another daemon, is over at once.
                Failure::Sql(_) if is_first && matches!(self.pen, Pen::Postgres(_)) => is_first = false,
                Failure::Sql(_) => {
                    self.trouble.report(Some(error.to_string()));
                    // A run that is not stored yet can simply be refused.
                    batch.retain(|write| self.pen.is_in_doubt() || !matches!(write, Write::Create { .. }));
                    sleep(RETRY_AFTER).await;
                }
            }
        }
    }

    fn answer(
        &self,
        batch: Vec<Write>,
        Committed { created, changed, claimed, swept, too_late, news }: Committed,
    ) {
        let (mut created, mut changed, mut claimed) =
            (created.into_iter(), changed.into_iter(), claimed.into_iter());
        swept.iter().for_each(|entry| self.tally.count(&entry.event));
        for write in batch {
            match write {
                Write::Change { done, .. } => drop(changed.next().map(|rows| done.send(Ok(rows)))),
                Write::Create { done, .. } => drop(created.next().map(|id| done.send(Ok(id)))),
                Write::Append { run, entries, then, done } => {
                    entries.iter().for_each(|entry| self.tally.count(&entry.event));
                    let claimed =
                        if let Some(Then::Claim(_)) = then { claimed.next().flatten() } else { None };
                    let refused = || Refused("a payment's test has already ended".to_owned());
                    done.send(if too_late.contains(&run) { Err(refused()) } else { Ok(claimed) }).ok();
                }
            }
        }
        news.into_iter().for_each(|topic| self.followers.announce(topic));
    }

    /// Discards all that the lost term still hands in, and then joins the lab again.
    async fn begin_anew(&mut self, writes: &mut mpsc::Receiver<Write>) {
        let Term { lost, work, .. } = self.term.borrow().clone();
        lost.cancel();
        work.close();
        work.wait().await;
        while writes.try_recv().is_ok() {}
        while let Err(error) = self.pen.rejoin().await {
            self.trouble.report(Some(describe(&error)));
            sleep(RETRY_AFTER).await;
        }
        tracing::warn!("joined the lab again; the others have interrupted what this daemon had in hand");
        self.term.send_replace(Term::new(self.pen.fence()));
        self.trouble.report(None);
        [Topic::Work, Topic::Benches].into_iter().for_each(|topic| self.followers.wake(topic));
    }
}
