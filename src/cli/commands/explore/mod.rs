//! `swittest explore`.

mod batches;
mod folder;

use std::path::{Path, PathBuf};

use clap::{Args, value_parser};

use crate::{
    cli::{
        client::{Client, DaemonArgs},
        exit::{CommandError, CommandResult, Exit},
        flags::{BenchArgs, LabelArgs, ScopeArgs, WaiverArgs},
        render::{
            exploration::{print_finding, print_totals},
            output::{note, print},
        },
    },
    explore::{Explorer, Finding, StartingPoint},
    model::{Card, Definition, EmvCheck, RunRequest, SuiteInfo, Test, Verdict, Waiver, Waivers},
    suite::{self, ScopeFallback},
    text::printable,
};
use batches::BatchRunner;
use folder::FindingsFolder;

/// The name of its runs, and of the label that has their seed.
const EXPLORE: &str = "explore";

#[derive(Args)]
#[command(mut_arg("emv_config", |flag| flag.required(true)))]
pub struct ExploreCommand {
    /// The software card to vary: a name or a file
    #[arg(long, value_name = "CARD")]
    card: String,
    #[command(flatten)]
    scopes: ScopeArgs,
    /// The daemon's suite that has the card and the configuration [default: the one that is named
    /// as --emv-config is, if there is one]
    #[arg(long, value_name = "NAME")]
    suite: Option<String>,
    /// How many payments to make, with those for shrinking
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = value_parser!(u32).range(1..))]
    payments: u32,
    /// The same seed gives the same cards, while the terminal gives the same answers [default: a
    /// random one]
    #[arg(long, value_name = "N")]
    seed: Option<u32>,
    /// The suite folder to write the tests into; no file in it is overwritten
    #[arg(long, value_name = "DIR", default_value = "found")]
    into: PathBuf,
    /// Leave out this check, or this group of checks, as in tvr.icc_data_missing
    #[arg(long, value_name = "CHECK", value_delimiter = ',')]
    skip: Vec<EmvCheck>,
    #[command(flatten)]
    waivers: WaiverArgs,
    #[command(flatten)]
    bench: BenchArgs,
    #[command(flatten)]
    label: LabelArgs,
    #[command(flatten)]
    daemon: DaemonArgs,
}

impl ExploreCommand {
    pub async fn execute(self) -> CommandResult {
        let client = self.daemon.client()?;
        let seed = self.seed.unwrap_or_else(|| fastrand::u32(..1_000_000));
        let mut request = RunRequest {
            name: Some(EXPLORE.to_owned()),
            labels: self.label.labels(),
            exploration: true,
            ..RunRequest::default()
        };
        request.labels.insert(EXPLORE.to_owned(), seed.to_string());
        let today = jiff::ZonedDateTime::now().date();
        let waivers = Waivers::new(
            self.waivers.read()?.unwrap_or_default(),
            &request.labels,
            today,
        );
        let waivers = Vec::from_iter(waivers.in_force().cloned());
        let names = self.scopes.name_in(&mut request)?;
        request.within = match self.suite {
            Some(name) => Some(name),
            None => suite_named(names.emv_config.as_deref(), &client).await?,
        };
        let unchanged = StartingPoint::unchanged_test(read_card(&self.card)?, names, self.skip);
        let request = self.bench.apply_to(request, &client).await?;
        let folder = FindingsFolder::open(self.into, seed)?;

        print(format_args!("Exploring with the seed {seed}."));
        let mut search = Search {
            runner: BatchRunner::new(&client, request, self.payments)?,
            folder,
            verdicts: Vec::new(),
        };
        let mut explorer = search
            .begin(unchanged, waivers, seed, self.payments)
            .await?;
        let ended = search.go_on(&mut explorer).await;
        search.keep(explorer.give_up())?;
        drop(search.runner);
        print_totals(&explorer, search.verdicts.len(), search.folder.path());
        match ended {
            Err(error) if search.verdicts.contains(&Verdict::Fail) => {
                note(error);
                Ok(Exit::Fail)
            }
            Err(error) => Err(error),
            Ok(()) if search.verdicts.contains(&Verdict::Fail) => Ok(Exit::Fail),
            Ok(()) if explorer.tally.not_judged * 2 > explorer.tally.all => {
                Err(Exit::Inconclusive.because("most of the payments could not be judged"))
            }
            Ok(()) if search.verdicts.is_empty() => Ok(Exit::Done),
            Ok(()) => Ok(Exit::Inconclusive),
        }
    }
}

struct Search<'a> {
    runner: BatchRunner<'a>,
    folder: FindingsFolder,
    /// One for each finding.
    verdicts: Vec<Verdict>,
}

impl Search<'_> {
    /// Pays with the unchanged card. Its result also says what the daemon has found for the names.
    async fn begin(
        &mut self,
        unchanged: Test,
        waivers: Vec<Waiver>,
        seed: u32,
        payments: u32,
    ) -> Result<Explorer, CommandError> {
        let detail = self.runner.run_alone(unchanged.clone()).await?;
        let card = match &detail.definition {
            Definition::Test(test) => test.card(0).cloned(),
            _ => None,
        };
        let card =
            card.ok_or_else(|| Exit::Daemon.because("the daemon has stored another test"))?;
        let unusable = |why: String| Exit::Inconclusive.because(printable(&why));
        let start = StartingPoint::new(unchanged, card, &detail.config).map_err(unusable)?;
        self.folder.config = detail.config;
        Explorer::new(start, detail.result, waivers, seed, payments as usize).map_err(unusable)
    }

    /// An error says what has cut the search short.
    async fn go_on(&mut self, explorer: &mut Explorer) -> Result<(), CommandError> {
        loop {
            let tests = explorer.next_batch();
            if tests.is_empty() {
                return Ok(());
            }
            let (results, ended) = self.runner.run(tests).await;
            self.keep(explorer.learn(results))?;
            ended?;
        }
    }

    fn keep(&mut self, findings: Vec<Finding>) -> Result<(), CommandError> {
        for finding in findings {
            let file = self.folder.write(&finding)?;
            self.runner.show(|| print_finding(&finding, &file));
            self.verdicts.push(finding.verdict());
        }
        Ok(())
    }
}

fn read_card(name: &str) -> Result<Card, CommandError> {
    if suite::is_document(Path::new(name)) {
        return Ok(suite::read_card(Path::new(name), &ScopeFallback::Daemon)?);
    }
    Ok(Card::named(name))
}

async fn suite_named(name: Option<&str>, client: &Client) -> Result<Option<String>, CommandError> {
    let suites: Vec<SuiteInfo> = client.all(&["suites"], &[]).await?;
    let mut names = suites.into_iter().map(|suite| suite.name);
    Ok(names.find(|known| Some(known.as_str()) == name))
}
