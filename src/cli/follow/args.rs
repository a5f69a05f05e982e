//! The flags for following a submitted run and writing its reports.

use std::path::PathBuf;

use clap::Args;

use super::{OnSignal, Verbosity, report_files::ReportFiles};
use crate::{
    cli::{
        client::{Client, RunWithResults},
        exit::{CommandError, CommandResult, Exit},
        follow,
        render::{
            output::{print, print_json, warn},
            verdicts,
        },
        signals::{HangUp, Signals},
    },
    model::{Run, RunName, TestResult, WaiverUse},
    report::ReportFormat,
};

#[derive(Args)]
pub struct FollowArgs {
    #[command(flatten)]
    pub output: OutputArgs,
    /// Print the run's ID and return at once
    #[arg(long, conflicts_with_all = ["junit", "html"])]
    detach: bool,
}

#[derive(Args)]
pub struct OutputArgs {
    /// Write a JUnit XML report
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write an HTML report
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Print the run and its results as JSON
    #[arg(long)]
    pub json: bool,
}

impl FollowArgs {
    pub async fn run(
        self,
        client: &Client,
        submit: impl Future<Output = Result<Run, CommandError>>,
    ) -> CommandResult {
        if !self.detach {
            return self.output.follow(client, submit, OnSignal::Cancel).await;
        }
        let run = submit.await?;
        run.warnings.iter().for_each(|warning| warn(warning));
        if self.output.json {
            print_json(&run)
        } else {
            print(run.id)
        }
        Ok(Exit::Done)
    }
}

impl OutputArgs {
    pub async fn follow(
        self,
        client: &Client,
        submit: impl Future<Output = Result<Run, CommandError>>,
        on_signal: OnSignal,
    ) -> CommandResult {
        if self.junit.is_some() && self.junit == self.html {
            return Err(Exit::Usage.because("--junit and --html name the same file"));
        }
        let wanted = [
            (ReportFormat::Junit, self.junit),
            (ReportFormat::Html, self.html),
        ]
        .into_iter();
        let mut reports =
            ReportFiles::prepare(wanted.filter_map(|(format, path)| Some((format, path?))))?;
        let verbosity = if self.json {
            Verbosity::NotesOnly
        } else {
            Verbosity::Verdicts
        };
        let (mut signals, mut hang_up) = (Signals::catch()?, HangUp::catch()?);
        let submitted = submit.await?;
        let on_test = |run: &Run, test: &TestResult| reports.add(run, test);
        let followed = tokio::select! {
            followed = follow::to_end(client, submitted.clone(), verbosity, &mut signals, on_signal, on_test) => followed,
            () = hang_up.next() => {
                Err(Exit::Inconclusive.because(format!("left run {} on SIGHUP; it goes on at the daemon", submitted.id)))
            }
        };
        let run = match followed {
            Ok(run) => reports.download(client, &run).await.map(|()| run)?,
            Err(failure) => {
                return reports
                    .write_interrupted(submitted, &failure)
                    .and(Err(failure));
            }
        };
        // A daemon that has stopped cannot say what became of the waivers, and the verdict is known
        // without it.
        let waivers = client.waivers(run.id).await.unwrap_or_default();
        if self.json {
            waivers
                .iter()
                .filter_map(WaiverUse::remark)
                .for_each(|remark| warn(&remark));
            print_json(
                &RunWithResults::fetch(client, &client.run(&RunName::Id(run.id)).await?).await?,
            );
        } else {
            verdicts::print_summary(&run, &waivers);
        }
        follow::exit_of(&run)
    }
}
