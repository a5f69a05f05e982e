//! Which daemon has which unfinished run.

use super::epoch::NO_DAEMON;
use crate::{
    model::{Run, RunId},
    store::{
        Result, RunStatus, Store,
        backend::sql::{sql, text},
        read::rows::{select_runs, status},
        topics::Topic,
    },
};

impl Store {
    /// The runs that no living daemon has, oldest first. With SQLite, that is all that have not
    /// ended.
    pub async fn orphans(&self) -> Result<Vec<RunStatus>> {
        self.unfinished("daemon IS NOT NULL AND daemon NOT IN (SELECT fence FROM live_daemons)")
            .await
    }

    /// The runs that all daemons share, oldest first.
    pub async fn shared_runs(&self) -> Result<Vec<RunStatus>> {
        self.unfinished("daemon IS NULL").await
    }

    pub async fn stopping_runs(&self) -> Result<Vec<RunStatus>> {
        self.unfinished("stopping IS NOT NULL").await
    }

    async fn unfinished(&self, condition: &'static str) -> Result<Vec<RunStatus>> {
        self.read_intact(
            "runs",
            select_runs()
                .then("state IN ('queued', 'running') AND ")
                .then(condition)
                .then(" ORDER BY id"),
            status,
        )
        .await
    }

    /// Becomes the owner of an orphan, unless another daemon was quicker or the run has changed
    /// since it was read.
    pub async fn adopt(&self, run: &Run) -> Result<bool> {
        let adopt = sql!(
            "UPDATE runs SET daemon = $2 WHERE id = $1 AND last_event = $3 AND daemon NOT IN (SELECT fence FROM live_daemons)",
            text(run.id),
            self.fence(),
            run.last_event
        );
        Ok(self.change(adopt, None).await? == 1)
    }

    /// Lets every daemon take tests of a run that this one has had to itself.
    pub async fn share(&self, run: RunId) -> Result<()> {
        self.change(
            sql!("UPDATE runs SET daemon = NULL WHERE id = $1", text(run)),
            Some(Topic::Work),
        )
        .await
        .map(drop)
    }

    /// Leaves a run that has not started to the daemon that has its bench.
    pub async fn release(&self, run: RunId) -> Result<()> {
        self.change(
            sql!(
                "UPDATE runs SET daemon = $2 WHERE id = $1",
                text(run),
                NO_DAEMON
            ),
            Some(Topic::Work),
        )
        .await
        .map(drop)
    }
}
