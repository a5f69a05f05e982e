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
    journal::{Then, Write},
    tally::Tally,
    term::Term,
    trouble::{Trouble, describe},
};

const MAX_BATCH: usize = 500;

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
            let started = Instant::now();
            match self.commit(&mut batch).await {
                Some(committed) => {
                    self.tally.commit_seconds.observe(started.elapsed().as_secs_f64());
                    self.answer(batch, committed);
                }
                None => {
                    drop(batch);
                    self.begin_anew(&mut writes).await;
                }
            }
        }
        if let Err(error) = self.pen.close().await {
            tracing::warn!(%error, "the store did not close cleanly");
        }
    }

    /// Does not return until the batch's events are on disk, or the daemon has been fenced off.
    async fn commit(&mut self, batch: &mut Vec<Write>) -> Option<Committed> {
        let mut is_first = true;
        loop {
            let error = match self.pen.commit(batch).await {
                Ok(committed) => {
                    self.trouble.report(None);
                    return Some(committed);
                }
                Err(error) => error,
            };
            match error {
                Failure::Fenced => {
                    self.trouble.report(Some(error.to_string()));
                    return None;
                }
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

    fn answer(&self, batch: Vec<Write>, Committed { created, changed, claimed, swept, news }: Committed) {
        let (mut created, mut changed, mut claimed) =
            (created.into_iter(), changed.into_iter(), claimed.into_iter());
        swept.iter().for_each(|entry| self.tally.count(&entry.event));
        for write in batch {
            match write {
                Write::Change { done, .. } => drop(changed.next().map(|rows| done.send(rows))),
                Write::Create { done, .. } => drop(created.next().map(|id| done.send(id))),
                Write::Append { entries, then, done, .. } => {
                    entries.iter().for_each(|entry| self.tally.count(&entry.event));
                    done.send(if let Some(Then::Claim(_)) = then { claimed.next().flatten() } else { None })
                        .ok();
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
