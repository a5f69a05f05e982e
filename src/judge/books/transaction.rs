//! One transaction, followed step by step beside the terminal's commands.

use std::collections::BTreeMap;

use super::{
    card_data::{CardData, only_object},
    cda::CdaState,
    clause::{Clause, Requirement},
    commands::{CommandCursor, SentCommand},
    completion::{Ending, PaymentEnd},
    due_value::DueValue,
    findings::Findings,
    payment::starts_transaction,
    register::Register,
    terminal::{Circumstances, TerminalValues},
};
use crate::{
    emv::{
        List, Masker, Tag, TsiBit, TvrBit,
        apdu::{Instruction, StatusWord},
    },
    judge::facts::payment_facts::Facts,
    model::EmvCheck,
};

/// What all the transactions of a payment share.
#[derive(Clone, Copy)]
pub struct PaymentView<'a> {
    pub circumstances: Circumstances<'a>,
    pub facts: &'a Facts,
    pub masker: &'a Masker,
    pub trd: &'a List,
    pub shows_le: bool,
    /// If not, the terminal might yet have sent more commands.
    pub is_finished: bool,
}

/// Each step's file adds the methods of that step.
pub struct ContactTransaction<'a, 'f> {
    pub payment: PaymentView<'a>,
    pub commands: CommandCursor<'a>,
    pub findings: &'f mut Findings,
    is_in_last_tap: bool,
    pub terminal: TerminalValues,
    pub card: CardData,
    /// The values that the terminal comes to have in the course of the transaction.
    pub learned: BTreeMap<Tag, DueValue>,
    pub tvr: Register<TvrBit>,
    pub tsi: Register<TsiBit>,
    pub cda: CdaState,
    /// Whether something has happened for which the terminal may end the transaction, but need not.
    pub may_end: bool,
    /// Whether the terminal may have left out some of the steps before the first GENERATE AC, since
    /// it ended the transaction or declined early.
    pub is_cut_short: bool,
}

/// Why the steps go no further.
pub enum Stop {
    /// The transaction must end, and no command may follow.
    EndsAtOnce(Requirement),
    /// The transaction must end. The terminal may notice that in any step before its next GENERATE
    /// AC.
    EndsWithoutCryptogram(Requirement),
    /// The terminal sent no further command, or another than this one.
    NotSent(EmvCheck, String, Requirement),
    /// A check has failed, and nothing says what the terminal must do after that.
    Lost,
    /// The books do not say what follows from these facts.
    Open(String),
}

impl Stop {
    /// Returns what must follow a status word for which the command's step has no rule. Section 8.1
    /// exempts two warnings from ending the transaction, and section 6.3.5 does not.
    pub fn after_error(command: &SentCommand<'_>) -> Self {
        let facts = command.answer_in_words();
        match command.status {
            Some(StatusWord::APPLICATION_BLOCKED | StatusWord([0x63, 0xC0..=0xCF])) => {
                Self::Open(facts)
            }
            _ => Self::EndsAtOnce(Clause::StatusWords.because(facts)),
        }
    }
}

impl<'a, 'f> ContactTransaction<'a, 'f> {
    pub fn new(
        payment: PaymentView<'a>,
        commands: CommandCursor<'a>,
        is_in_last_tap: bool,
        findings: &'f mut Findings,
    ) -> Self {
        Self {
            payment,
            commands,
            findings,
            is_in_last_tap,
            terminal: TerminalValues::default(),
            card: CardData::default(),
            learned: BTreeMap::new(),
            tvr: Register::tvr(),
            tsi: Register::tsi(),
            cda: CdaState::default(),
            may_end: false,
            is_cut_short: false,
        }
    }

