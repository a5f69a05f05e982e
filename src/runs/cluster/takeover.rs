//! Taking over the runs that were not submitted to this process: those of daemons that are gone,
//! including this daemon before its last start, and those that all daemons share.

use std::{collections::BTreeMap, sync::Arc};

use tokio::sync::oneshot;

use super::benches;
use crate::{
    engine::Halt,
    model::{Reason, ReasonCode, Run, RunId, RunState},
    runs::{
        Runs,
        execute::{closing, outline::RunOutline},
    },
    store::{Ownership, RunStatus, StoreError, SweepScope},
    switcloud::RunSecrets,
};

impl Runs {
    /// Takes over what is there now and, if other daemons use the store too, keeps doing so in the
    /// background. If the store cannot write, this returns early, so that the daemon can start and
    /// say why. The work goes on when it can.
    pub async fn take_over(self: &Arc<Self>) -> Result<(), StoreError> {
        let mut quarantines = BTreeMap::new();
        benches::read_changes(&self.store, &self.engine.lab, &mut quarantines).await?;
        self.remove_abandoned_uploads().await?;
        // With SQLite every unfinished run counts as an orphan, so they are read before a new one
        // can be submitted.
        let orphans = self.store.orphans().await?;
        let (report, outcome) = oneshot::channel();
        let runs = self.clone();
        self.tasks
            .spawn(self.stop.clone().run_until_cancelled_owned(async move {
                if let Err(Err(error)) = report.send(runs.take_over_at_start(orphans).await) {
                    tracing::error!(%error, "cannot take over the unfinished runs");
                }
                if runs.store.is_shared() {
                    runs.watch_for_work().await;
                }
            }));
        tokio::select! {
            Ok(outcome) = outcome => outcome?,
            () = self.store.until_unwritable() => {}
        }
        if self.store.is_shared() {
            let store = self.store.clone();
            let lab = self.engine.lab.clone();
            tokio::spawn(async move {
                lab.closing
                    .run_until_cancelled(benches::exchange(&store, &lab, quarantines))
                    .await
            });
        }
        Ok(())
    }

    async fn take_over_at_start(
        self: &Arc<Self>,
        orphans: Vec<RunStatus>,
    ) -> Result<(), StoreError> {
        if self.store.is_shared() {
            self.store
                .in_epoch(self.take_over_work())
                .await
                .unwrap_or(Ok(()))
        } else {
            self.adopt(orphans).await
        }
    }

    /// Never returns.
    async fn watch_for_work(self: &Arc<Self>) {
        let mut work = self.store.work();
        loop {
            if let Some(Err(error)) = self.store.in_epoch(self.take_over_work()).await {
                tracing::debug!(%error, "cannot look for work");
            }
            work.changed().await;
        }
    }

    /// Each step can be repeated, and taken by several daemons at once.
    async fn take_over_work(self: &Arc<Self>) -> Result<(), StoreError> {
        self.store
            .stopping_runs()
            .await?
            .iter()
            .for_each(|status| self.halt(status.run.id));
        self.adopt(self.store.orphans().await?).await?;
        let (gone, shared) = (
            self.store.gone_daemons().await?,
            self.store.shared_runs().await?,
        );
        if !gone.is_empty() {
            for RunStatus { run, .. } in &shared {
                self.interrupt_abandoned_tests(run.id).await;
            }
            self.remove_abandoned_uploads().await?;
            self.store.forget_daemons(gone).await?;
        }
        for RunStatus { run, stopping, .. } in shared {
            if self.active.lock().contains_key(&run.id) {
                continue;
            }
            if stopping.is_some() {
                closing::close(&self.store, run.id, &self.why_ended(stopping)).await;
                continue;
            }
            match RunOutline::read(&self.store, &run).await {
                Ok(Some(outline)) => {
                    self.launch(run.id, outline, RunSecrets::default(), Ownership::Shared)
                }
                Ok(None) => {}
                Err(error) if error.is_damage() => {
                    closing::end_early(&self.store, run.id, &error.into()).await
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Starts the orphaned runs that were still queued, and ends those that were under way.
    async fn adopt(self: &Arc<Self>, orphans: Vec<RunStatus>) -> Result<(), StoreError> {
        for RunStatus {
            run,
            stopping,
            to_carry,
            ..
        } in orphans
        {
            let is_untouched = run.state == RunState::Queued
                && stopping.is_none()
                && run.counts.total() == to_carry;
            if self.active.lock().contains_key(&run.id)
                || is_untouched && self.is_for_another_daemon(&run)
            {
                continue;
            }
            let outline = if is_untouched {
                RunOutline::read(&self.store, &run).await
            } else {
                Ok(None)
            };
            let outline = match outline {
                Err(error) if !error.is_damage() => return Err(error),
                readable_or_damaged => readable_or_damaged,
            };
            if self.store.is_shared() && !self.store.adopt(&run).await? {
                continue;
            }
            match outline {
                Ok(Some(outline)) if !outline.options.own_credentials => {
                    self.start_orphan(&run, outline).await
                }
                Ok(_) => {
                    if stopping != Some(RunState::Cancelled) {
                        tracing::warn!(run = %run.id, "its daemon left this run unfinished; it is interrupted");
                    }
                    closing::close(&self.store, run.id, &self.why_ended(stopping)).await;
                }
                Err(damage) => closing::end_early(&self.store, run.id, &damage.into()).await,
            }
        }
        Ok(())
    }

    async fn start_orphan(self: &Arc<Self>, run: &Run, outline: RunOutline) {
        if run.pool.is_some() {
            self.interrupt_abandoned_tests(run.id).await;
        }
        let Some(activity) = self.activate(run.id) else {
            return;
        };
        // A cancellation that came since the run was read found no task to halt.
        if let Ok(Some(RunStatus {
            stopping: Some(_), ..
        })) = self.store.status(run.id).await
        {
            self.halt(run.id);
        }
        self.launch_active(
            activity,
            outline,
            RunSecrets::default(),
            Ownership::OneDaemon,
        );
    }

    fn is_for_another_daemon(&self, run: &Run) -> bool {
        run.poi_id
            .as_ref()
            .and_then(|id| self.engine.lab.other_daemon_of(id))
            .is_some()
    }

    /// Removes, in the background, what daemons that are gone have left in a remote Switcloud.
    async fn remove_abandoned_uploads(&self) -> Result<(), StoreError> {
        if let Some(remote) = self.engine.switcloud.remote.clone() {
            let (left, stop) = (remote.runs_with_uploads().await?, self.stop.clone());
            self.tasks.spawn(
                stop.run_until_cancelled_owned(async move { remote.clean_up_after(left).await }),
            );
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
