//! Ending attempts that cannot go on. This is done under the run's lock, so each is ended once,
//! whichever daemon tries.

use super::projection::AttemptState;
use crate::{
    model::{AttemptId, Reason, RunEvent},
    store::backend::{error::DatabaseResult, row::SqlRow, sql::sql, transaction::Transaction},
};

pub struct Sweep {
    pub scope: SweepScope,
    /// Makes an attempt's `test_ended`.
    pub ending: Box<dyn Fn(Unsettled) -> RunEvent + Send + Sync>,
}

#[derive(Clone, Copy)]
pub enum SweepScope {
    /// All the attempts that no other living daemon is working on.
    Rest,
    /// The attempts that were begun by daemons that are gone. Those that were only claimed are
    /// offered again.
    Abandoned,
}

/// An attempt that has no verdict yet.
pub struct Unsettled {
    pub attempt: AttemptId,
    pub name: String,
    pub progress: Progress,
    /// The waived failure despite which it went on, if it had one.
    pub failure: Option<Reason>,
}

/// How far an attempt has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    NothingSent,
    /// A payment is on record, and so counts as sent.
    PaymentSent,
}

impl Sweep {
    pub async fn endings(
        &self,
        run: u64,
        daemon: u64,
        transaction: &mut Transaction<'_>,
    ) -> DatabaseResult<Vec<RunEvent>> {
        let select = sql!(
            "SELECT test, attempt, name, state, CASE WHEN state IN ('started', 'sent') THEN (
                SELECT body FROM events WHERE events.run = attempts.run AND seq >= first_event
                    AND events.test = attempts.test AND type = 'test_failing' LIMIT 1
             ) END AS body FROM attempts JOIN tests USING (run, test) WHERE run = $1",
            run
        );
        let (first, select) = match self.scope {
            // A claim takes no lock on the run, so the offers are withdrawn first.
            SweepScope::Rest => (
                sql!(
                    "UPDATE attempts SET state = 'queued', daemon = NULL WHERE run = $1 AND state = 'offered'",
                    run
                ),
                select
                    .with(
                        " AND state NOT IN ('retried', 'settled')
                    AND (daemon IS NULL OR daemon NOT IN (SELECT fence FROM live_daemons) OR daemon = ",
                        daemon,
                    )
                    .then(")"),
            ),
            SweepScope::Abandoned => (
                sql!(
                    "UPDATE attempts SET state = 'offered'
                    WHERE run = $1 AND state = 'queued' AND daemon NOT IN (SELECT fence FROM live_daemons)",
                    run
                ),
                select.then(
                    " AND state IN ('started', 'sent') AND daemon NOT IN (SELECT fence FROM live_daemons)",
                ),
            ),
        };
        transaction.execute(first).await?;
        let ending = |row: &SqlRow| {
            let attempt = AttemptId {
                test: row.number("test")?,
                number: row.number("attempt")?,
            };
            let progress = match row.parsed("state")? {
                AttemptState::Sent => Progress::PaymentSent,
                _ => Progress::NothingSent,
            };
            let failure = match row.json("body")? {
                Some(RunEvent::TestFailing { reason, .. }) => Some(reason),
                _ => None,
            };
            Ok((self.ending)(Unsettled {
                attempt,
                name: row.get("name")?,
                progress,
                failure,
            }))
        };
        transaction
            .fetch(select.then(" ORDER BY test"))
            .await?
            .iter()
            .map(ending)
            .collect()
    }
}
