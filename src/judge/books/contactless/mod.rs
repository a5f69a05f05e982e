//! The rules that are certain for a contactless payment, with kernel 2 or kernel 3.
//!
//! The clauses are those of Contactless Book B 2.5 and Books C-2 and C-3, as open implementations
//! cite them. Restrictions, the CVM and action analysis are not judged here.

mod candidates;
mod dol;
mod kernel_run;
mod outcome;
mod selection;
mod settings;
mod signature;

use kernel_run::KernelRun;
use selection::CombinationSelection;

use super::{
    clause::Clause, commands::SentCommand, findings::Findings, payment::starts_transaction,
    report::ReportedTransaction, transaction::PaymentView,
};
use crate::{emv::apdu::Instruction, model::EmvCheck};

pub fn follow_taps<'a>(
    view: PaymentView<'a>,
    taps: &'a [Vec<SentCommand<'a>>],
    findings: &mut Findings,
) {
    let mut latest: Option<KernelRun<'a>> = None;
    let mut selection = CombinationSelection::new(view);
    for tap in taps {
        selection.start_tap();
        for commands in tap.chunk_by(|_, next| !next.is(Instruction::Select)) {
            let run = selection.follow(commands, findings);
            // A kernel may read whatever a malformed AFL names.
            let has_bad_afl = run.as_ref().is_some_and(KernelRun::has_malformed_afl);
            for command in commands {
                if !(has_bad_afl && command.is(Instruction::ReadRecord)) {
                    command.check_form(view.shows_le, findings);
                }
            }
            let Some(run) = run else {
                // The outcome is no longer that of an earlier transaction.
                if starts_transaction(commands) {
                    latest = None;
                }
                continue;
            };
            if let Some(earlier) = &latest {
                check_may_start_again(earlier, &run, findings);
            }
            run.check_commands(findings);
            dol::check(&run, findings);
            latest = Some(run);
        }
    }
    let Some(last_command) = taps.last().and_then(|tap| tap.last()) else {
        return;
    };
    if view.is_finished {
        selection.check_none_is_left(last_command, findings);
    }
    outcome::check(view, latest.as_ref(), last_command, findings);

    let cryptogram = latest.as_ref().and_then(KernelRun::cryptogram_command);
    let is_complete = latest.is_some() && matches!(outcome::acceptance(view), Ok(Some(_)));
    let reported = ReportedTransaction {
        cryptograms: cryptogram.as_slice(),
        last_command,
        is_complete,
        is_ended: !is_complete,
    };
    reported.check_agreement(view.facts, findings);
}

/// A payment that the card has decided is over. Another transaction could charge it twice.
fn check_may_start_again(earlier: &KernelRun<'_>, next: &KernelRun<'_>, findings: &mut Findings) {
    if earlier.is_decided() {
        let facts = "the card has given its cryptogram, and has not asked for a second tap";
        let requirement = Clause::SelectNext.because(facts);
        let found = next.start.showing("another transaction");
        let expected = "the end of the payment";
        findings.fail(EmvCheck::Commands, &requirement, expected, found);
    }
}
