//! Issuer scripts: Book 3, section 10.10 and Annex E.

use super::{
    clause::Clause,
    commands::SentCommand,
    transaction::{ContactTransaction, Stop},
};
use crate::{
    emv::{
        List, Tag, TsiBit, TvrBit,
        apdu::{Instruction, StatusWord},
    },
    model::EmvCheck,
};

const SCRIPT_IDENTIFIER: Tag = Tag::new(0x9F18);
/// By Book 4, section 6.3.9, a terminal need not take longer scripts than these in all.
const MAX_BYTES: usize = 128;

/// Whether a script is for before the final GENERATE AC, or for after it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Timing {
    Before,
    After,
}

impl Timing {
    fn failure_bit(self) -> TvrBit {
        match self {
            Self::Before => TvrBit::ScriptFailedBefore,
            Self::After => TvrBit::ScriptFailedAfter,
        }
    }
}

pub struct IssuerScripts(Vec<ParsedScript>);

struct ParsedScript {
    timing: Timing,
    /// In hex, in which `*` stands for a masked digit.
    commands: Vec<String>,
    /// Whether bytes follow the commands that do not parse.
    is_broken: bool,
}

impl IssuerScripts {
    /// Returns `None` if correct terminals differ in which of the scripts they take.
    pub fn read(answer: &List) -> Option<Self> {
        let mut scripts = Vec::new();
        let mut bytes = 0;
        for template in &answer.elements {
            let timing = match template.tag {
                Tag::SCRIPT_BEFORE => Timing::Before,
                Tag::SCRIPT_AFTER => Timing::After,
                _ => continue,
            };
            bytes += 2 + template.value.len();
            let mut elements = &template.children.elements[..];
            if let [first, rest @ ..] = elements
                && first.tag == SCRIPT_IDENTIFIER
                && first.value.len() == 4
            {
                elements = rest;
            }
            let is_broken = template.children.unread.is_some();
            let are_commands = elements
                .iter()
                .all(|one| one.tag == Tag::SCRIPT_COMMAND && one.value.len() >= 4);
            if !are_commands || (elements.is_empty() && !is_broken) || bytes > MAX_BYTES {
                return None;
            }
            scripts.push(ParsedScript {
                timing,
                commands: elements.iter().map(|element| element.hex()).collect(),
                is_broken,
            });
        }
        Some(Self(scripts))
    }

    fn has(&self, command: &SentCommand<'_>) -> bool {
        let mut commands = self.0.iter().flat_map(|script| &script.commands);
        commands.any(|digits| is_delivered_by(digits, command))
    }
}

impl ContactTransaction<'_, '_> {
    /// `sent` has the commands that the card got at this time, except for the issuer's ARPC.
    pub fn check_scripts<'c>(
        &mut self,
        scripts: Option<&IssuerScripts>,
        timing: Timing,
        sent: impl Iterator<Item = &'c SentCommand<'c>>,
    ) -> Result<(), Stop> {
        let Some(scripts) = scripts else {
            self.tvr.allow(timing.failure_bit());
            self.tsi.allow(TsiBit::ScriptProcessing);
            return Ok(());
        };
        // The terminal may read the card's data for itself.
        let is_own = |command: &SentCommand<'_>| {
            (command.is(Instruction::GetData) || command.is(Instruction::ReadRecord))
                && !scripts.has(command)
        };
        let mut sent = sent.filter(|command| !is_own(command)).peekable();
        let mut because = "the issuer's scripts have no further command for this point".to_owned();
        let mut last = self.commands.latest();
        for (script, number) in scripts
            .0
            .iter()
            .zip(1..)
            .filter(|(script, _)| script.timing == timing)
        {
            self.tsi
                .set(TsiBit::ScriptProcessing, "the issuer's answer has a script");
            let mut failure = script
                .is_broken
                .then(|| format!("script {number} does not parse"));
            for (digits, index) in script.commands.iter().zip(1..) {
                let expected = format!("command {index} of script {number}");
                let requirement = Clause::Scripts.because(
                    "the issuer's scripts are delivered in order, each until its first error",
                );
                let Some(command) = sent.next_if(|command| is_delivered_by(digits, command)) else {
                    // A terminal may send the commands of a broken script as it parses them.
                    if script.is_broken {
                        break;
                    }
                    let found = match sent.peek() {
                        Some(other) => other.showing(other.title()),
                        None if self.may_have_ended(timing) => return Ok(()),
                        None => last.followed_by("no such command"),
                    };
                    self.findings
                        .fail(EmvCheck::Issuer, &requirement, expected, found);
                    self.release_script_bits();
                    return Ok(());
                };
                if digits.contains('*') || command.exchange.command.contains('*') {
                    let why = "the data of a script's command is masked in the evidence";
                    self.findings.leave_out(EmvCheck::Issuer, why);
                }
                self.findings.judge(
                    EmvCheck::Issuer,
                    &requirement,
                    &expected,
                    command.showing(&expected),
                    true,
                );
                last = command;
                let facts = format!("{}, in script {number}", command.answer_in_words());
                match command.status {
                    Some(StatusWord([0x90 | 0x62 | 0x63, _])) => {
                        self.tvr.set_if(timing.failure_bit(), false, facts)
                    }
                    Some(_) => {
                        because.clone_from(&facts);
                        failure = Some(facts);
                        break;
                    }
                    None => return Err(Stop::Open(facts)),
                }
            }
            if let Some(facts) = failure {
                self.tvr.set(timing.failure_bit(), facts);
            }
        }
        if let Some(extra) = sent.next() {
            self.refuse(EmvCheck::Issuer, &Clause::Scripts.because(because), extra);
            self.release_script_bits();
        }
        Ok(())
    }

    /// Whether the terminal may have stopped before a script, for a cause that is judged elsewhere.
    fn may_have_ended(&self, timing: Timing) -> bool {
        let sent = self.commands.before(&[Instruction::GenerateAc]);
        let has_stopped = sent.len() == self.commands.rest().len();
        match timing {
            Timing::Before => has_stopped,
            Timing::After => !self.payment.is_finished || self.may_end,
        }
    }

    fn release_script_bits(&mut self) {
        self.tvr.release(TvrBit::ScriptFailedBefore);
        self.tvr.release(TvrBit::ScriptFailedAfter);
        self.tsi.release(TsiBit::ScriptProcessing);
    }
}

/// Returns a script's command that would be taken for one of the terminal's own, by which the steps
/// and the transactions are told apart.
pub fn misleading_script_command(answer: &List) -> Option<Instruction> {
    use Instruction::*;
    let commands = answer.walk().filter(|one| one.tag == Tag::SCRIPT_COMMAND);
    let headers = Vec::from_iter(commands.filter_map(|command| command.value.first_chunk()));
    [
        Select,
        GetProcessingOptions,
        GenerateAc,
        ExternalAuthenticate,
    ]
    .into_iter()
    .find(|own| {
        own.header()
            .is_some_and(|header| headers.contains(&&header))
    })
}

/// The link may add a zero as the last byte, or drop Le.
fn is_delivered_by(digits: &str, command: &SentCommand<'_>) -> bool {
    let sent = command.exchange.command.as_str();
    let is_same = |one: &str, other: &str| {
        let mut pairs = one.bytes().zip(other.bytes());
        one.len() == other.len() && pairs.all(|(a, b)| a == b || a == b'*' || b == b'*')
    };
    is_same(digits, sent)
        || sent
            .strip_suffix("00")
            .is_some_and(|sent| is_same(digits, sent))
        || digits
            .strip_suffix("00")
            .is_some_and(|digits| is_same(digits, sent))
}
