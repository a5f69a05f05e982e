//! The commands. Those that talk to a daemon use its REST API alone.

/// The flags of each command, and what it does.
mod commands {
    pub mod apdus;
    pub mod backup;
    pub mod card;
    pub mod conform;
    pub mod control;
    pub mod demo;
    pub mod explore;
    pub mod export;
    pub mod fit;
    pub mod import;
    pub mod init;
    pub mod lists;
    pub mod manual;
    pub mod password;
    pub mod pay;
    pub mod poi;
    pub mod probe;
    pub mod record;
    pub mod reports;
    pub mod rerun;
    pub mod run;
    pub mod serve;
    pub mod show;
    pub mod sim;
    pub mod slim;
    pub mod store;
    pub mod switcloud;
    pub mod tag;
    pub mod tlv;
    pub mod verify;
    pub mod wait;
    pub mod waivers;
}
/// How results are printed.
mod render {
    pub mod changes;
    pub mod definition;
    pub mod evidence;
    pub mod exchanges;
    pub mod exploration;
    pub mod output;
    pub mod suite;
    pub mod summary;
    pub mod table;
    pub mod tlv;
    pub mod trail;
    pub mod verdicts;
}
mod client;
mod device_args;
mod download;
mod exit;
mod flags;
mod follow;
mod help;
mod log_args;
mod reader_args;
mod signals;
mod tests_args;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};
use tokio::runtime::Runtime;

use commands::{
    apdus, backup, card, conform, control, demo, explore, export, fit, init, lists, manual,
    password, pay, poi, probe, record, reports, rerun, run, serve, show, sim, slim, store,
    switcloud, tag, tlv, verify, wait, waivers,
};
use exit::{CommandResult, Exit};
use render::output;

/// Tests payment terminals. Start with `swittest demo`.
#[derive(Parser)]
#[command(name = "swittest", version, after_help = exit::HELP)]
enum Command {
    /// Run the example suite on a simulated bench, with nothing to set up
    Demo(demo::DemoCommand),
    /// Write a settings file and the example suite, to start from
    Init(init::InitCommand),
    /// Run the daemon
    Serve(serve::ServeCommand),
    /// Connect simulated benches to a daemon
    Sim(sim::SimCommand),
    /// Make payments on a terminal that has no adapter, by a command or a person
    Poi(poi::PoiCommand),
    /// Play software cards for a terminal, and record their exchanges
    Probe(probe::ProbeCommand),
    /// List, show and import software cards, and make their keys
    #[command(subcommand)]
    Card(card::CardCommand),
    /// Decode a log of commands to a card and its responses, and check it
    Apdus(apdus::ApdusCommand),
    /// Run a suite, a test or a script, and follow it to its verdict
    Run(run::RunCommand),
    /// Vary a card until the terminal breaks a rule, and write each finding as a test
    Explore(explore::ExploreCommand),
    /// Run the tests of an earlier run again
    Rerun(rerun::RerunCommand),
    /// Finish a run that was cut short, keeping every PASS and FAIL that it has
    Resume(rerun::AgainArgs),
    /// Follow a run to its verdict; Ctrl-C leaves it going
    Wait(wait::WaitCommand),
    /// Judge a run's evidence against edited tests, with no terminal
    Rejudge(rerun::RejudgeCommand),
    /// Make one payment, and show its result decoded
    Pay(pay::PayCommand),
    /// List the benches
    Benches(lists::BenchesCommand),
    /// List the pools
    Pools(lists::PoolsCommand),
    /// Take a bench out of its pools
    Quarantine {
        #[command(flatten)]
        bench: control::BenchIdArgs,
        /// The reason, which is shown with the bench
        #[arg(long)]
        reason: Option<String>,
    },
    /// Return a quarantined bench to its pools
    Release(control::BenchIdArgs),
    /// List the daemon's suites, or the tests of one
    Suites(lists::SuitesCommand),
    /// List the runs, newest first
    Runs(lists::RunsCommand),
    /// Show a run, or one of its tests with its evidence
    Show(show::ShowCommand),
    /// Cancel a run; a payment in flight still finishes
    Cancel(control::RunIdArgs),
    /// Start the payment that a run with --step is holding
    Continue(control::RunIdArgs),
    /// Print a run's report
    Report(reports::ReportCommand),
    /// Write a run's reports, evidence and tests to a ZIP archive, with their sums
    Export(export::ExportCommand),
    /// Show which verdicts, outcome fields and tags differ between two runs
    Diff(reports::DiffCommand),
    /// Print a run's tests, each expecting what the terminal did
    Record(record::RecordCommand),
    /// Print waivers for a run's failures
    Waivers(waivers::WaiversCommand),
    /// Show a test's results across runs
    History(reports::HistoryCommand),
    /// Check suites, tests, scripts, cards and configurations, with no daemon
    Verify(verify::VerifyCommand),
    /// Print the JSON Schema of a document, for your editor
    Schema {
        /// test, suite, scope, bundle or card
        kind: crate::suite::DocumentKind,
    },
    /// Decode BER-TLV
    Tlv(tlv::TlvCommand),
    /// Explain one tag, down to the bit
    Tag(tag::TagCommand),
    /// Work with a remote Switcloud
    #[command(subcommand)]
    Switcloud(switcloud::SwitcloudCommand),
    /// Read a password from standard input, and print its hash for auth.users
    HashPassword,
    /// Copy a running daemon's store to a file
    Backup(backup::BackupCommand),
    /// Move a store from SQLite to PostgreSQL
    #[command(subcommand)]
    Store(store::StoreCommand),
    /// Check that a POI or probe follows the protocol
    Conform(conform::ConformCommand),
    /// Print a shell's completion script
    Completions(manual::CompletionsCommand),
    /// Write the manual pages to a folder
    Manual(manual::ManualCommand),
    /// Relay a FIT session to the daemon; FitNesse launches this
    Fit(fit::FitCommand),
    /// Relay a SLIM session to the daemon; FitNesse launches this
    Slim(slim::SlimCommand),
}

