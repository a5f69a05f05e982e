//! The commands that the terminal sent, and whether each has the form of Book 3, section 6.5.

use super::{
    clause::Clause,
    findings::{Findings, Found},
};
use crate::{
    emv::{
        List, Masker, Tag, Tlv,
        apdu::{Apdu, CryptogramType, Exchange, Instruction, StatusWord},
    },
    model::{CitedExchange, CitedPlace, EmvCheck},
};

/// A command with the card's answer.
pub struct SentCommand<'a> {
    /// Counted from 1 in the whole payment.
    pub number: u32,
    pub exchange: &'a Exchange,
    bytes: Vec<u8>,
    /// Without its status word.
    pub response: Vec<u8>,
    /// A mute card gives none.
    pub status: Option<StatusWord>,
}

impl<'a> SentCommand<'a> {
    pub fn new(number: u32, exchange: &'a Exchange) -> Self {
        let digits = exchange.response.as_deref().unwrap_or_default();
        let mut response = hex::decode(digits).unwrap_or_default();
        response.truncate(response.len().saturating_sub(2));
        Self {
            number,
            exchange,
            bytes: exchange.command_bytes(),
            response,
            status: exchange.status(),
        }
    }

    pub fn is(&self, instruction: Instruction) -> bool {
        self.exchange.instruction == instruction
    }

    /// Returns P1 and P2, or zeros if the command is too short.
    pub fn parameters(&self) -> [u8; 2] {
        match self.bytes[..] {
            [_, _, p1, p2, ..] => [p1, p2],
            _ => [0, 0],
        }
    }

    pub fn data(&self) -> &[u8] {
        Apdu::parse(&self.bytes).map_or(&[], |apdu| apdu.data)
    }

    pub fn has_succeeded(&self) -> bool {
        self.status == Some(StatusWord::SUCCESS)
    }

    pub fn is_get_data(&self, tag: Tag) -> bool {
        self.is(Instruction::GetData) && tag.bytes().eq(self.parameters())
    }

    /// Section 8.3 lets a terminal add functions of its own, and GET DATA changes nothing.
    pub fn is_harmless(&self) -> bool {
        let is_own = self.is(Instruction::Unknown) && !self.exchange.is_malformed();
        (is_own || self.is(Instruction::GetData)) && self.status.is_some()
    }

    /// Returns a value that the command has by the card's data object list.
    pub fn sent(&self, tag: Tag) -> Option<&'a Tlv> {
        self.exchange.fields.as_ref().ok()?.find(tag)
    }

    /// Leaves out each value that is masked in the evidence, since a check may show what follows
    /// from it.
    pub fn unmasked_fields(&self, masker: &Masker) -> Vec<&'a Tlv> {
        let masked = masker.command_data(self.exchange);
        let start = self.exchange.data_digits().start;
        let fields = self.exchange.fields.iter().flat_map(List::walk);
        let is_shown = |field: &&Tlv| {
            let digits = field.digits();
            let shown = masked.get(digits.start - start..digits.end - start);
            shown.is_some_and(|shown| !shown.contains('*'))
        };
        fields.filter(is_shown).collect()
    }

    pub fn asks_for(&self) -> Option<CryptogramType> {
        self.exchange.request().map(|(cryptogram, _)| cryptogram)
    }

    pub fn asks_for_cda(&self) -> bool {
        self.exchange.request().is_some_and(|(_, has_cda)| has_cda)
    }

    /// Says what the card answered, as in "the card answered READ RECORD with 6A83".
    pub fn answer_in_words(&self) -> String {
        let name = self.exchange.instruction;
        match self.status {
            Some(status) => format!("the card answered {name} with {}", status.hex()),
            None => format!("the card did not answer {name}"),
        }
    }

    /// Names the command without its data, which may be secret.
    pub fn title(&self) -> String {
        if self.is(Instruction::Select) {
            Instruction::Select.to_string()
        } else {
            self.exchange.title()
        }
    }

    /// Returns something that shows in this command.
    pub fn showing(&self, actual: impl Into<String>) -> Found {
        self.cite(actual.into(), CitedPlace::In)
    }

    /// Returns something that the terminal did, or did not do, after this command.
    pub fn followed_by(&self, actual: impl Into<String>) -> Found {
        self.cite(actual.into(), CitedPlace::After)
    }

    fn cite(&self, actual: String, place: CitedPlace) -> Found {
        let exchange = CitedExchange {
            place,
            number: self.number,
            command: self.exchange.instruction,
        };
        Found {
            actual,
            exchange,
            note: None,
        }
    }

    /// Under T=0, the link drops Le or changes it, so it is checked only if `shows_le`.
    pub fn check_form(&self, shows_le: bool, findings: &mut Findings) {
        let name = self.exchange.instruction;
        let Some((expected, actual)) = self.first_wrong_field(shows_le) else {
            return;
        };
        let clause = match name {
            Instruction::Select => Clause::SelectCommand,
            _ => Clause::CommandForms,
        };
        let requirement = clause.because(format!("the command is {name}"));
        findings.fail(
            EmvCheck::Commands,
            &requirement,
            expected,
            self.showing(actual),
        );
    }

    /// Returns what a field must be, and what it is.
    fn first_wrong_field(&self, shows_le: bool) -> Option<(String, String)> {
        let Some(apdu) = Apdu::parse(&self.bytes) else {
            let expected = "a whole header, and as much data as Lc says";
            return Some((expected.to_owned(), "a malformed command".to_owned()));
        };
        let form = CommandForm::of(self.exchange.instruction, apdu)?;
        let [class, _] = self.exchange.instruction.header()?;
        if apdu.cla != class {
            return Some((format!("CLA {class:02X}"), format!("CLA {:02X}", apdu.cla)));
        }
        if !form.has_right_parameters {
            let actual = format!("P1 and P2 {:02X}{:02X}", apdu.p1, apdu.p2);
            return Some((format!("P1 and P2 {}", form.parameters), actual));
        }
        if !form.data.contains(&apdu.data.len()) {
            let expected = match form.data.into_inner() {
                (0, 0) => "no data".to_owned(),
                (least, most) => format!("{least} to {most} bytes of data"),
            };
            return Some((expected, format!("{} bytes of data", apdu.data.len())));
        }
        let le = |le: Option<u8>| le.map_or("no Le".to_owned(), |le| format!("Le {le:02X}"));
        (shows_le && apdu.le != form.le).then(|| (le(form.le), le(apdu.le)))
    }
}

