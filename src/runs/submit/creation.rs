//! The one way in which a request becomes a run, whatever it is made from.

use std::sync::Arc;

use tokio::{sync::Semaphore, task::spawn_blocking};

use super::{rejudge::Rejudging, resume::Resumption};
use crate::{
    model::{Plan, Run, RunId},
    runs::{
        cluster::placement,
        error::{PlanError, SubmitError},
        execute::{outline::RunOutline, task},
        plan::planner::Planner,
        runner::Runner,
    },
    store::{NewRun, Ownership},
    switcloud::RunSecrets,
};

/// A run is all in memory only while it is planned, so few are planned at once.
const PLANNED_AT_ONCE: usize = 3;

/// A run that is planned, and not yet stored.
pub enum Draft {
    /// A new run or a rerun.
    Planned(Plan, RunSecrets),
    /// With the run that it resumes.
    Resumed(Plan, Run),
    Rejudged(Rejudging),
}

/// What is done with a run once it is stored.
enum FirstStep {
    Queue(RunOutline, RunSecrets, Ownership),
    CarryOver(Resumption),
    Judge(Rejudging),
}

pub struct Creator {
    runner: Arc<Runner>,
    planner: Arc<Planner>,
    planning: Arc<Semaphore>,
}

impl Creator {
    pub fn new(runner: Arc<Runner>, planner: Arc<Planner>) -> Self {
        Self {
            runner,
            planner,
            planning: Arc::new(Semaphore::new(PLANNED_AT_ONCE)),
        }
    }

    /// `draft` may block. If the client leaves before it is done, nothing is stored.
    pub async fn create(
        &self,
        idempotency_key: Option<String>,
        draft: impl FnOnce(&Planner) -> Result<Draft, PlanError> + Send + 'static,
    ) -> Result<RunId, SubmitError> {
        self.runner.check_capacity()?;
        let permit = self.planning.clone().acquire_owned().await;
        let planner = self.planner.clone();
        let runner = self.runner.clone();
        let preparing = spawn_blocking(move || {
            let _permit = permit;
            prepare(draft(&planner)?, &runner)
        });
        let (mut new, first_step) = preparing.await??;
        new.idempotency_key = idempotency_key;

        self.runner.check_capacity()?;
        // This has a task of its own, so that a client that hangs up cannot leave it half done.
        let starting = store_and_start(self.runner.clone(), new, first_step);
        let started = self
            .runner
            .tasks
            .spawn(self.runner.store.in_epoch(starting))
            .await?;
        started.unwrap_or(Err(SubmitError::GivenUp))
    }
}

fn prepare(draft: Draft, runner: &Runner) -> Result<(NewRun, FirstStep), PlanError> {
    let ownership_of = |plan: &Plan| {
        placement::ownership(plan, &runner.engine.lab, &runner.store).map_err(PlanError::Unsuitable)
    };
    match draft {
        Draft::Planned(plan, secrets) => {
            let ownership = ownership_of(&plan)?;
            let new = NewRun::planned(&plan, ownership);
            Ok((
                new,
                FirstStep::Queue(RunOutline::of(plan), secrets, ownership),
            ))
        }
        Draft::Resumed(plan, old) => {
            let ownership = ownership_of(&plan)?;
            // No other daemon may take a test of the run until it is known which ones are left.
            let new = NewRun::planned(&plan, Ownership::OneDaemon);
            Ok((
                new,
                FirstStep::CarryOver(Resumption {
                    old,
                    plan,
                    ownership,
                }),
            ))
        }
        Draft::Rejudged(rejudging) => Ok((rejudging.new_run(), FirstStep::Judge(rejudging))),
    }
}

async fn store_and_start(
    runner: Arc<Runner>,
    new: NewRun,
    first_step: FirstStep,
) -> Result<RunId, SubmitError> {
    let activity = runner.activate(new.id).expect("the ID is new");
    let id = runner.store.runs.create(new).await?;
    // Otherwise an earlier request had the same idempotency key, and has started its run.
    if id == activity.id {
        match first_step {
            FirstStep::Queue(outline, secrets, ownership) => {
                task::launch(activity, outline, secrets, ownership)
            }
            FirstStep::CarryOver(resumption) => resumption.start(activity).await?,
            FirstStep::Judge(rejudging) => rejudging.run(activity).await,
        }
    }
    Ok(id)
}
