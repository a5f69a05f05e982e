//! From a request to a run that is stored and queued.

pub mod planning;
mod rejudge;
pub mod request;
pub mod rerun;
mod resume;

use std::sync::Arc;

use tokio::task::spawn_blocking;

use super::{Runs, cluster::placement, execute::outline::RunOutline};
use crate::{
    model::{Plan, Run, RunId},
    store::{NewRun, StoreError},
    switcloud::{Logins, RunSecrets},
};
use planning::{PlanError, Planner};

#[derive(Debug, thiserror::Error)]
pub enum SubmitError {
    #[error(transparent)]
    Plan(#[from] PlanError),
    #[error(transparent)]
    Store(#[from] StoreError),
    /// The run that the new one is made from is not in a state that allows this.
    #[error("{0}")]
    Conflict(String),
    #[error("{0}")]
    NothingToRun(String),
    #[error("the daemon is stopping, and takes no new run")]
    Stopping,
    #[error("the other daemons have given this one up; it is joining the lab again")]
    GivenUp,
    #[error(
        "{0} runs are queued or running, which is limits.queued_runs; try again when some have ended"
    )]
    Full(usize),
    #[error("the run could not be submitted: {0}")]
    Panic(#[from] tokio::task::JoinError),
}

impl Runs {
    /// Plans, stores and queues the run that a request's JSON asks for. A repeated key returns the
    /// first run.
    pub async fn submit(
        self: &Arc<Self>,
        json: String,
        idempotency_key: Option<String>,
        logins: Option<Logins>,
    ) -> Result<RunId, SubmitError> {
        if let Some(first) = self.run_with_key(idempotency_key.as_deref()).await? {
            return Ok(first);
        }
        self.enqueue(idempotency_key, move |planner| {
            let (mut plan, credentials) = planner.plan(&json)?;
            let logins = logins.filter(|_| planner.switcloud_is_remote);
            plan.options.own_credentials |= logins.is_some();
            Ok((
                plan,
                RunSecrets {
                    credentials,
                    logins,
                },
            ))
        })
        .await
    }

    async fn run_with_key(
        &self,
        idempotency_key: Option<&str>,
    ) -> Result<Option<RunId>, StoreError> {
        let Some(key) = idempotency_key else {
            return Ok(None);
        };
        self.store.run_with_key(key).await
    }

    /// `plan` may block.
    async fn enqueue(
        self: &Arc<Self>,
        idempotency_key: Option<String>,
        plan: impl FnOnce(&Planner) -> Result<(Plan, RunSecrets), PlanError> + Send + 'static,
    ) -> Result<RunId, SubmitError> {
        self.check_capacity()?;
        let prepare = move |runs: &Self| {
            let (plan, secrets) = plan(&runs.planner)?;
            let ownership = placement::ownership(&plan, &runs.engine.lab, &runs.store)
                .map_err(PlanError::Unsuitable)?;
            Ok((
                NewRun::new(&plan, idempotency_key, ownership),
                RunOutline::of(plan),
                secrets,
            ))
        };
        let (runs, (new, outline, secrets)) = (self.clone(), self.prepare(prepare).await?);
        self.detached(async move {
            let (new_id, ownership) = (new.id, new.ownership);
            let id = runs.store.create(new).await?;
            if id == new_id {
                runs.launch(id, outline, secrets, ownership);
            }
            Ok(id)
        })
        .await
    }

    /// Does the part of a submission that blocks. If the client leaves meanwhile, nothing is
    /// stored.
    async fn prepare<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T, PlanError> + Send + 'static,
    ) -> Result<T, SubmitError> {
        let (runs, permit) = (self.clone(), self.planning.clone().acquire_owned().await);
        Ok(spawn_blocking(move || {
            let _permit = permit;
            work(&runs)
        })
        .await??)
    }

    /// Runs a submission in a task of its own, so that a client that hangs up cannot leave it half
    /// done.
    async fn detached(
        &self,
        submission: impl Future<Output = Result<RunId, SubmitError>> + Send + 'static,
    ) -> Result<RunId, SubmitError> {
        self.check_capacity()?;
        self.tasks
            .spawn(self.store.in_epoch(submission))
            .await?
            .unwrap_or(Err(SubmitError::GivenUp))
    }

    pub(super) fn check_capacity(&self) -> Result<(), SubmitError> {
        if self.is_stopping() {
            Err(SubmitError::Stopping)
        } else if self.active.lock().len() >= self.max_active {
            Err(SubmitError::Full(self.max_active))
        } else {
            Ok(())
        }
    }
}

fn must_have_ended(run: &Run) -> Result<(), SubmitError> {
    let under_way = || {
        SubmitError::Conflict(format!(
            "run {} is still {}; wait for its end, or cancel it",
            run.id, run.state
        ))
    };
    run.state.has_ended().then_some(()).ok_or_else(under_way)
}
