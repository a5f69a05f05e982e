//! What a command does with the run that it has made: follow it, and write its reports.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{BufWriter, Write},
    path::{Path, PathBuf},
};

use clap::Args;

use super::{
    client::{Client, ClientError, WhichRun},
    exit::{Exit, Failure, Outcome},
    follow::{self, Telling},
    output::{say, say_json, warn},
    show::RunWithResults,
    signals::Signals,
    verdicts,
};
use crate::{
    model::{Run, TestResult},
    report::Format,
};

#[derive(Args)]
pub struct Watch {
    /// Write a JUnit XML report
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write an HTML report
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Print the run's ID and return at once
    #[arg(long, conflicts_with_all = ["junit", "html"])]
    detach: bool,
    /// Print the run and its results as JSON
    #[arg(long)]
    json: bool,
}

impl Watch {
    pub async fn run(
        self,
        client: &Client,
        submit: impl Future<Output = Result<Run, ClientError>>,
    ) -> Outcome {
        if self.detach {
            let run = submit.await?;
            run.warnings.iter().for_each(|warning| warn(warning));
            if self.json {
                say_json(&run)
            } else {
                say(run.id)
            }
            return Ok(Exit::Done);
        }
        if self.junit.is_some() && self.junit == self.html {
            return Err(Exit::Usage.because("--junit and --html name the same file"));
        }
        let wanted = [(Format::Junit, self.junit), (Format::Html, self.html)].into_iter();
        let mut reports = wanted
            .filter_map(|(format, path)| Some(Report::create(format, path?)))
            .collect::<Result<Vec<_>, _>>()?;
        let (telling, mut signals) =
            (if self.json { Telling::Remarks } else { Telling::Verdicts }, Signals::catch()?);
        let each = |run: &Run, test: &TestResult| reports.iter_mut().for_each(|report| report.add(run, test));
        let run = follow::to_its_end(client, submit.await?, telling, &mut signals, each).await?;
        reports.into_iter().try_for_each(|report| report.write(&run))?;
        if self.json {
            say_json(&RunWithResults::fetch(client, &client.run(WhichRun::Id(run.id)).await?).await?);
        } else {
            verdicts::say_summary(&run);
        }
        follow::exit_of(&run)
    }
}

/// Made from the run's events, since a daemon that stops and so interrupts the run cannot be asked afterwards.
struct Report {
    format: Format,
    path: PathBuf,
    file: File,
    tests: BTreeMap<u32, String>,
}

impl Report {
    /// Before the run, so that a wrong path costs no night's work and no old report passes for this run's.
    fn create(format: Format, path: PathBuf) -> Result<Self, Failure> {
        let file = File::create(&path).map_err(|cause| unwritable(&path, &cause))?;
        Ok(Self { format, path, file, tests: BTreeMap::new() })
    }

    fn add(&mut self, run: &Run, test: &TestResult) {
        self.tests.insert(test.index, self.format.test(run, test));
    }

    fn write(self, run: &Run) -> Result<(), Failure> {
        let mut file = BufWriter::new(self.file);
        let mut pieces = [self.format.head(run)]
            .into_iter()
            .chain(self.tests.into_values())
            .chain([self.format.tail().to_owned()]);
        let written =
            pieces.try_for_each(|piece| file.write_all(piece.as_bytes())).and_then(|()| file.flush());
        written.map_err(|cause| unwritable(&self.path, &cause))
    }
}

fn unwritable(path: &Path, cause: &std::io::Error) -> Failure {
    Exit::Usage.because(format!("cannot write {}: {cause}", path.display()))
}
