//! `swittest verify`.

use std::path::PathBuf;

use clap::Args;

use crate::{
    cli::{
        exit::{CommandResult, Exit},
        flags::{ParameterArgs, daemon_folder},
        render::{
            output::{print, warn},
            table::{TextTable, cell},
        },
    },
    document::Diagnostics,
    lab::Timeouts,
    model::{Case, Interval},
    script::{Reachability, promela},
    suite::VerifiedFiles,
    text::{join, plural},
};

#[derive(Args)]
pub struct VerifyCommand {
    /// Suites, tests, scripts, cards, configuration scopes, or folders of them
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
        let mut verified = VerifiedFiles {
            fallback: daemon_folder(),
            parameters: self.set.parameters(),
            ..VerifiedFiles::default()
        };
        for path in &self.paths {
            verified.check(path);
        }
        let VerifiedFiles {
            suites,
            tests,
            scopes,
            cards,
            warnings,
            diagnostics: Diagnostics(errors),
            cases,
            ..
        } = verified;
        for warning in &warnings {
            warn(warning);
        }
        if !errors.is_empty() {
            for error in &errors {
                print(format_args!("{error:#}\n"));
            }
            print(plural(errors.len(), "error"));
            return Ok(Exit::Fail);
        }
        if self.promela {
            if cases.is_empty() {
                return Err(Exit::Usage.because("--promela needs a script"));
            }
            let named = cases.iter().map(|(name, case)| (name.as_str(), case));
            print(promela::model(named));
            return Ok(Exit::Done);
        }
        if !cases.is_empty() {
            let heads = ["CASE", "BENCHES", "POSSIBLE VERDICTS", "AT MOST"];
            print(format_args!(
                "{}\n",
                TextTable::new(heads, cases.iter().map(reachability))
            ));
        }
        let mut counts = vec![
            plural(suites, "suite"),
            plural(tests, "test"),
            plural(scopes, "scope"),
        ];
        if cards > 0 {
            counts.push(plural(cards, "card"));
        }
        print(format_args!("OK: {}", counts.join(", ")));
        Ok(Exit::Done)
    }
}

fn reachability((name, case): &(String, Case)) -> [String; 4] {
    let Reachability {
        benches,
        verdicts,
        longest,
    } = Reachability::of(case, Timeouts::default().payment.0);
    [
        cell(Some(name)),
        cell(Some(join(benches, ", "))),
        join(verdicts, ", "),
        Interval(longest).to_string(),
    ]
}
