//! Seeing to the runs that this daemon was not asked for: those of daemons that are gone, and those that all share.

use std::sync::Arc;

use crate::{
    engine::Halt,
    model::{Reason, Run, RunState},
    runs::{Runs, execute::closing},
    store::{RunStatus, StoreError},
    switcloud::RunSecrets,
};

impl Runs {
    /// For a store that other daemons use too. Never returns.
    pub async fn watch_for_work(self: &Arc<Self>) {
        let mut work = self.store.work();
        loop {
            if let Some(Err(error)) = self.store.in_epoch(self.take_over_work()).await {
                tracing::debug!(%error, "cannot look for work");
            }
            work.changed().await;
        }
    }

    /// Each step can be repeated, and taken by several daemons at once.
    pub async fn take_over_work(self: &Arc<Self>) -> Result<(), StoreError> {
        self.store.stopping_runs().await?.iter().for_each(|status| self.halt(status.run.id));
        self.adopt_orphans().await?;
        let (gone, shared) = (self.store.gone_daemons().await?, self.store.shared_runs().await?);
        if !gone.is_empty() {
            for RunStatus { run, .. } in &shared {
                closing::interrupt_abandoned(&self.store, run.id).await;
            }
            self.remove_abandoned_uploads().await?;
            self.store.forget_daemons(gone).await?;
        }
        for RunStatus { run, stopping } in shared {
            if self.active.lock().contains_key(&run.id) {
                continue;
            }
            if stopping.is_some() {
                closing::close(&self.store, run.id, &self.reason_of(stopping)).await;
            } else if let Some(plan) = self.store.plan(&run).await? {
                self.launch(run.id, plan, RunSecrets::default(), true);
            }
        }
        Ok(())
    }

    /// Takes up the runs that were still queued, and ends those that were under way.
    pub async fn adopt_orphans(self: &Arc<Self>) -> Result<(), StoreError> {
        for RunStatus { run, stopping } in self.store.orphans().await? {
            let is_untouched = run.state == RunState::Queued && stopping.is_none() && run.counts.total() == 0;
            if self.active.lock().contains_key(&run.id) || is_untouched && self.is_for_another_daemon(&run) {
                continue;
            }
            let plan = if is_untouched { self.store.plan(&run).await? } else { None };
            if self.store.is_shared() && !self.store.adopt(&run).await? {
                continue;
            }
            match plan.filter(|plan| !plan.options.own_credentials) {
                Some(plan) => {
                    if run.pool.is_some() {
                        closing::interrupt_abandoned(&self.store, run.id).await;
                    }
                    self.launch(run.id, plan, RunSecrets::default(), false);
                }
                None => {
                    if stopping != Some(RunState::Cancelled) {
                        tracing::warn!(run = %run.id, "its daemon left this run unfinished; it is interrupted");
                    }
                    closing::close(&self.store, run.id, &self.reason_of(stopping)).await;
                }
            }
        }
        Ok(())
    }

    fn is_for_another_daemon(&self, run: &Run) -> bool {
        run.poi_id.as_ref().and_then(|id| self.engine.lab.bench(id)?.host()).is_some()
    }

    /// From a remote Switcloud, in the background.
    pub async fn remove_abandoned_uploads(&self) -> Result<(), StoreError> {
        if let Some(remote) = self.engine.switcloud.remote.clone() {
            let (left, stop) = (remote.runs_with_uploads().await?, self.stop.clone());
            self.tasks
                .spawn(stop.run_until_cancelled_owned(async move { remote.clean_up_after(left).await }));
        }
        Ok(())
    }

    fn reason_of(&self, stopping: Option<RunState>) -> Reason {
        if stopping == Some(RunState::Cancelled) {
            Halt::cancelled()
        } else {
            closing::abandoned(&self.store)
        }
    }
}
