//! Reads a log of exchanges from a file.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use clap::Args;

use super::exit::{CommandError, Exit};
use crate::{
    daemon::Settings,
    emv::apdu::{LogMarks, Trace, TraceSource, read_log},
    suite::MAX_FILE_BYTES,
};

#[derive(Args)]
pub struct LogArgs {
    /// The text that marks a command in a vendor's own log [default: payments.log_marks]
    #[arg(
        long,
        value_name = "TEXT",
        requires = "response_mark",
        allow_hyphen_values = true
    )]
    command_mark: Option<String>,
    /// The text that marks a response there
    #[arg(
        long,
        value_name = "TEXT",
        requires = "command_mark",
        allow_hyphen_values = true
    )]
    response_mark: Option<String>,
}

impl LogArgs {
    /// The path `-` stands for standard input. Nothing in the result is masked.
    pub fn read(&self, path: &Path) -> Result<Trace, CommandError> {
        let marks = match self.command_mark.as_ref().zip(self.response_mark.as_ref()) {
            Some((command, response)) => {
                Some(LogMarks::new(command, response).map_err(|why| Exit::Usage.because(why))?)
            }
            None => Settings::load(None)?.payments.log_marks,
        };
        let unreadable =
            |why: String| Exit::Usage.because(format!("cannot read {}: {why}", path.display()));
        let bytes = read_start(path).map_err(|cause| unreadable(cause.to_string()))?;
        if bytes.len() > MAX_FILE_BYTES {
            return Err(unreadable(format!(
                "a log has at most {} MiB",
                MAX_FILE_BYTES >> 20
            )));
        }
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        let logged = read_log(&text, marks.as_ref()).map_err(|cause| Exit::Fail.because(cause))?;
        Ok(logged.read(TraceSource::Terminal))
    }
}

/// Reads at most one byte more than a log may have.
fn read_start(path: &Path) -> io::Result<Vec<u8>> {
    let source: Box<dyn Read> = if path == "-" {
        Box::new(io::stdin())
    } else {
        Box::new(File::open(path)?)
    };
    let mut bytes = Vec::new();
    source
        .take(MAX_FILE_BYTES as u64 + 1)
        .read_to_end(&mut bytes)?;
    Ok(bytes)
}