    /// Returns the rest of the tap if the terminal starts another transaction in it. In such a
    /// restart, the terminal need not build its list of candidates again.
    pub fn follow(mut self, is_restart: bool) -> Option<CommandCursor<'a>> {
        let ending = match self.take_steps(is_restart) {
            Ok(ending) => Some(ending),
            Err(stop) => self.ending_after(stop),
        };
        if let Some(ending) = &ending {
            self.check_is_not_repeated(ending);
        }
        if ending.is_some() && self.restarts() {
            return Some(self.commands);
        }
        if self.is_in_last_tap {
            self.check_result(ending);
        }
        None
    }

    fn take_steps(&mut self, is_restart: bool) -> Result<Ending, Stop> {
        self.select_and_initiate(is_restart)?;
        self.read_application_data()?;
        self.take_unordered_steps()?;
        let ending = self.ask_for_cryptograms()?;
        self.check_nothing_follows()?;
        Ok(ending)
    }

    /// Sections 10.3 to 10.6 may come in any order, and may overlap.
    fn take_unordered_steps(&mut self) -> Result<(), Stop> {
        let mut sent = self
            .commands
            .before(&[Instruction::GenerateAc, Instruction::Select]);
        let fatal = sent.iter().position(ends_unordered_steps);
        if let Some(index) = fatal {
            sent = &sent[..=index];
        }
        for command in sent {
            self.check_is_for_unordered_step(command)?;
            self.may_end |= has_malformed_answer(command);
            self.take(command);
        }
        let declines_early = self.may_have_declined_early()?;
        self.is_cut_short = declines_early || fatal.is_some() || self.next_cryptogram().is_none();

        let results = [
            self.authenticate(sent),
            self.check_restrictions(),
            self.verify_cardholder(sent),
            self.manage_risk(sent),
        ];
        if let Some(index) = fatal {
            return Err(Stop::after_error(&sent[index]));
        }
        for result in results {
            match result {
                // The terminal may have left out the step that would have noticed the bad data.
                Err(Stop::EndsWithoutCryptogram(requirement)) if declines_early => {
                    return Err(Stop::Open(requirement.because));
                }
                other => other?,
            }
        }
        if declines_early {
            self.tvr.release_set_bits();
            self.tvr.allow(TvrBit::NotAuthenticated);
            self.tsi.release_set_bits();
        }
        Ok(())
    }

    fn check_is_for_unordered_step(&mut self, command: &SentCommand<'_>) -> Result<(), Stop> {
        use Instruction::*;
        let requirement = match command.exchange.instruction {
            InternalAuthenticate | GetData | GetChallenge | Verify | Unknown => return Ok(()),
            ReadRecord => Clause::Reading.because("every record of the AFL has been read"),
            _ => Clause::Flow.because("no step before the first GENERATE AC has it"),
        };
        self.refuse(EmvCheck::Commands, &requirement, command);
        Err(Stop::Lost)
    }

    /// Moves past this command, and checks its form and that of the harmless ones before it.
    pub fn take(&mut self, command: &SentCommand<'_>) {
        for passed in self.commands.pass(command) {
            passed.check_form(self.payment.shows_le, self.findings);
        }
    }

    /// Takes the next command that is not harmless, if it is the wanted one.
    pub fn take_if(
        &mut self,
        is_wanted: impl Fn(&SentCommand<'_>) -> bool,
    ) -> Option<&'a SentCommand<'a>> {
        let command = self.commands.peek().filter(|command| is_wanted(command))?;
        self.take(command);
        Some(command)
    }

    /// Blames the terminal for a command that it must not have sent.
    pub fn refuse(
        &mut self,
        check: EmvCheck,
        requirement: &Requirement,
        command: &SentCommand<'_>,
    ) {
        let expected = format!("no {}", command.title());
        let found = command.showing(command.title());
        self.findings.fail(check, requirement, expected, found);
    }

    /// Returns the next command, if it is GENERATE AC.
    pub fn next_cryptogram(&self) -> Option<&'a SentCommand<'a>> {
        let next = self.commands.peek();
        next.filter(|command| command.is(Instruction::GenerateAc))
    }

    /// Whether the terminal's report is about this transaction.
    pub fn is_reported(&self) -> bool {
        let others = self.commands.before(&[Instruction::Select]).len();
        self.is_in_last_tap && !starts_transaction(&self.commands.rest()[others..])
    }

    /// A payment that the card has decided is over. A terminal must not try it again.
    fn check_is_not_repeated(&mut self, ending: &Ending) {
        let is_repeated = self.restarts() || !self.is_in_last_tap;
        if ending.has_decision() && is_repeated && !self.may_end {
            let requirement = Clause::Completion.because("the card has given its last cryptogram");
            let found = self.commands.latest().followed_by("another transaction");
            let expected = "the end of the payment";
            self.findings
                .fail(EmvCheck::Commands, &requirement, expected, found);
        }
    }

    fn restarts(&self) -> bool {
        let next = self.commands.peek();
        next.is_some_and(|command| command.is(Instruction::Select))
            && starts_transaction(self.commands.rest())
    }

    /// Checks what the terminal did where the steps stopped. Returns `None` if nothing says how the
    /// payment must end.
    fn ending_after(&mut self, stop: Stop) -> Option<Ending> {
        let rest = self.commands.rest();
        let ending = match stop {
            Stop::EndsAtOnce(requirement) => self.check_ends(requirement, rest.first()),
            Stop::EndsWithoutCryptogram(requirement) => {
                let forbidden = rest
                    .iter()
                    .find(|one| starts_transaction(std::slice::from_ref(one)));
                self.check_ends(requirement, forbidden)
            }
            Stop::NotSent(check, expected, requirement) => {
                self.check_may_stop(check, expected, requirement)
            }
            Stop::Lost => None,
            Stop::Open(facts) => {
                let why = format!("{facts}, and the books do not say what follows");
                self.findings.leave_out(EmvCheck::All, why);
                return None;
            }
        };
        if ending.is_none() && self.payment.is_finished {
            let why = "the steps after the terminal's wrong one are not checked";
            self.findings.leave_out(EmvCheck::All, why);
        }
        ending
    }

    fn check_ends(
        &mut self,
        requirement: Requirement,
        forbidden: Option<&SentCommand<'_>>,
    ) -> Option<Ending> {
        let expected = "the end of the transaction";
        let Some(command) = forbidden else {
            let found = self.commands.latest().followed_by(expected);
            self.findings
                .judge(EmvCheck::Commands, &requirement, expected, found, true);
            return Some(Ending::only(PaymentEnd::Terminated, requirement));
        };
        let found = command.showing(command.exchange.instruction.name());
        self.findings
            .fail(EmvCheck::Commands, &requirement, expected, found);
        None
    }

    /// A terminal may give a transaction up to start another, or for a cause that the books allow.
    fn check_may_stop(
        &mut self,
        check: EmvCheck,
        expected: String,
        requirement: Requirement,
    ) -> Option<Ending> {
        let next = self.commands.peek();
        let has_stopped = next.is_none_or(|command| command.is(Instruction::Select));
        let is_selecting = check == EmvCheck::Selection;
        let is_given_up = !self.is_in_last_tap || (self.restarts() && !is_selecting);
        if has_stopped && (self.may_end || is_given_up) && (next.is_none() || !is_selecting) {
            let facts = "the terminal gave the transaction up";
            let requirement = Clause::Completion.because(facts);
            return Some(Ending::only(PaymentEnd::Terminated, requirement));
        }
        let found = match next {
            Some(command) if expected.starts_with(&command.title()) => {
                command.showing(format!("another {}", command.title()))
            }
            Some(command) => command.showing(command.title()),
            None if self.payment.is_finished => {
                self.commands.latest().followed_by("no further command")
            }
            None => return None,
        };
        self.findings.fail(check, &requirement, expected, found);
        None
    }
}

/// By section 7.5, a terminal that notices such an answer ends the transaction.
fn has_malformed_answer(command: &SentCommand<'_>) -> bool {
    let is_well_formed = match command.exchange.instruction {
        Instruction::GetChallenge => command.response.len() == 8,
        Instruction::GetData => only_object(&command.response).is_ok_and(|object| {
            command.is_get_data(object.tag) && object.tag.check_length(object.value.len()).is_ok()
        }),
        _ => true,
    };
    command.has_succeeded() && !is_well_formed
}

/// Whether the card's answer is one after which the terminal must not go on with these steps.
fn ends_unordered_steps(command: &SentCommand<'_>) -> bool {
    let Some(status) = command.status else {
        return true;
    };
    match command.exchange.instruction {
        Instruction::InternalAuthenticate => status != StatusWord::SUCCESS,
        Instruction::Verify => !matches!(
            status,
            StatusWord::SUCCESS
                | StatusWord::PIN_BLOCKED
                | StatusWord::DATA_INVALIDATED
                | StatusWord([0x63, 0xC0..=0xCF])
        ),
        _ => false,
    }
}
