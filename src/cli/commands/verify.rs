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
    suite::Verified,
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
        let mut verified = Verified {
            fallback: daemon_folder(),
            parameters: self.set.parameters(),
            ..Verified::default()
        };
        self.paths.iter().for_each(|path| verified.check(path));
        let Verified {
            suites,
            tests,
            scopes,
            cards,
            warnings,
            diagnostics: Diagnostics(errors),
            cases,
            ..
        } = verified;
        warnings.iter().for_each(|warning| warn(warning));
        if !errors.is_empty() {
            errors
                .iter()
                .for_each(|error| print(format_args!("{error:#}\n")));
            print(plural(errors.len(), "error"));
            return Ok(Exit::Fail);
        }
        if self.promela {
            if cases.is_empty() {
                return Err(Exit::Usage.because("--promela needs a script"));
            }
            print(promela::model(
                cases.iter().map(|(name, case)| (name.as_str(), case)),
            ));
            return Ok(Exit::Done);
        }
        if !cases.is_empty() {
            let heads = ["CASE", "BENCHES", "POSSIBLE VERDICTS", "AT MOST"];
            print(format_args!(
                "{}\n",
                TextTable::new(heads, cases.iter().map(reachability))
            ));
        }
        let counts = [
            plural(suites, "suite"),
            plural(tests, "test"),
            plural(scopes, "scope"),
        ];
        print(format_args!(
            "OK: {}",
            join(
                counts
                    .into_iter()
                    .chain((cards > 0).then(|| plural(cards, "card"))),
                ", "
            )
        ));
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
