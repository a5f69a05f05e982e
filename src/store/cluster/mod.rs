//! What daemons that share a database know of each other: which has which run, and which benches.

pub mod announcements;
pub mod lease;

use std::sync::Arc;

use super::{
    access::StoreAccess,
    database::{
        columns::Columns,
        sql::{ROWS_PER_STATEMENT, Sql, json, sql, text, values},
    },
    error::StoreResult,
    rows::{self, run::RunStatus},
    topics::{Subscription, Topic},
    write::{epoch::NO_DAEMON, request::RowChange},
};
use crate::model::{BenchInfo, PoiId, Run, RunId};

/// How soon the best of some benches can serve a run. Daemons tell each other, so that none ends a
/// shared run for lack of benches while another has one.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Availability {
    #[default]
    NoneInService,
    /// The benches serve other runs first.
    Later,
    /// A bench has a test of the run, or would take one at once.
    Ready,
}

#[derive(Clone)]
pub struct Cluster {
    access: Arc<StoreAccess>,
}

impl Cluster {
    pub(super) fn new(access: Arc<StoreAccess>) -> Self {
        Self { access }
    }

    /// Fires when a run may need this daemon: it is shared, released, orphaned or told to stop.
    pub fn work(&self) -> Subscription {
        self.access.followers.subscription(Topic::Work)
    }

    /// The runs that no living daemon has. With SQLite, that is all that have not ended.
    pub async fn orphans(&self) -> StoreResult<Vec<RunStatus>> {
        let condition = "daemon IS NOT NULL AND daemon NOT IN (SELECT fence FROM live_daemons)";
        self.unfinished_runs(condition).await
    }

    /// The runs that all daemons share.
    pub async fn shared_runs(&self) -> StoreResult<Vec<RunStatus>> {
        self.unfinished_runs("daemon IS NULL").await
    }

    pub async fn stopping_runs(&self) -> StoreResult<Vec<RunStatus>> {
        self.unfinished_runs("stopping IS NOT NULL").await
    }

    /// The oldest comes first.
    async fn unfinished_runs(&self, condition: &'static str) -> StoreResult<Vec<RunStatus>> {
        let query = rows::run::select()
            .then("state IN ('queued', 'running') AND ")
            .then(condition)
            .then(" ORDER BY id");
        self.access
            .read_intact("runs", query, rows::run::status)
            .await
    }

    /// Becomes the owner of an orphan, unless another daemon was quicker or the run has changed
    /// since it was read.
    pub async fn adopt(&self, run: &Run) -> StoreResult<bool> {
        let adopt = sql!(
            "UPDATE runs SET daemon = $2 WHERE id = $1 AND last_event = $3
                AND daemon NOT IN (SELECT fence FROM live_daemons)",
            text(run.id),
            self.access.fence(),
            run.last_event
        );
        Ok(self.access.change(adopt, None).await? == 1)
    }

    /// Lets every daemon take tests of a run that this one has had to itself.
    pub async fn share(&self, run: RunId) -> StoreResult<()> {
        self.set_owner(run, None).await
    }

    /// Leaves a run that has not started to the daemon that has its bench.
    pub async fn release(&self, run: RunId) -> StoreResult<()> {
        self.set_owner(run, Some(NO_DAEMON)).await
    }

    async fn set_owner(&self, run: RunId, daemon: Option<u64>) -> StoreResult<()> {
        let update = sql!(
            "UPDATE runs SET daemon = $2 WHERE id = $1",
            text(run),
            daemon
        );
        self.access.change(update, Some(Topic::Work)).await?;
        Ok(())
    }

    /// The fencing numbers of the daemons that have left or were declared gone. They may have left
    /// work unfinished.
    pub async fn gone_daemons(&self) -> StoreResult<Vec<u64>> {
        let query = sql!("SELECT fence FROM daemons WHERE is_gone");
        self.access.read(query, |row| row.number("fence")).await
    }

    /// Deletes daemons that are gone, once their work has been taken over.
    pub async fn forget_daemons(&self, fences: Vec<u64>) -> StoreResult<()> {
        let delete = sql!("DELETE FROM daemons WHERE fence IN ").list(fences);
        self.access.change(delete, None).await?;
        Ok(())
    }

    pub async fn publish_availability(
        &self,
        run: RunId,
        availability: Availability,
    ) -> StoreResult<()> {
        let daemon = self.access.fence();
        let change = match availability {
            Availability::NoneInService => {
                sql!(
                    "DELETE FROM attendance WHERE run_id = $1 AND daemon = $2",
                    text(run),
                    daemon
                )
            }
            Availability::Later | Availability::Ready => sql!(
                "INSERT INTO attendance (run_id, daemon, is_at_hand) VALUES ($1, $2, $3)
                 ON CONFLICT (run_id, daemon) DO UPDATE SET is_at_hand = excluded.is_at_hand",
                text(run),
                daemon,
                availability == Availability::Ready
            ),
        };
        self.access
            .change(change, Some(Topic::Control(run)))
            .await?;
        Ok(())
    }

    pub async fn availability_elsewhere(&self, run: RunId) -> StoreResult<Availability> {
        let query = sql!(
            "SELECT CAST(is_at_hand AS INTEGER) AS is_ready
             FROM attendance JOIN live_daemons ON daemon = fence
             WHERE run_id = $1 AND daemon <> $2",
            text(run),
            self.access.fence()
        );
        let are_ready = self.access.read(query, |row| row.flag("is_ready")).await?;
        Ok(match are_ready.into_iter().max() {
            Some(true) => Availability::Ready,
            Some(false) => Availability::Later,
            None => Availability::NoneInService,
        })
    }

    /// Fires when a daemon's benches, or the quarantines, have changed.
    pub fn bench_changes(&self) -> Subscription {
        self.access.followers.subscription(Topic::Benches)
    }

    /// Stores this daemon's benches that have changed, and deletes those that no longer have a
    /// device here.
    pub async fn publish_benches(
        &self,
        changed: &[&BenchInfo],
        gone: &[&PoiId],
    ) -> StoreResult<()> {
        let daemon = self.access.fence();
        let rows = changed
            .iter()
            .map(|bench| values![daemon, bench.poi_id.as_str(), json(bench)]);
        let mut statements = Sql::for_rows(
            "INSERT INTO benches (daemon, poi_id, info)",
            rows.collect(),
            " ON CONFLICT (daemon, poi_id) DO UPDATE SET info = excluded.info",
        );
        for ids in gone.chunks(ROWS_PER_STATEMENT) {
            let delete = sql!(
                "DELETE FROM benches WHERE daemon = $1 AND poi_id IN ",
                daemon
            );
            statements.push(delete.list(ids.iter().map(text)));
        }
        if !statements.is_empty() {
            let change = RowChange {
                topic: Some(Topic::Benches),
                ..RowChange::new(statements)
            };
            self.access.apply(change).await?;
        }
        Ok(())
    }

    /// The other daemons' benches. Those of the daemon that joined last come first.
    pub async fn benches_elsewhere(&self) -> StoreResult<Vec<BenchInfo>> {
        let query = sql!(
            "SELECT info FROM benches JOIN live_daemons ON daemon = fence
             WHERE daemon <> $1 ORDER BY daemon DESC",
            self.access.fence()
        );
        self.access.read(query, |row| row.json("info")).await
    }
}
