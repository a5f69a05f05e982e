//! `swittest run`.

use clap::{Args, builder::NonEmptyStringValueParser};
use futures_util::TryFutureExt;

use crate::{
    cli::{
        client::DaemonArgs,
        exit::CommandResult,
        flags::{BenchArgs, SchedulingArgs, TestsArgs},
        follow::args::FollowArgs,
    },
    model::RunRequest,
};

#[derive(Args)]
pub struct RunCommand {
    #[command(flatten)]
    tests: TestsArgs,
    #[command(flatten)]
    bench: BenchArgs,
    /// The terminal's capabilities; tests that do not fit them are NOT RUN
    #[arg(long, value_name = "NAMES", value_delimiter = ',', num_args = 1, value_parser = NonEmptyStringValueParser::new())]
    ics: Option<Vec<String>>,
    #[command(flatten)]
    scheduling: SchedulingArgs,
    #[command(flatten)]
    follow_args: FollowArgs,
    #[command(flatten)]
    daemon: DaemonArgs,
}

impl RunCommand {
    pub async fn execute(self) -> CommandResult {
        let SchedulingArgs { priority, retries, fail_fast, step } = self.scheduling;
        let (request, missing) = self.tests.request()?;
        let request = RunRequest {
            ics: self.ics,
            priority,
            retries,
            fail_fast: fail_fast.then_some(true),
            step: step.then_some(true),
            ..request
        };
        let client = self.daemon.client()?;
        let request = self.bench.apply_to(request, &client).await?;
        self.follow_args.run(&client, client.submit(&request).map_err(|error| missing.explain(error))).await
    }
}
