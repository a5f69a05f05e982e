//! `swittest verify`.

use std::path::PathBuf;

use clap::Args;

use super::{
    exit::{Exit, Outcome},
    output::{say, warn},
};
use crate::{suite::Verified, text::plural};

#[derive(Args)]
pub struct Verify {
    /// Suites, tests, configuration scopes, or folders of them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
}

impl Verify {
    pub fn execute(self) -> Outcome {
        let mut verified = Verified::default();
        self.paths.iter().for_each(|path| verified.check(path));
        let Verified { suites, tests, scopes, warnings, faults } = verified;
        warnings.iter().for_each(|warning| warn(warning));
        if faults.0.is_empty() {
            say(format_args!(
                "OK: {}, {}, {}",
                plural(suites, "suite"),
                plural(tests, "test"),
                plural(scopes, "scope")
            ));
            return Ok(Exit::Done);
        }
        faults.0.iter().for_each(|fault| say(format_args!("{fault:#}\n")));
        say(plural(faults.0.len(), "error"));
        Ok(Exit::Fail)
    }
}
