//! `swittest rerun` and `swittest rejudge`.

use clap::Args;
use futures_util::TryFutureExt;

use crate::{
    cli::{
        client::{DaemonArgs, RunSelector},
        exit::CommandResult,
        flags::{LabelArgs, PoiOrPoolArgs, SchedulingArgs},
        follow::args::FollowArgs,
        tests_args::TestsArgs,
    },
    model::{RerunFilter, RerunRequest},
};

#[derive(Args)]
#[command(after_help = "What is not given is as in the first run.")]
#[command(mut_arg("poi", |poi| poi.help("Run on this POI")), mut_arg("priority", |it| it.help("Go before the runs with a lower number")))]
pub struct RerunCommand {
    /// A run's ID, or `last`
    run: RunSelector,
    /// Only the tests that FAILed
    #[arg(long)]
    failed: bool,
    /// Only the tests that were NON CONCLUSIVE, or NOT RUN although they applied
    #[arg(long)]
    unfinished: bool,
    #[command(flatten)]
    place: PoiOrPoolArgs,
    #[command(flatten)]
    label: LabelArgs,
    #[command(flatten)]
    scheduling: SchedulingArgs,
    #[command(flatten)]
    follow_args: FollowArgs,
    #[command(flatten)]
    daemon: DaemonArgs,
}

impl RerunCommand {
    pub async fn execute(self) -> CommandResult {
        let SchedulingArgs { priority, retries, fail_fast, step } = self.scheduling;
        let only =
            [self.failed.then_some(RerunFilter::Failed), self.unfinished.then_some(RerunFilter::Unfinished)];
        let request = RerunRequest {
            only: only.into_iter().flatten().collect(),
            poi_id: self.place.poi,
            pool: self.place.pool,
            labels: self.label.labels(),
            priority,
            retries,
            fail_fast: fail_fast.then_some(true),
            step: step.then_some(true),
        };
        let client = self.daemon.client()?;
        let old = client.run(self.run).await?;
        self.follow_args.run(&client, client.rerun_or_rejudge(old.id, "rerun", &request).err_into()).await
    }
}

#[derive(Args)]
pub struct RejudgeCommand {
    /// The run that has the evidence: its ID, or `last`
    run: RunSelector,
    #[command(flatten)]
    tests: TestsArgs,
    #[command(flatten)]
    follow_args: FollowArgs,
    #[command(flatten)]
    daemon: DaemonArgs,
}

impl RejudgeCommand {
    pub async fn execute(self) -> CommandResult {
        let (request, missing) = self.tests.request()?;
        let client = self.daemon.client()?;
        let old = client.run(self.run).await?;
        let submit = client.rerun_or_rejudge(old.id, "rejudge", &request);
        self.follow_args.run(&client, submit.map_err(|error| missing.explain(error))).await
    }
}
