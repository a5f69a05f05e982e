//! `swittest record`.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use clap::Args;

use super::export::SecretsArgs;
use crate::{
    cli::{
        client::DaemonArgs,
        exit::{CommandError, CommandResult, Exit},
        render::output::{note, print, warn},
    },
    model::{Bundle, Recording, RunName, Test},
    suite::MAX_FILE_BYTES,
    text::plural,
};

/// The largest file to write. It leaves room for the rest of the request in which `run` sends the
/// file.
const MAX_BYTES: usize = MAX_FILE_BYTES - (64 << 10);

#[derive(Args)]
pub struct RecordCommand {
    /// A run on a terminal that you trust: its ID, or `last`
    run: RunName,
    /// Write a suite of several files to this new folder, for a run that is too large for one
    #[arg(long, value_name = "DIR")]
    into: Option<PathBuf>,
    #[command(flatten)]
    secrets: SecretsArgs,
    #[command(flatten)]
    daemon: DaemonArgs,
}

impl RecordCommand {
    pub async fn execute(self) -> CommandResult {
        let client = self.daemon.client()?;
        let id = client.run(&self.run).await?.id.to_string();
        let Recording {
            bundle,
            left_out,
            overturned,
        } = client
            .get(&["runs", &id, "recording"], &self.secrets.query())
            .await?;
        for why in left_out {
            warn(&format!("left out {why}"));
        }
        for check in overturned {
            warn(&format!("overturned an expectation of {check}"));
        }
        if bundle.tests.iter().any(Test::lacks_secrets) {
            warn(
                "the PINs and keys of your own cards are withheld, so this recording cannot run; \
                 add --with-secrets",
            );
        }
        if bundle.tests.is_empty() {
            return Err(
                Exit::Inconclusive.because(format!("run {id} has no test that can be recorded"))
            );
        }
        match self.into {
            Some(folder) => write_suite(&folder, bundle)?,
            None => print_bundle(&bundle)?,
        }
        Ok(Exit::Done)
    }
}

fn print_bundle(bundle: &Bundle) -> Result<(), CommandError> {
    let Some(json) = json_within_limit(bundle) else {
        return Err(Exit::Usage.because(format!(
            "the recording is larger than the {} MiB that a file may have; give --into a new \
             folder among the daemon's suites",
            MAX_FILE_BYTES >> 20
        )));
    };
    print(json);
    Ok(())
}

/// Returns indented JSON if that fits in a file, compact JSON if only that fits, and otherwise
/// `None`.
fn json_within_limit(bundle: &Bundle) -> Option<String> {
    let writers = [serde_json::to_string_pretty, serde_json::to_string];
    writers
        .iter()
        .map(|write| write(bundle).expect("a bundle has only text keys"))
        .find(|json| json.len() <= MAX_BYTES)
}

fn write_suite(folder: &Path, bundle: Bundle) -> Result<(), CommandError> {
    let count = bundle.tests.len();
    let files = split(bundle)?;
    write_files(folder, &files).map_err(|cause| {
        Exit::Usage.because(format!(
            "cannot write a suite to {}: {cause}",
            folder.display()
        ))
    })?;
    note(format_args!(
        "Wrote {} to {}",
        plural(count, "test"),
        folder.display()
    ));
    Ok(())
}

fn write_files(folder: &Path, files: &[String]) -> io::Result<()> {
    let tests = folder.join("tests");
    fs::create_dir_all(folder)?;
    fs::create_dir(&tests)?;
    for (json, number) in files.iter().zip(1..) {
        fs::write(tests.join(format!("recorded-{number}.json")), json)?;
    }
    Ok(())
}

/// Halves the bundle until each part fits in a file. Each part has all the scopes.
fn split(mut bundle: Bundle) -> Result<Vec<String>, CommandError> {
    match json_within_limit(&bundle) {
        Some(json) => Ok(vec![json]),
        None if bundle.tests.len() < 2 => {
            Err(Exit::Usage.because("one test and its scopes are too large for a file"))
        }
        None => {
            let second = Bundle {
                tests: bundle.tests.split_off(bundle.tests.len() / 2),
                configs: bundle.configs.clone(),
            };
            Ok([split(bundle)?, split(second)?].concat())
        }
    }
}