struct CommandForm {
    /// What P1 and P2 may be, in words.
    parameters: &'static str,
    has_right_parameters: bool,
    data: std::ops::RangeInclusive<usize>,
    le: Option<u8>,
}

impl CommandForm {
    /// Returns `None` for a command that the terminal does not make by the books.
    fn of(instruction: Instruction, apdu: Apdu<'_>) -> Option<Self> {
        let Apdu { p1, p2, .. } = apdu;
        let plain = |data, le| Self {
            parameters: "0000",
            has_right_parameters: p1 == 0 && p2 == 0,
            data,
            le,
        };
        Some(match instruction {
            Instruction::Select => Self {
                parameters: "0400 or 0402",
                has_right_parameters: p1 == 4 && matches!(p2, 0 | 2),
                ..plain(Tag::AID_BYTES, Some(0))
            },
            Instruction::GetProcessingOptions => plain(2..=255, Some(0)),
            Instruction::ReadRecord => Self {
                parameters: "with a record's number, an SFI and the bits 100",
                has_right_parameters: p1 != 0 && p2 & 0x07 == 4,
                ..plain(0..=0, Some(0))
            },
            Instruction::GetData => Self {
                has_right_parameters: true,
                ..plain(0..=0, Some(0))
            },
            Instruction::GetChallenge => plain(0..=0, Some(0)),
            Instruction::InternalAuthenticate => plain(0..=255, Some(0)),
            Instruction::Verify => Self {
                parameters: "0080 or 0088",
                has_right_parameters: p1 == 0 && matches!(p2, 0x80 | 0x88..=0x8B),
                ..plain(8..=255, None)
            },
            Instruction::GenerateAc => Self {
                parameters: "with a type of cryptogram, and no reserved bit",
                has_right_parameters: p1 & 0x27 == 0 && p1 & 0x18 != 0x18 && p1 < 0xC0 && p2 == 0,
                ..plain(0..=255, Some(0))
            },
            Instruction::ExternalAuthenticate => plain(0..=255, None),
            _ => return None,
        })
    }
}

/// The commands of one tap, and how far the model has come in them.
#[derive(Clone, Copy)]
pub struct CommandCursor<'a> {
    all: &'a [SentCommand<'a>],
    taken: usize,
}

impl<'a> CommandCursor<'a> {
    /// There is at least one command.
    pub fn new(all: &'a [SentCommand<'a>]) -> Self {
        Self { all, taken: 0 }
    }

    pub fn all(self) -> &'a [SentCommand<'a>] {
        self.all
    }

    pub fn last(self) -> &'a SentCommand<'a> {
        &self.all[self.all.len() - 1]
    }

    pub fn rest(self) -> &'a [SentCommand<'a>] {
        &self.all[self.taken..]
    }

    /// Returns the command that was taken last, or else the first.
    pub fn latest(self) -> &'a SentCommand<'a> {
        &self.all[self.taken.saturating_sub(1)]
    }

    /// Returns the next command that is not harmless.
    pub fn peek(self) -> Option<&'a SentCommand<'a>> {
        self.rest().iter().find(|command| !command.is_harmless())
    }

    /// Returns the commands before the next one of any of these kinds.
    pub fn before(self, ends: &[Instruction]) -> &'a [SentCommand<'a>] {
        let rest = self.rest();
        let is_end = |command: &SentCommand<'_>| ends.contains(&command.exchange.instruction);
        &rest[..rest.iter().position(is_end).unwrap_or(rest.len())]
    }

    /// Moves on to after this command, which is among the rest. Returns all that it has passed.
    pub fn pass(&mut self, command: &SentCommand<'_>) -> &'a [SentCommand<'a>] {
        let start = self.taken;
        self.taken = (command.number - self.all[0].number) as usize + 1;
        &self.all[start..self.taken]
    }
}
