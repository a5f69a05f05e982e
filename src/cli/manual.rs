//! `swittest completions` and `swittest manual`, which describe the other commands.

use std::path::PathBuf;

use clap::{Args, CommandFactory};
use clap_complete::Shell;

use super::{
    Command,
    exit::{CommandResult, Exit},
    output::print,
};

#[derive(Args)]
pub struct Completions {
    shell: Shell,
}

impl Completions {
    pub fn execute(self) -> CommandResult {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Command::command(), "swittest", &mut script);
        print(String::from_utf8_lossy(&script));
        Ok(Exit::Done)
    }
}

#[derive(Args)]
pub struct Manual {
    /// An existing folder
    dir: PathBuf,
}

impl Manual {
    pub fn execute(self) -> CommandResult {
        let written = clap_mangen::generate_to(Command::command(), &self.dir);
        written
            .map(|()| Exit::Done)
            .map_err(|cause| Exit::Usage.because(format!("cannot write to {}: {cause}", self.dir.display())))
    }
}
