//! The checks that need only a log of exchanges, and nothing of what the terminal was given.

use super::{
    commands::SentCommand,
    contactless,
    findings::{BookChecks, Findings},
    payment::{
        follow_contact_taps, not_checked, note_right_commands, numbered_taps, starts_transaction,
    },
    terminal::Circumstances,
    transaction::PaymentView,
    unpredictable,
};
use crate::{
    emv::{
        CardSecrets, Interface, List, Masker, Masking,
        apdu::{Instruction, Trace},
    },
    judge::{Observed, examine},
    model::{CheckResult, CitedPlace, Config, EmvCheck, Reason, TestPayment},
};

/// These compare the exchanges with the terminal's report, which a log does not have.
const OF_THE_REPORT: [EmvCheck; 2] = [EmvCheck::Outcome, EmvCheck::Report];

/// The checks of one payment in a log.
pub struct CheckedPayment {
    pub interface: Interface,
    /// The numbers of its first and its last command.
    pub commands: [usize; 2],
    pub by_books: BookChecks,
}

/// An error says why no payment can be checked.
pub fn check_log(trace: &Trace, masking: Masking) -> Result<Vec<CheckedPayment>, Reason> {
    if let Some(gap) = trace.gap {
        return Err(not_checked(format!("the log {gap}")));
    }
    let mut commands = numbered_taps(trace)?.into_iter().flatten();
    let (nothing_reported, _) = examine(&Observed::default(), masking, &CardSecrets::default());
    let masker = Masker::new(masking, None, trace.lists());
    let mut numbers = Vec::new();
    let mut checked = Vec::new();
    for payment in trace.payments() {
        let in_payment = commands.by_ref().take(payment.place.len());
        let taps = [Vec::from_iter(in_payment.skip_while(is_other_use_of_card))];
        let view = PaymentView {
            circumstances: Circumstances {
                config: &Config::default(),
                payment: &TestPayment::default(),
                card: None,
                ics_not: &[],
                earlier_numbers: &numbers,
            },
            facts: &nothing_reported.facts,
            masker: &masker,
            trd: &List::default(),
            shows_le: false,
            is_finished: true,
        };
        let interface = payment.interface();
        let mut findings = Findings::default();
        match (why_not_a_payment(&taps[0]), interface) {
            (Some(why), _) => findings.leave_unchecked(EmvCheck::All, not_checked(why)),
            (None, Interface::Contact) => follow_contact_taps(view, &taps, &mut findings),
            (None, Interface::Contactless) => contactless::follow_taps(view, &taps, &mut findings),
        }
        unpredictable::check(view.circumstances, &taps, &mut findings);
        if starts_transaction(&taps[0]) {
            note_right_commands(&taps, &mut findings);
        }
        let mut by_books = findings.finish(&OF_THE_REPORT);
        doubt_the_end(&mut by_books, payment.place.end);
        let mut exchanges = payment.exchanges.iter();
        numbers.extend(exchanges.find_map(|one| unpredictable::number_in(one)));
        checked.push(CheckedPayment {
            interface,
            commands: [payment.place.start + 1, payment.place.end],
            by_books,
        });
    }
    Ok(checked)
}

/// A reader may first select a file by its identifier, such as 3F00, to learn what card it has. A log
/// does not show the reset that Book 1 12.1 asks for after that.
fn is_other_use_of_card(command: &SentCommand<'_>) -> bool {
    let [p1, _] = command.parameters();
    command.is(Instruction::Select) && p1 != 4 && command.data().len() <= 2
}

fn why_not_a_payment(commands: &[SentCommand<'_>]) -> Option<&'static str> {
    let first = commands.iter().find(|command| !command.is_harmless());
    if !first.is_some_and(|first| first.is(Instruction::Select)) {
        Some("the log does not begin with the selection of an application")
    } else if !starts_transaction(commands) {
        Some("no transaction starts, and only the configuration says whether one must")
    } else {
        None
    }
}

/// A log may be cut short, and a cardholder may cancel. So a command that is missing at the end is not
/// held against the terminal.
fn doubt_the_end(by_books: &mut BookChecks, last: usize) {
    for check in by_books
        .checks
        .iter_mut()
        .filter(|check| check.has_failed())
    {
        let cited = check
            .exchange
            .map(|cited| (cited.place, cited.number as usize));
        if cited == Some((CitedPlace::After, last)) {
            let why = format!("the payment ends after command {last}, and a log does not show why");
            check.result = CheckResult::Unchecked(not_checked(why));
        }
    }
}
