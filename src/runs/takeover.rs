//! Taking over the runs that were not submitted to this process: those of daemons that are gone,
//! including this daemon before its last start, and those that all daemons share.

use std::{collections::BTreeMap, sync::Arc};

use tokio::sync::oneshot;

use super::{
    closing,
    cluster::benches,
    execute::{outline::RunOutline, task},
    runner::Runner,
};
use crate::{
    engine::Halt,
    model::{Reason, ReasonCode, Run, RunId, RunState},
    store::{Ownership, RunStatus, Store, StoreError, SweepScope},
    switcloud::RunSecrets,
};

/// Takes over what is there now and, if other daemons use the store too, keeps doing so in the
/// background. If the store cannot write, this returns early, so that the daemon can start and say
/// why. The work goes on when it can.
pub async fn start(runner: &Arc<Runner>) -> Result<(), StoreError> {
    let store = runner.store.clone();
    let lab = runner.engine.lab.clone();
    let takeover = Takeover {
        runner: runner.clone(),
        store: store.clone(),
    };
    let mut quarantines = BTreeMap::new();
    benches::read_changes(&store, &lab, &mut quarantines).await?;
    takeover.remove_abandoned_uploads().await?;
    // With SQLite every unfinished run counts as an orphan, so they are read before a new one can
    // be submitted.
    let orphans = store.cluster.orphans().await?;
    let (report, outcome) = oneshot::channel();
    runner.spawn_until_stop(async move {
        if let Err(Err(error)) = report.send(takeover.at_start(orphans).await) {
            tracing::error!(%error, "cannot take over the unfinished runs");
        }
        if takeover.store.is_shared() {
            takeover.watch_for_work().await;
        }
    });
    tokio::select! {
        Ok(outcome) = outcome => outcome?,
        _ = store.until_unwritable() => {}
    }
    if store.is_shared() {
        tokio::spawn(async move {
            let exchange = benches::exchange(&store, &lab, quarantines);
            lab.closing.run_until_cancelled(exchange).await
        });
    }
    Ok(())
}

struct Takeover {
    runner: Arc<Runner>,
    store: Store,
}

impl Takeover {
    async fn at_start(&self, orphans: Vec<RunStatus>) -> Result<(), StoreError> {
        if self.store.is_shared() {
            self.store
                .in_epoch(self.take_work())
                .await
                .unwrap_or(Ok(()))
        } else {
            self.adopt_all(orphans).await
        }
    }

    /// Never returns.
    async fn watch_for_work(&self) {
        let mut work = self.store.cluster.work();
        loop {
            if let Some(Err(error)) = self.store.in_epoch(self.take_work()).await {
                tracing::debug!(%error, "cannot look for work");
            }
            work.changed().await;
        }
    }

    /// Each step can be repeated, and taken by several daemons at once.
    async fn take_work(&self) -> Result<(), StoreError> {
        let cluster = &self.store.cluster;
        for status in cluster.stopping_runs().await? {
            self.runner.halt(status.run.id);
        }
        self.adopt_all(cluster.orphans().await?).await?;
        let gone = cluster.gone_daemons().await?;
        let shared = cluster.shared_runs().await?;
        if !gone.is_empty() {
            for status in &shared {
                self.interrupt_abandoned_tests(status.run.id).await;
            }
            self.remove_abandoned_uploads().await?;
            cluster.forget_daemons(gone).await?;
        }
        for status in shared {
            if !self.runner.is_active(status.run.id) {
                self.join_shared_run(status).await?;
            }
        }
        Ok(())
    }

