//! What one kernel did with one application, and the commands that it must not have sent.

use super::settings::EntryPointSettings;
use crate::{
    emv::{
        ContactlessKernel, Tag,
        apdu::{CryptogramType, Instruction, StatusWord},
        asks_for_second_tap, default_kernel_id,
    },
    judge::books::{
        card_data::{CardData, only_object},
        clause::{Clause, Requirement},
        commands::SentCommand,
        findings::Findings,
        reading::{LAST_EMV_FILE, afl_entries},
        transaction::PaymentView,
    },
    model::{Card, Emv, EmvCheck},
};

pub struct KernelRun<'a> {
    pub view: PaymentView<'a>,
    pub kernel: ContactlessKernel,
    pub settings: EntryPointSettings,
    pub select: &'a SentCommand<'a>,
    /// The first command of the transaction, which must be GET PROCESSING OPTIONS.
    pub start: &'a SentCommand<'a>,
    /// The commands after it, up to the next SELECT.
    pub later: &'a [SentCommand<'a>],
    /// Everything that the card has given in this transaction.
    pub card: CardData,
}

impl<'a> KernelRun<'a> {
    /// Returns `None` unless the terminal's entries, or else the AID, name kernel 2 or kernel 3.
    pub fn new(
        view: PaymentView<'a>,
        entries: &[&Emv],
        select: &'a SentCommand<'a>,
        commands: &'a [SentCommand<'a>],
    ) -> Option<Self> {
        let kernel = match entries {
            [] => ContactlessKernel::with_id(default_kernel_id(select.data())?)?,
            [first, others @ ..] if others.iter().all(|one| one.kernel == first.kernel) => {
                first.kernel.parse().ok()?
            }
            _ => return None,
        };
        let mut card = CardData::named(select.data());
        let answered = commands.iter().filter(|command| command.has_succeeded());
        for command in [select].into_iter().chain(answered) {
            for element in command.exchange.elements.walk() {
                card.add(element);
            }
        }
        let (start, later) = commands.split_first()?;
        let mut run = Self {
            view,
            kernel,
            settings: EntryPointSettings::new(entries, view.trd),
            select,
            start,
            later,
            card,
        };
        run.card.signed_records = run.signed_records();
        Some(run)
    }

    /// Returns the command to which the card gave, or was to give, its cryptogram.
    pub fn cryptogram_command(&self) -> Option<&'a SentCommand<'a>> {
        match self.kernel {
            ContactlessKernel::Two => self
                .later
                .iter()
                .find(|one| one.is(Instruction::GenerateAc)),
            ContactlessKernel::Three => Some(self.start),
        }
    }

    /// Without tag 9F27, kernel 3 takes the type from the issuer application data.
    pub fn cryptogram_type(&self) -> Option<CryptogramType> {
        self.cryptogram_command()
            .filter(|command| command.has_succeeded())?;
        let issuer_data = self.card.get(Tag::ISSUER_APPLICATION_DATA);
        match (self.card.get(Tag::CRYPTOGRAM_INFORMATION), self.kernel) {
            (Some(information), _) => CryptogramType::of(information[0]),
            (None, ContactlessKernel::Three) => CryptogramType::of(issuer_data?.get(4)? << 2),
            (None, ContactlessKernel::Two) => None,
        }
    }

    pub fn needs_second_tap(&self) -> bool {
        let interaction = self.card.get(Tag::CARDHOLDER_INTERACTION);
        self.kernel == ContactlessKernel::Two && interaction.is_some_and(asks_for_second_tap)
    }

    pub fn has_malformed_afl(&self) -> bool {
        afl_entries(self.card.get(Tag::AFL).unwrap_or_default()).is_err()
    }

    /// Only kernel 2 asks for a type of cryptogram.
    pub fn asked_for(&self) -> Option<CryptogramType> {
        self.cryptogram_command()?.asks_for()
    }

    /// Returns the first command that the transaction needs, and that has failed. A kernel may do
    /// without a record that it reads after its cryptogram, or from the issuer's own files.
    pub fn failed_command(&self) -> Option<&'a SentCommand<'a>> {
        for command in [self.start].into_iter().chain(self.later) {
            let is_needed = match command.exchange.instruction {
                Instruction::ReadRecord => {
                    !self.is_outside_afl(command) && command.parameters()[1] >> 3 <= LAST_EMV_FILE
                }
                Instruction::GetProcessingOptions
                | Instruction::GenerateAc
                | Instruction::ComputeCryptographicChecksum => true,
                _ => false,
            };
            if is_needed && !command.has_succeeded() {
                return Some(command);
            }
            if command.is(Instruction::GenerateAc) {
                break;
            }
        }
        None
    }

    /// Whether the card gave a cryptogram and wants no second tap, and the terminal got every answer.
    pub fn is_decided(&self) -> bool {
        let mut commands = [self.start].into_iter().chain(self.later);
        let is_answered = commands.all(|command| {
            is_surely_received(self.view, command) && command.exchange.elements.error().is_none()
        });
        self.cryptogram_type().is_some() && is_answered && !self.needs_second_tap()
    }

    /// Returns why Entry Point must go on to its next candidate, if it must.
    pub fn why_next_is_due(&self) -> Option<Requirement> {
        let is_due = match (self.kernel, self.start.status?) {
            (_, StatusWord::CONDITIONS_NOT_SATISFIED) => true,
            (ContactlessKernel::Two, status) => status != StatusWord::SUCCESS,
            (ContactlessKernel::Three, _) => false,
        };
        is_due.then(|| self.options_clause().because(self.start.answer_in_words()))
    }

    /// Fails the first command that is not allowed at its place.
    pub fn check_commands(&self, findings: &mut Findings) {
        if !self.start.is(Instruction::GetProcessingOptions) {
            let facts = "a transaction starts with GET PROCESSING OPTIONS";
            return refuse(self.start, &Clause::Initiation.because(facts), findings);
        }
        let mut previous = self.start;
        let mut has_asked = false;
        for command in self.later.iter().filter(|command| !command.is_harmless()) {
            let is_request = command.is(Instruction::GenerateAc);
            let objection = match self.why_nothing_follows(previous) {
                Some(requirement) => Some(requirement),
                None => self.why_not_allowed(command, has_asked),
            };
            if let Some(requirement) = objection {
                return refuse(command, &requirement, findings);
            }
            has_asked |= is_request;
            previous = command;
        }
    }

    fn why_nothing_follows(&self, previous: &SentCommand<'_>) -> Option<Requirement> {
        let is_emv_record = previous.parameters()[1] >> 3 <= LAST_EMV_FILE;
        let clause = match previous.exchange.instruction {
            _ if previous.has_succeeded() || previous.status.is_none() => return None,
            Instruction::GetProcessingOptions => self.options_clause(),
            Instruction::ReadRecord if is_emv_record => match self.kernel {
                ContactlessKernel::Two => Clause::Kernel2Reading,
                ContactlessKernel::Three => Clause::Reading,
            },
            _ => return None,
        };
        Some(clause.because(previous.answer_in_words()))
    }

    fn why_not_allowed(&self, command: &SentCommand<'_>, has_asked: bool) -> Option<Requirement> {
        use Instruction::*;
        match (command.exchange.instruction, self.kernel) {
            (GetProcessingOptions, _) => {
                Some(Clause::Initiation.because("the transaction has already started"))
            }
            (GenerateAc, ContactlessKernel::Two) if has_asked => {
                Some(Clause::Kernel2Outcome.because("kernel 2 asks for one cryptogram"))
            }
            (GenerateAc, ContactlessKernel::Three) => {
                let facts = "kernel 3 gets its cryptogram with GET PROCESSING OPTIONS";
                Some(Clause::Kernel3Cryptogram.because(facts))
            }
            (Verify | InternalAuthenticate | GetChallenge, _) => {
                Some(Clause::Flow.because("neither kernel 2 nor kernel 3 has that command"))
            }
            (ReadRecord, _) if !has_asked && self.is_outside_afl(command) => {
                Some(Clause::Reading.because("the AFL does not name that record"))
            }
            _ => None,
        }
    }

    /// The files above those of the books are not judged, and nor is a malformed AFL.
    fn is_outside_afl(&self, read: &SentCommand<'_>) -> bool {
        let [number, p2] = read.parameters();
        let file = p2 >> 3;
        let Ok(afl) = afl_entries(self.card.get(Tag::AFL).unwrap_or_default()) else {
            return false;
        };
        let mut in_file = afl.iter().filter(|entry| entry.file == file);
        file <= LAST_EMV_FILE && !in_file.any(|entry| (entry.first..=entry.last).contains(&number))
    }

    /// Returns the signed records that the terminal has read, in the order of the AFL.
    fn signed_records(&self) -> Vec<u8> {
        let mut data = Vec::new();
        for entry in afl_entries(self.card.get(Tag::AFL).unwrap_or_default()).unwrap_or_default() {
            for number in (entry.first..=entry.last).take(entry.signed.into()) {
                let is_this_record = |read: &&SentCommand<'_>| {
                    read.is(Instruction::ReadRecord)
                        && read.parameters() == [number, entry.file << 3 | 4]
                };
                let Some(read) = self.later.iter().find(is_this_record) else {
                    continue;
                };
                match only_object(&read.response) {
                    Ok(record) if entry.file <= LAST_EMV_FILE => data.extend(&record.value),
                    _ => data.extend(&read.response),
                }
            }
        }
        data
    }

    fn options_clause(&self) -> Clause {
        match self.kernel {
            ContactlessKernel::Two => Clause::Kernel2Options,
            ContactlessKernel::Three => Clause::Kernel3Options,
        }
    }
}

/// A reader may have stopped waiting for an answer that one of the card's rules has delayed.
pub fn is_surely_received(view: PaymentView<'_>, command: &SentCommand<'_>) -> bool {
    let card = view.circumstances.card.map(|card| card.written_out());
    let rules = card.map(Card::all_rules).unwrap_or_default();
    let mut applied = command
        .exchange
        .rules
        .iter()
        .filter_map(|number| rules.get(*number as usize));
    command.status.is_some()
        && !applied.any(|(_, rule)| !rule.delay.unwrap_or_default().0.is_zero())
}

fn refuse(command: &SentCommand<'_>, requirement: &Requirement, findings: &mut Findings) {
    let expected = format!("no {}", command.title());
    findings.fail(
        EmvCheck::Commands,
        requirement,
        expected,
        command.showing(command.title()),
    );
}
