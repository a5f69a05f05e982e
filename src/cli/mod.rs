//! The commands. Those that talk to a daemon use its REST API alone.

mod backup;
mod client;
mod conform;
mod demo;
mod evidence;
mod exit;
mod fit;
mod follow;
mod follow_args;
mod hindsight;
mod init;
mod inline;
mod keyboard;
mod lists;
mod manual;
mod output;
mod password;
mod pay;
mod record;
mod relay;
mod report_files;
mod rerun;
mod run;
mod serve;
mod show;
mod signals;
mod sim;
mod slim;
mod steer;
mod store;
mod switcloud;
mod table;
mod tag;
mod tlv;
mod trail;
mod verdicts;
mod verify;

use std::process::ExitCode;

use clap::Parser;
use tokio::runtime::Runtime;

use exit::{CommandResult, Exit};

/// Tests payment terminals. Start with `swittest demo`.
#[derive(Parser)]
#[command(name = "swittest", version, after_help = exit::HELP)]
enum Command {
    /// Run the example suite on a simulated bench, with nothing to set up
    Demo(demo::Demo),
    /// Write a settings file and the example suite, to start from
    Init(init::Init),
    /// Run the daemon
    Serve(serve::Serve),
    /// Connect simulated benches to a daemon
    Sim(sim::Sim),
    /// Run a suite, a test or a script, and follow it to its verdict
    Run(run::Run),
    /// Run a run's stored tests again
    Rerun(rerun::Rerun),
    /// Judge a run's evidence against edited tests, with no terminal
    Rejudge(rerun::Rejudge),
    /// Make one payment, and show its result decoded
    Pay(pay::Pay),
    /// List the benches
    Benches(lists::Benches),
    /// List the pools
    Pools(lists::Pools),
    /// Take a bench out of its pools
    Quarantine {
        #[command(flatten)]
        bench: steer::OneBench,
        /// Why, for whoever finds it so
        #[arg(long)]
        reason: Option<String>,
    },
    /// Return a quarantined bench to its pools
    Release(steer::OneBench),
    /// List the daemon's suites, or the tests of one
    Suites(lists::Suites),
    /// List the runs, newest first
    Runs(lists::Runs),
    /// Show a run, or one of its tests with its evidence
    Show(show::Show),
    /// Start no further payment of a run
    Cancel(steer::OneRun),
    /// Let the payment go that a run with --step holds
    Continue(steer::OneRun),
    /// Print a run's report
    Report(hindsight::Report),
    /// Show which verdicts, outcome fields and tags differ between two runs
    Diff(hindsight::Diff),
    /// Print a run's tests, each expecting what the terminal did
    Record(record::Record),
    /// Show a test's results across runs
    History(hindsight::History),
    /// Check suites, tests, scripts and configurations, with no daemon
    Verify(verify::Verify),
    /// Print the JSON Schema of a document, for your editor
    Schema {
        /// test, suite, scope or bundle
        kind: crate::suite::Kind,
    },
    /// Decode BER-TLV
    Tlv(tlv::Decode),
    /// Explain one tag, down to the bit
    Tag(tag::Explain),
    /// Work with a remote Switcloud
    #[command(subcommand)]
    Switcloud(switcloud::Switcloud),
    /// Read a password from standard input, and print its hash for auth.users
    HashPassword,
    /// Copy a running daemon's store to a file
    Backup(backup::Backup),
    /// Move a store
    #[command(subcommand)]
    Store(store::Store),
    /// Hold a POI or probe that you are writing to the rules of the protocol
    Conform(conform::Conform),
    /// Print a shell's completion script
    Completions(manual::Completions),
    /// Write the manual pages to a folder
    Manual(manual::Manual),
    /// Carry a FitNesse session in the FIT protocol; FitNesse launches this
    Fit(fit::Fit),
    /// Carry a FitNesse session in the SLIM protocol; FitNesse launches this
    Slim(slim::Slim),
}

impl Command {
    async fn execute(self) -> CommandResult {
        match self {
            Self::Demo(command) => command.execute().await,
            Self::Init(command) => command.execute(),
            Self::Serve(command) => command.execute().await,
            Self::Sim(command) => command.execute().await,
            Self::Run(command) => command.execute().await,
            Self::Pay(command) => command.execute().await,
            Self::Benches(command) => command.execute().await,
            Self::Suites(command) => command.execute().await,
            Self::Runs(command) => command.execute().await,
            Self::Show(command) => command.execute().await,
            Self::Cancel(run) => run.cancel().await,
            Self::Continue(run) => run.resume().await,
            Self::Rerun(command) => command.execute().await,
            Self::Rejudge(command) => command.execute().await,
            Self::Pools(command) => command.execute().await,
            Self::Quarantine { bench, reason } => bench.post("quarantine", reason).await,
            Self::Release(bench) => bench.post("release", None).await,
            Self::Report(command) => command.execute().await,
            Self::Diff(command) => command.execute().await,
            Self::Record(command) => command.execute().await,
            Self::History(command) => command.execute().await,
            Self::Schema { kind } => {
                output::print_json(&kind.schema());
                Ok(Exit::Done)
            }
            Self::Verify(command) => command.execute(),
            Self::Tlv(command) => command.execute(),
            Self::Tag(command) => command.execute(),
            Self::Switcloud(command) => command.execute().await,
            Self::HashPassword => password::hash(),
            Self::Backup(command) => command.execute().await,
            Self::Store(command) => command.execute().await,
            Self::Conform(command) => command.execute().await,
            Self::Completions(command) => command.execute(),
            Self::Manual(command) => command.execute(),
            Self::Fit(command) => command.execute().await,
            Self::Slim(command) => command.execute().await,
        }
    }
}

/// Runs the command that the process was started with.
pub fn main() -> ExitCode {
    let command = Command::parse();
    let outcome = Runtime::new()
        .map_err(|cause| Exit::Usage.because(format!("cannot start: {cause}")))
        .and_then(|runtime| {
            let outcome = runtime.block_on(command.execute());
            // A read of standard input cannot be cancelled, and must not hold up the exit.
            runtime.shutdown_background();
            outcome
        });
    outcome.unwrap_or_else(exit::CommandError::report).into()
}