impl Command {
    async fn execute(self) -> CommandResult {
        match self {
            Self::Demo(command) => command.execute().await,
            Self::Init(command) => command.execute(),
            Self::Serve(command) => command.execute().await,
            Self::Sim(command) => command.execute().await,
            Self::Poi(command) => command.execute().await,
            Self::Probe(command) => command.execute().await,
            Self::Card(command) => command.execute().await,
            Self::Apdus(command) => command.execute(),
            Self::Run(command) => command.execute().await,
            Self::Explore(command) => command.execute().await,
            Self::Pay(command) => command.execute().await,
            Self::Benches(command) => command.execute().await,
            Self::Suites(command) => command.execute().await,
            Self::Runs(command) => command.execute().await,
            Self::Show(command) => command.execute().await,
            Self::Cancel(run) => run.cancel().await,
            Self::Continue(run) => run.release_payment().await,
            Self::Rerun(command) => command.execute().await,
            Self::Resume(again) => again.submit("resume", Vec::new()).await,
            Self::Wait(command) => command.execute().await,
            Self::Export(command) => command.execute().await,
            Self::Rejudge(command) => command.execute().await,
            Self::Pools(command) => command.execute().await,
            Self::Quarantine { bench, reason } => bench.post("quarantine", reason).await,
            Self::Release(bench) => bench.post("release", None).await,
            Self::Report(command) => command.execute().await,
            Self::Diff(command) => command.execute().await,
            Self::Record(command) => command.execute().await,
            Self::Waivers(command) => command.execute().await,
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
            Self::Completions(command) => command.execute(Self::command()),
            Self::Manual(command) => command.execute(Self::command()),
            Self::Fit(command) => command.execute().await,
            Self::Slim(command) => command.execute().await,
        }
    }
}

/// Runs the command that the process was started with.
pub fn main() -> ExitCode {
    let matches = help::group_commands(Command::command()).get_matches();
    let command = Command::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    match run_to_end(command) {
        Ok(exit) => exit.into(),
        Err(error) => error.report().into(),
    }
}

fn run_to_end(command: Command) -> CommandResult {
    let runtime =
        Runtime::new().map_err(|cause| Exit::Usage.because(format!("cannot start: {cause}")))?;
    let outcome = runtime.block_on(command.execute());
    // A read of standard input cannot be cancelled, and must not hold up the exit.
    runtime.shutdown_background();
    outcome
}
