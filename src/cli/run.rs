//! `swittest run` and `swittest cancel`.

use std::path::{Path, PathBuf};

use clap::Args;

use super::{
    client::{Client, Connect, WhichRun},
    exit::{Exit, Failure, Outcome},
    follow::{self, Telling},
    output::{say, say_json, warn},
    show::RunWithResults,
    signals::Signals,
    verdicts,
};
use crate::{
    model::{PoiId, RunRequest},
    script::Parameters,
    suite::{self, Suite},
};

/// Where and how a run is made.
#[derive(Args)]
pub struct Bench {
    /// The POI to use; needed unless exactly one is connected
    #[arg(long, value_name = "ID")]
    poi: Option<PoiId>,
    /// Wait for the probe and send it the cards [default: if the bench has had a probe]
    #[arg(long, conflicts_with = "no_probe")]
    probe: bool,
    /// Send the cards to the POI itself
    #[arg(long)]
    no_probe: bool,
    /// Store card data unmasked
    #[arg(long)]
    keep_card_data: bool,
}

impl Bench {
    pub async fn request(self, client: &Client) -> Result<RunRequest, Failure> {
        Ok(RunRequest {
            probe: (self.probe || self.no_probe).then_some(self.probe),
            keep_card_data: self.keep_card_data.then_some(true),
            ..RunRequest::on(client.poi(self.poi).await?)
        })
    }
}

#[derive(Args)]
pub struct Set {
    /// Give a script's parameter a value
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = pair)]
    pairs: Vec<(String, String)>,
}

pub fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(name, value)| (name.trim().to_owned(), value.to_owned()))
        .ok_or("expected NAME=VALUE")
}

impl Set {
    pub fn parameters(self) -> Parameters {
        self.pairs.into_iter().collect()
    }
}

#[derive(Args)]
pub struct Run {
    /// A suite's folder or a test's or script's file, which is read here; or else the name of one of the daemon's suites
    #[arg(value_name = "PATH|SUITE")]
    what: PathBuf,
    /// Which tests: a name, a name with *, or indexes such as "0-5, 8" [default: all]
    selection: Option<String>,
    #[command(flatten)]
    bench: Bench,
    /// The terminal's capabilities; tests that do not fit them are NOT RUN
    #[arg(long, value_name = "NAMES", value_delimiter = ',', num_args = 1)]
    ics: Option<Vec<String>>,
    #[command(flatten)]
    set: Set,
    /// Print the run's ID and return at once
    #[arg(long)]
    detach: bool,
    /// Print the run and its results as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connect: Connect,
}

impl Run {
    pub async fn execute(self) -> Outcome {
        let parameters = self.set.parameters();
        let local = is_path(&self.what)
            .then(|| read(&self.what, self.selection.as_deref(), &parameters))
            .transpose()?;
        let client = self.connect.client()?;
        let mut request = RunRequest {
            ics: self.ics,
            select: self.selection,
            parameters,
            ..self.bench.request(&client).await?
        };
        match local {
            Some(suite) => {
                request.name = Some(suite.name);
                request.set_tests(suite.tests);
            }
            None => request.suite = Some(self.what.display().to_string()),
        }
        if self.detach {
            let run = client.submit(&request).await?;
            run.warnings.iter().for_each(|warning| warn(warning));
            if self.json {
                say_json(&run)
            } else {
                say(run.id)
            }
            return Ok(Exit::Done);
        }
        let telling = if self.json { Telling::Remarks } else { Telling::Verdicts };
        let run = follow::to_its_end(&client, &request, telling, &mut Signals::catch()?).await?;
        if self.json {
            say_json(&RunWithResults::fetch(&client, &client.run(WhichRun::Id(run.id)).await?).await?);
        } else {
            verdicts::say_summary(&run);
        }
        follow::exit_of(&run)
    }
}

/// A mistyped path is reported as one, and not sent to the daemon as a suite's name.
fn is_path(what: &Path) -> bool {
    what.exists() || what.components().count() > 1 || suite::is_document(what) || suite::is_script(what)
}

/// The daemon makes the selection; a wrong one is a matter of usage, and is caught here.
fn read(path: &Path, selection: Option<&str>, parameters: &Parameters) -> Result<Suite, Failure> {
    let suite = Suite::at(path, parameters)?;
    suite.warnings.iter().for_each(|warning| warn(warning));
    selection
        .map(|selection| suite::select(&suite.tests, selection))
        .transpose()
        .map_err(|error| Exit::Usage.because(error))?;
    Ok(suite)
}

#[derive(Args)]
pub struct Cancel {
    /// A run's ID, or `last`
    run: WhichRun,
    /// Print the run as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connect: Connect,
}

impl Cancel {
    pub async fn execute(self) -> Outcome {
        let client = self.connect.client()?;
        let before = client.run(self.run).await?;
        let run = client.cancel(before.id).await?;
        match before.state {
            _ if self.json => say_json(&run),
            state if state.has_ended() => {
                say(format_args!("Run {} had already ended: it is {state}", run.id))
            }
            _ => say(format_args!("Run {} starts no further payment", run.id)),
        }
        Ok(Exit::Done)
    }
}
