//! `swittest verify`.

use std::path::PathBuf;

use clap::Args;

use crate::{
    cli::{
        exit::{CommandResult, Exit},
        flags::ParameterArgs,
        render::{
            output::{print, warn},
            table::{Table, cell},
        },
    },
    daemon::Settings,
    lab::Timeouts,
    model::{Case, Interval},
    script::{Reachability, promela},
    suite::{Elsewhere, Verified},
    text::{join, plural},
};

#[derive(Args)]
pub struct VerifyCommand {
    /// Suites, tests, scripts, configuration scopes, or folders of them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    set: ParameterArgs,
    /// Print the scripts' control flow as a Promela model, for SPIN
    #[arg(long)]
    promela: bool,
}

impl VerifyCommand {
    pub fn execute(self) -> CommandResult {
        // Checking files needs no settings, so broken ones only leave the daemon's scopes out.
        let elsewhere = Settings::load(None)
            .map(|settings| Elsewhere::Folder(settings.suites_folder()))
            .unwrap_or_default();
        let mut verified = Verified { elsewhere, parameters: self.set.parameters(), ..Verified::default() };
        self.paths.iter().for_each(|path| verified.check(path));
        let Verified { suites, tests, scopes, warnings, faults, cases, .. } = verified;
        warnings.iter().for_each(|warning| warn(warning));
        if faults.0.is_empty() && self.promela {
            if cases.is_empty() {
                return Err(Exit::Usage.because("--promela needs a script"));
            }
            print(promela::model(cases.iter().map(|(name, case)| (name.as_str(), case))));
            return Ok(Exit::Done);
        }
        if faults.0.is_empty() {
            if !cases.is_empty() {
                print(format_args!(
                    "{}\n",
                    Table::new(
                        ["CASE", "BENCHES", "POSSIBLE VERDICTS", "AT MOST"],
                        cases.iter().map(reachability)
                    )
                ));
            }
            print(format_args!(
                "OK: {}, {}, {}",
                plural(suites, "suite"),
                plural(tests, "test"),
                plural(scopes, "scope")
            ));
            return Ok(Exit::Done);
        }
        faults.0.iter().for_each(|fault| print(format_args!("{fault:#}\n")));
        print(plural(faults.0.len(), "error"));
        Ok(Exit::Fail)
    }
}

fn reachability((name, case): &(String, Case)) -> [String; 4] {
    let Reachability { benches, verdicts, longest } = Reachability::of(case, Timeouts::default().payment.0);
    [cell(Some(name)), cell(Some(join(benches, ", "))), join(verdicts, ", "), Interval(longest).to_string()]
}
