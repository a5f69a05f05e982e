//! `swittest completions` and `swittest manual`, which describe the other commands.

use std::path::PathBuf;

use clap::{Args, Command};
use clap_complete::Shell;

use crate::cli::{
    exit::{CommandResult, Exit},
    render::output::print,
};

#[derive(Args)]
pub struct CompletionsCommand {
    shell: Shell,
}

impl CompletionsCommand {
    pub fn execute(self, mut cli: Command) -> CommandResult {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut cli, "swittest", &mut script);
        print(String::from_utf8_lossy(&script));
        Ok(Exit::Done)
    }
}

#[derive(Args)]
pub struct ManualCommand {
    /// An existing folder
    dir: PathBuf,
}

impl ManualCommand {
    pub fn execute(self, cli: Command) -> CommandResult {
        clap_mangen::generate_to(cli, &self.dir).map_err(|cause| {
            Exit::Usage.because(format!("cannot write to {}: {cause}", self.dir.display()))
        })?;
        Ok(Exit::Done)
    }
}
