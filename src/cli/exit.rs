//! The exit codes, and the errors that end a command.

use std::{fmt::Display, process::ExitCode};

use console::style;

use super::render::output::note;
use crate::{
    daemon::{SettingsError, StartError},
    document::Diagnostics,
    model::Verdict,
    text::join,
};

pub const HELP: &str = "\
Exit codes:
  0  PASS, or only waived failures, or done
  1  FAIL, or `verify`, `tlv`, `tag`, `apdus`, `conform` or `switcloud check` found a fault
  2  Wrong usage or settings
  3  NON CONCLUSIVE, or nothing was run
  4  The daemon is unreachable, or refused the request; for `serve`, its database or \
address is not there";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Done,
    Fail,
    Usage,
    Inconclusive,
    Daemon,
    /// The number of wrong cells and exceptions, which FitNesse expects as the exit code of `fit`.
    FitErrors(u8),
}

pub type CommandResult = Result<Exit, CommandError>;

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct CommandError {
    exit: Exit,
    message: String,
}

impl Exit {
    pub fn because(self, message: impl Display) -> CommandError {
        CommandError {
            exit: self,
            message: message.to_string(),
        }
    }
}

impl CommandError {
    pub fn report(self) -> Exit {
        note(format_args!(
            "{} {}",
            style("error:").for_stderr().red().bold(),
            self.message
        ));
        self.exit
    }
}

impl From<Verdict> for Exit {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Pass => Self::Done,
            Verdict::Fail => Self::Fail,
            Verdict::NonConclusive | Verdict::NotRun => Self::Inconclusive,
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(match exit {
            Exit::Done => 0,
            Exit::Fail => 1,
            Exit::Usage => 2,
            Exit::Inconclusive => 3,
            Exit::Daemon => 4,
            Exit::FitErrors(count) => count,
        })
    }
}

impl From<SettingsError> for CommandError {
    fn from(error: SettingsError) -> Self {
        Exit::Usage.because(error)
    }
}

impl From<StartError> for CommandError {
    fn from(error: StartError) -> Self {
        if error.is_temporary() {
            Exit::Daemon.because(error)
        } else {
            Exit::Usage.because(error)
        }
    }
}

/// A broken file is a usage error. `Fail` would blame the terminal.
impl From<Diagnostics> for CommandError {
    fn from(diagnostics: Diagnostics) -> Self {
        let shown = diagnostics
            .0
            .iter()
            .map(|diagnostic| format!("{diagnostic:#}"));
        Exit::Usage.because(join(shown, "\n"))
    }
}
