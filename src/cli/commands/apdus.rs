//! `swittest apdus`.

use std::path::PathBuf;

use clap::Args;
use console::style;

use crate::{
    cli::{
        exit::{CommandResult, Exit},
        log_args::LogArgs,
        render::{
            exchanges::print_trace,
            output::{print, warn},
            verdicts::print_check,
        },
    },
    emv::Masking,
    judge::{self, CheckedPayment},
    model::{Check, EmvCheck, Verdict},
    text::{join, plural, printable},
};

#[derive(Args)]
pub struct ApdusCommand {
    /// A log of commands to a card and its responses; `-` reads standard input
    file: PathBuf,
    /// Also make the checks by the EMV books that need only the exchanges
    #[arg(long)]
    check: bool,
    /// Show PANs, names and tracks in full; a PIN is never shown
    #[arg(long)]
    keep_card_data: bool,
    #[command(flatten)]
    log: LogArgs,
}

impl ApdusCommand {
    pub fn execute(self) -> CommandResult {
        let masking = if self.keep_card_data {
            Masking::PinsOnly
        } else {
            Masking::Full
        };
        let trace = self.log.read(&self.file)?;
        let checked = self.check.then(|| judge::check_log(&trace, masking));
        let mut checks = Vec::new();
        for payment in checked.iter().flatten().flatten() {
            checks.extend(payment.by_books.checks.iter().cloned());
        }
        let failed = checks.iter().filter(|check| check.has_failed());
        let cited = Vec::from_iter(failed.flat_map(|check| check.exchange));
        print_trace(&trace.masked(masking), &cited);
        if let Some(gap) = trace.gap {
            warn(&format!("what is shown {gap}"));
        }
        let Some(checked) = checked else {
            return Ok(Exit::Done);
        };
        let not_checked = |why| Exit::Inconclusive.because(format!("nothing is checked: {why}"));
        for payment in checked.map_err(|reason| not_checked(reason.message))? {
            print_checks(&payment);
        }
        let verdict = judge::why_not_pass(&checks).map_or(Verdict::Pass, |(verdict, _)| verdict);
        Ok(verdict.into())
    }
}

fn print_checks(payment: &CheckedPayment) {
    let [first, last] = payment.commands;
    let heading = format!(
        "Commands {first} to {last}, as a {} payment",
        payment.interface
    );
    print(format_args!("\n{}", style(heading).bold()));
    let checks = &payment.by_books.checks;
    for check in checks {
        if check.has_failed() {
            print_check("FAILED  ", check);
        } else if let Some(reason) = check.unchecked_reason() {
            let expected = printable(&check.expected);
            print(format_args!(
                "  not checked: {} ({expected}): {}",
                check.field, reason.message
            ));
        }
    }
    let mut names = Vec::new();
    for left_out in &payment.by_books.left_out {
        match left_out.check {
            EmvCheck::All => print(format_args!(
                "  left out {}",
                printable(&left_out.to_string())
            )),
            check => names.push(check),
        }
    }
    if !names.is_empty() {
        let names = join(names, ", ");
        print(
            style(format!(
                "  left out, since they need more than a log: {names}"
            ))
            .dim(),
        );
    }
    let count =
        |is_counted: fn(&Check) -> bool| checks.iter().filter(|one| is_counted(one)).count();
    print(format_args!(
        "{} held, and {} failed.",
        plural(count(Check::has_held), "check"),
        count(Check::has_failed)
    ));
}
