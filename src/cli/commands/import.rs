//! `swittest card import`.

use std::path::Path;

use clap::Args;

use super::show::index_of;
use crate::{
    card,
    cli::{
        client::DaemonArgs,
        exit::{CommandError, CommandResult, Exit},
        log_args::LogArgs,
        render::{
            definition::definition_as_yaml,
            output::{print, warn},
        },
    },
    emv::apdu::Trace,
    model::{PoiConfig, RunName},
    text::{plural, printable},
};

#[derive(Args)]
pub struct ImportCommand {
    /// A log of exchanges, or `-` for standard input; with TEST, a run
    #[arg(value_name = "LOG|RUN")]
    source: String,
    /// The ID, name or index of a test in that run, whose stored exchanges are imported
    #[arg(value_name = "TEST")]
    stored_test: Option<String>,
    /// Print a whole test, with the payment's amount, date and type, and `emv: true`
    #[arg(long)]
    test: bool,
    /// The test's configuration [default: that of the suite in which you put it]
    #[arg(long, value_name = "NAME", requires = "test")]
    emv_config: Option<String>,
    /// Which payment, counted from 1 [default: the last]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    payment: Option<u16>,
    #[command(flatten)]
    log: LogArgs,
    #[command(flatten)]
    daemon: DaemonArgs,
}

impl ImportCommand {
    pub async fn execute(self) -> CommandResult {
        let traces = match &self.stored_test {
            Some(test) => self.stored_traces(test).await?,
            None => vec![self.log.read(Path::new(&self.source))?],
        };
        let mut payments = Vec::new();
        for trace in &traces {
            if let Some(gap) = trace.gap {
                warn(&format!("what is imported {gap}"));
            }
            // The exchanges of a stored payment may have several taps, of which the last decided it.
            match self.stored_test {
                Some(_) => payments.extend(trace.payments().pop()),
                None => payments.extend(trace.payments()),
            }
        }
        let count = payments.len();
        let number = self.payment.map_or(count, usize::from);
        let Some(payment) = payments.get(number.wrapping_sub(1)) else {
            let found = plural(count, "payment");
            return Err(Exit::Usage.because(format!("there are exchanges of {found}")));
        };
        let mut origin = self.origin();
        if count > 1 {
            origin = format!("payment {number} of {count} in {origin}");
        }
        let mut heading = vec![format!("Imported from {origin}."), String::new()];
        let impossible = |why: String| {
            Exit::Fail.because(format!(
                "no software card can be like this one: {}",
                printable(&why)
            ))
        };
        if self.test {
            let (mut test, notes) = card::import_test(payment).map_err(impossible)?;
            test.name = Some(format!("the card of {origin}"));
            test.poi_config = self.emv_config.map(|name| PoiConfig {
                emv_config: Some(name),
                ..PoiConfig::default()
            });
            heading.extend(notes.lines());
            print(definition_as_yaml(&heading, &test));
        } else {
            let (card, notes) = card::import_card(payment).map_err(impossible)?;
            heading.extend(notes.lines());
            print(definition_as_yaml(&heading, &card));
        }
        Ok(Exit::Done)
    }

    fn origin(&self) -> String {
        match &self.stored_test {
            Some(test) => format!("test {test} of run {}", self.source),
            None if self.source == "-" => "a log".to_owned(),
            None => {
                let name = Path::new(&self.source).file_name().unwrap_or_default();
                name.to_string_lossy().into_owned()
            }
        }
    }

    async fn stored_traces(&self, test: &str) -> Result<Vec<Trace>, CommandError> {
        let name = self.source.parse::<RunName>();
        let client = self.daemon.client()?;
        let run = client
            .run(&name.map_err(|why| Exit::Usage.because(why))?)
            .await?;
        let detail = client
            .test(run.id, index_of(&client, &run, test).await?)
            .await?;
        let payments = detail.result.payments.iter();
        Ok(payments
            .filter_map(|payment| payment.evidence.as_ref()?.trace())
            .collect())
    }
}