    async fn join_shared_run(&self, status: RunStatus) -> Result<(), StoreError> {
        let id = status.run.id;
        if status.stopping.is_some() {
            closing::close(&self.store, id, &self.why_ended(status.stopping)).await;
            return Ok(());
        }
        match RunOutline::read(&self.store, &status.run).await {
            Ok(Some(outline)) => {
                if let Some(activity) = self.runner.activate(id) {
                    task::launch(activity, outline, RunSecrets::default(), Ownership::Shared);
                }
            }
            Ok(None) => {}
            Err(error) if error.is_damage() => {
                closing::end_early(&self.store, id, &error.into()).await
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }

    async fn adopt_all(&self, orphans: Vec<RunStatus>) -> Result<(), StoreError> {
        for orphan in orphans {
            if !self.runner.is_active(orphan.run.id) {
                self.adopt(orphan).await?;
            }
        }
        Ok(())
    }

    /// Starts an orphaned run that was still queued, and ends one that was under way.
    async fn adopt(&self, orphan: RunStatus) -> Result<(), StoreError> {
        let run = &orphan.run;
        let is_untouched = run.state == RunState::Queued
            && orphan.stopping.is_none()
            && run.counts.total() == orphan.to_carry;
        if is_untouched && self.is_for_another_daemon(run) {
            return Ok(());
        }
        let outline = if is_untouched {
            RunOutline::read(&self.store, run).await
        } else {
            Ok(None)
        };
        let outline = match outline {
            Err(error) if !error.is_damage() => return Err(error),
            readable_or_damaged => readable_or_damaged,
        };
        if self.store.is_shared() && !self.store.cluster.adopt(run).await? {
            return Ok(());
        }
        match outline {
            Ok(Some(outline)) if !outline.options.own_credentials => {
                self.start_orphan(run, outline).await
            }
            Ok(_) => {
                if orphan.stopping != Some(RunState::Cancelled) {
                    let message = "its daemon left this run unfinished; it is interrupted";
                    tracing::warn!(run = %run.id, "{message}");
                }
                closing::close(&self.store, run.id, &self.why_ended(orphan.stopping)).await;
            }
            Err(damage) => closing::end_early(&self.store, run.id, &damage.into()).await,
        }
        Ok(())
    }

    async fn start_orphan(&self, run: &Run, outline: RunOutline) {
        if run.pool.is_some() {
            self.interrupt_abandoned_tests(run.id).await;
        }
        let Some(activity) = self.runner.activate(run.id) else {
            return;
        };
        // A cancellation that came since the run was read found no task to halt.
        if let Ok(Some(status)) = self.store.runs.status(run.id).await
            && status.stopping.is_some()
        {
            self.runner.halt(run.id);
        }
        task::launch(
            activity,
            outline,
            RunSecrets::default(),
            Ownership::OneDaemon,
        );
    }

    fn is_for_another_daemon(&self, run: &Run) -> bool {
        let lab = &self.runner.engine.lab;
        run.poi_id
            .as_ref()
            .is_some_and(|id| lab.other_daemon_of(id).is_some())
    }

    /// Removes, in the background, what daemons that are gone have left in a remote Switcloud.
    async fn remove_abandoned_uploads(&self) -> Result<(), StoreError> {
        if let Some(remote) = self.runner.engine.switcloud.remote.clone() {
            let runs = remote.runs_with_uploads().await?;
            self.runner
                .spawn_until_stop(async move { remote.clean_up_after(runs).await });
        }
        Ok(())
    }

    /// Ends the tests of a pool run that were begun by daemons that are gone. The run goes on.
    async fn interrupt_abandoned_tests(&self, run: RunId) {
        let sweep = closing::sweep(SweepScope::Abandoned, self.why_ended(None));
        if let Err(refused) = self.store.journal(run).sweep(sweep).await {
            closing::end_early(&self.store, run, &refused.into()).await;
        }
    }

    /// Why the work of a daemon that is gone has ended. `stopping` is the state that its run was
    /// told to end in.
    fn why_ended(&self, stopping: Option<RunState>) -> Reason {
        if stopping == Some(RunState::Cancelled) {
            Halt::cancelled()
        } else if self.store.is_shared() {
            ReasonCode::Interrupted
                .because("its daemon stopped, or was silent for longer than store.lease")
        } else {
            Halt::interrupted()
        }
    }
}
