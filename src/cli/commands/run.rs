//! `swittest run`.

use clap::{Args, builder::NonEmptyStringValueParser};
use futures_util::TryFutureExt;

use crate::{
    cli::{
        client::DaemonArgs,
        exit::{CommandError, CommandResult, Exit},
        flags::{BenchArgs, SchedulingArgs},
        follow::args::FollowArgs,
        render::{output::print_json, suite::print_tests},
        tests_args::TestsArgs,
    },
    model::{Capabilities, RunRequest},
};

#[derive(Args)]
pub struct RunCommand {
    #[command(flatten)]
    tests: TestsArgs,
    #[command(flatten)]
    bench: BenchArgs,
    /// The terminal's capabilities; tests that do not fit them are NOT RUN
    #[arg(
        long,
        value_name = "NAMES",
        value_delimiter = ',',
        num_args = 1,
        value_parser = NonEmptyStringValueParser::new()
    )]
    ics: Option<Vec<String>>,
    /// List the tests that would run, with their cases expanded, and run nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    scheduling: SchedulingArgs,
    #[command(flatten)]
    follow_args: FollowArgs,
    #[command(flatten)]
    daemon: DaemonArgs,
}

impl RunCommand {
    pub async fn execute(self) -> CommandResult {
        let SchedulingArgs {
            priority,
            retries,
            fail_fast,
            step,
        } = self.scheduling;
        if self.dry_run {
            let suite = self.tests.describe(&self.daemon).await?;
            check_capabilities(self.ics.as_deref(), suite.capabilities.as_deref())?;
            if self.follow_args.output.json {
                print_json(&suite)
            } else {
                print_tests(&suite, self.ics.as_deref().map(Capabilities))
            }
            return Ok(Exit::Done);
        }
        let (request, missing) = self.tests.request()?;
        check_capabilities(self.ics.as_deref(), request.capabilities.as_deref())?;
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
        let submit = client
            .submit(&request)
            .map_err(|error| missing.explain(error));
        self.follow_args.run(&client, submit).await
    }
}

fn check_capabilities(
    declared: Option<&[String]>,
    listed: Option<&[String]>,
) -> Result<(), CommandError> {
    let Some((declared, listed)) = declared.zip(listed) else {
        return Ok(());
    };
    for name in declared {
        Capabilities(listed)
            .check(name)
            .map_err(|error| Exit::Usage.because(error))?;
    }
    Ok(())
}
