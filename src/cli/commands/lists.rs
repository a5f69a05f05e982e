//! `swittest benches`, `pools`, `suites` and `runs`.

use clap::Args;
use serde::Serialize;

use crate::{
    cli::{
        client::DaemonArgs,
        exit::{CommandResult, Exit},
        render::{
            output::{note, print, print_json},
            suite::print_tests,
            table::{TextTable, cell, labels, local_time},
            verdicts,
        },
    },
    model::{
        BenchInfo, BenchState, Connection, Page, PoiId, PoolInfo, Run, RunName, RunState,
        SuiteInfo, Verdict,
    },
    text::join,
};

#[derive(Args)]
struct ListArgs {
    /// Print JSON, as the API serves it
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    daemon: DaemonArgs,
}

impl ListArgs {
    fn print<T: Serialize, const COLUMNS: usize>(
        &self,
        page: &Page<T>,
        heads: [&str; COLUMNS],
        row: impl Fn(&T) -> [String; COLUMNS],
        if_empty: &str,
    ) -> CommandResult {
        if self.json {
            print_json(page);
        } else if page.items.is_empty() {
            note(if_empty);
        } else {
            print(TextTable::new(heads, page.items.iter().map(row)));
        }
        Ok(Exit::Done)
    }
}

#[derive(Args)]
pub struct BenchesCommand {
    #[command(flatten)]
    listing: ListArgs,
}

impl BenchesCommand {
    pub async fn execute(self) -> CommandResult {
        let page = Page {
            items: self.listing.daemon.client()?.all(&["benches"], &[]).await?,
            next: None,
        };
        let link = |link: Option<Connection>| {
            cell(link.map(|link| format!("{} {}", link.transport, link.peer)))
        };
        let row = |bench: &BenchInfo| {
            let run = bench.run.map(|run| format!("run {run}"));
            let note = join(run.into_iter().chain(bench.remarks()), "; ");
            [
                bench.poi_id.to_string(),
                bench.state_in_words().to_owned(),
                link(bench.poi),
                link(bench.probe),
                cell(Some(note)),
            ]
        };
        self.listing.print(
            &page,
            ["POI ID", "STATE", "POI", "PROBE", "NOTE"],
            row,
            "no device has connected yet",
        )
    }
}

#[derive(Args)]
pub struct PoolsCommand {
    #[command(flatten)]
    listing: ListArgs,
}

impl PoolsCommand {
    pub async fn execute(self) -> CommandResult {
        let page = Page {
            items: self.listing.daemon.client()?.all(&["pools"], &[]).await?,
            next: None,
        };
        let row = |pool: &PoolInfo| {
            [
                cell(Some(&pool.name)),
                BenchState::tally(&pool.benches),
                cell(pool.ics.as_ref().map(|ics| ics.join(","))),
                labels(&pool.labels),
            ]
        };
        self.listing.print(
            &page,
            ["POOL", "BENCHES", "ICS", "LABELS"],
            row,
            "the daemon's settings name no pool",
        )
    }
}

#[derive(Args)]
pub struct SuitesCommand {
    /// List this suite's tests
    suite: Option<String>,
    #[command(flatten)]
    listing: ListArgs,
}

impl SuitesCommand {
    pub async fn execute(self) -> CommandResult {
        let client = self.listing.daemon.client()?;
        if let Some(name) = self.suite {
            let suite = client.get(&["suites", &name], &[]).await?;
            if self.listing.json {
                print_json(&suite)
            } else {
                print_tests(&suite, None)
            }
            return Ok(Exit::Done);
        }
        let page = Page {
            items: client.all(&["suites"], &[]).await?,
            next: None,
        };
        let row = |suite: &SuiteInfo| {
            let error = suite
                .error
                .as_ref()
                .and_then(|error| error.lines().next())
                .map(|first| format!("broken: {first}"));
            [
                cell(Some(&suite.name)),
                suite.tests.len().to_string(),
                cell(error.as_ref().or(suite.title.as_ref())),
            ]
        };
        self.listing.print(
            &page,
            ["SUITE", "TESTS", "TITLE"],
            row,
            "the daemon's suites.dir holds no suite",
        )
    }
}

#[derive(Args)]
pub struct RunsCommand {
    /// Only the runs on this POI
    #[arg(long, value_name = "ID")]
    poi: Option<PoiId>,
    /// Only the runs on this pool
    #[arg(long, value_name = "NAME")]
    pool: Option<String>,
    /// Only the runs with this label
    #[arg(long, value_name = "NAME[=VALUE]")]
    label: Option<String>,
    /// Only the runs of this suite
    #[arg(long)]
    suite: Option<String>,
    /// queued, running, finished, cancelled or interrupted
    #[arg(long)]
    state: Option<RunState>,
    /// pass, fail, non-conclusive or not-run
    #[arg(long)]
    verdict: Option<Verdict>,
    /// How many runs, up to 1000
    #[arg(long, default_value_t = 20)]
    limit: usize,
    /// Only the runs older than this one
    #[arg(long, value_name = "RUN")]
    after: Option<RunName>,
    #[command(flatten)]
    listing: ListArgs,
}

impl RunsCommand {
    pub async fn execute(self) -> CommandResult {
        let client = self.listing.daemon.client()?;
        let after = match self.after {
            None => None,
            Some(RunName::Id(id)) => Some(id),
            Some(name) => Some(client.run(&name).await?.id),
        };
        let query = [
            ("poi_id", self.poi.map(|id| id.to_string())),
            ("pool", self.pool),
            ("label", self.label),
            ("suite", self.suite),
            ("state", self.state.map(|state| state.to_string())),
            ("verdict", self.verdict.map(|verdict| verdict.to_string())),
            ("limit", Some(self.limit.to_string())),
            ("after", after.map(|id| id.to_string())),
        ];
        let page = client.get(&["runs"], &query).await?;
        let heads = [
            "RUN", "CREATED", "SUITE", "STATE", "VERDICT", "TESTS", "ON", "LABELS",
        ];
        self.listing.print(&page, heads, run_row, "no run fits")
    }
}

fn run_row(run: &Run) -> [String; 8] {
    let verdict = match run.verdict {
        Some(verdict) => verdicts::coloured(verdict).to_string(),
        None => "-".to_owned(),
    };
    let mut tally = run.tally();
    if run.rejudge_of.is_some() {
        tally += " (rejudged)";
    }
    [
        run.id.short(),
        local_time(run.created_at),
        cell(run.suite.as_ref()),
        run.state.to_string(),
        verdict,
        tally,
        cell(run.place()),
        labels(&run.labels),
    ]
}
