//! Reads the exchanges from a log in which each command and each response has a marked line.

use jiff::civil::{Date, DateTime, Time};

use super::{Apdu, Gap, Instruction, RawExchange, RawTrace, StatusWord};
use crate::emv::{Hex, hex::HexError, tlv, tlv::TlvError};

const COMMAND_MARKS: [&str; 4] = [">>", "=>", "send:", "req:"];
const RESPONSE_MARKS: [&str; 4] = ["<<", "<=", "resp:", "res:"];

/// The first bytes of the templates that a card's response may consist of.
const TEMPLATES: [u8; 4] = [0x6F, 0x70, 0x77, 0x80];
/// The class of the commands that a PC/SC reader answers itself.
const READER_CLASS: u8 = 0xFF;
/// The shortest command is a header of four bytes.
const HEADER_DIGITS: usize = 8;

/// No message repeats the log's text, which may hold card data.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum LogError {
    #[error("no line is marked as a command, with {}", COMMAND_MARKS.join(" or "))]
    NoCommand,
    #[error(
        "line {0} is marked as a command or a response, but whole bytes in hex do not follow the \
         mark"
    )]
    NotHex(usize),
    #[error("line {0} is a response that follows no command")]
    NoCommandBefore(usize),
    #[error(
        "at line {0}, a command's data comes apart from its header, as on the T=0 wire; log whole \
         commands"
    )]
    SplitCommand(usize),
    #[error(
        "line {0} is not a command; log bare APDUs, without the bytes that T=1 or ISO 14443-4 adds"
    )]
    NotACommand(usize),
    #[error("the response at line {0} does not end with a status word; log bare APDUs")]
    NotAResponse(usize),
    #[error(
        "line {0} is hex without a mark, and does not complete the command or response above it"
    )]
    StrayHex(usize),
}

/// Text before a mark is ignored. So are other lines, unless they are hex that completes the line
/// above.
pub fn read_log(text: &str) -> Result<RawTrace, LogError> {
    let text = text.to_ascii_lowercase().replace("\r\n", "\n");
    let mut reader = LogReader::default();
    for (line, number) in text.split(['\n', '\r']).zip(1..) {
        reader.read_line(line, number)?;
    }
    let last = reader.open.ok_or(LogError::NoCommand)?;
    reader.trace.push(last.finish()?);
    Ok(reader.trace)
}

#[derive(Default)]
struct LogReader {
    trace: RawTrace,
    open: Option<OpenExchange>,
    /// Whether the line above was a command, a response, or a part of one.
    may_continue: bool,
}

struct OpenExchange {
    command: Entry,
    response: Option<Entry>,
    /// Whether an unread line lies between the two. The response may then be that of another
    /// command.
    is_interrupted: bool,
}

/// A marked line, with the lines that continue it.
struct Entry {
    bytes: Vec<u8>,
    line: usize,
    last_continuation: Option<usize>,
}

impl LogReader {
    fn read_line(&mut self, line: &str, number: usize) -> Result<(), LogError> {
        if let Some(command) = Entry::after(COMMAND_MARKS, line, number)? {
            self.begin_exchange(command)?;
            self.may_continue = true;
        } else if let Some(response) = Entry::after(RESPONSE_MARKS, line, number)? {
            let unanswered = self.open.as_mut().filter(|open| open.response.is_none());
            let open = unanswered.ok_or(LogError::NoCommandBefore(number))?;
            open.response = Some(response);
            self.may_continue = true;
        } else if !line.trim().is_empty() {
            self.read_unmarked(line, number);
        }
        Ok(())
    }

    fn begin_exchange(&mut self, command: Entry) -> Result<(), LogError> {
        if let Some(before) = self.open.take() {
            // Read as a command of its own, a PIN would not be recognised, and so would not be
            // masked.
            if before.is_header_of(&command.bytes) {
                return Err(LogError::SplitCommand(command.line));
            }
            self.trace.push(before.finish()?);
        }
        self.open = Some(OpenExchange {
            command,
            response: None,
            is_interrupted: false,
        });
        Ok(())
    }

    fn read_unmarked(&mut self, line: &str, number: usize) {
        if self.may_continue
            && let Ok(more) = read_hex(line)
            && let Some(entry) = self.open.as_mut().and_then(OpenExchange::unfinished_entry)
        {
            entry.bytes.extend(more.0);
            entry.last_continuation = Some(number);
            return;
        }
        self.may_continue = false;
        if may_hold_command(line) {
            if !matches!(self.trace.gap, Some(Gap::UnreadLine(_))) {
                self.trace.gap = Some(Gap::UnreadLine(number));
            }
            if let Some(open) = self.open.as_mut().filter(|open| open.response.is_none()) {
                open.is_interrupted = true;
            }
        }
    }
}

impl Entry {
    /// Returns `None` if the line has none of these marks.
    fn after(marks: [&str; 4], line: &str, number: usize) -> Result<Option<Self>, LogError> {
        let Some((_, rest)) = marks.iter().find_map(|mark| line.split_once(mark)) else {
            return Ok(None);
        };
        let bytes =
            read_hex(rest.trim_start_matches(['>', '<'])).map_err(|_| LogError::NotHex(number))?;
        Ok(Some(Self {
            bytes: bytes.0,
            line: number,
            last_continuation: None,
        }))
    }

    fn check_as_response(&self) -> Result<(), LogError> {
        match self.last_continuation {
            Some(last) if !is_whole_response(&self.bytes) => Err(LogError::StrayHex(last)),
            None if !ends_with_status(&self.bytes) => Err(LogError::NotAResponse(self.line)),
            _ => Ok(()),
        }
    }
}

impl OpenExchange {
    /// A command's header alone looks like a whole command, so a command may always go on.
    fn unfinished_entry(&mut self) -> Option<&mut Entry> {
        match &mut self.response {
            None => Some(&mut self.command),
            Some(response) if is_whole_response(&response.bytes) => None,
            Some(response) => Some(response),
        }
    }

    /// Whether this is only the header for this data. Its answer is then a procedure byte, which a
    /// log may leave out.
    fn is_header_of(&self, data: &[u8]) -> bool {
        let awaits_data = match &self.response {
            Some(response) => response.bytes.len() == 1,
            None => Instruction::of(&self.command.bytes).carries_pin(),
        };
        match self.command.bytes[..] {
            [_, _, _, _, length] => awaits_data && length > 0 && data.len() <= usize::from(length),
            _ => false,
        }
    }

    fn finish(self) -> Result<RawExchange, LogError> {
        let Self {
            command,
            response,
            is_interrupted,
        } = self;
        if !is_command(&command.bytes) {
            return Err(LogError::NotACommand(command.line));
        }
        if let Some(line) = command.last_continuation
            && Apdu::parse(&command.bytes).is_none()
        {
            return Err(LogError::StrayHex(line));
        }
        let response = response.filter(|response| !response.bytes.is_empty());
        if let Some(response) = &response {
            response.check_as_response()?;
        }
        let response = response
            .filter(|_| !is_interrupted)
            .map(|response| Hex(response.bytes));
        Ok(RawExchange {
            command: Hex(command.bytes),
            response,
            ..RawExchange::default()
        })
    }
}

/// Every digit is data, since a command such as `00:20:00:80` looks like a time or an offset.
fn read_hex(text: &str) -> Result<Hex, HexError> {
    text.replace("0x", " ")
        .replace([':', ',', '-'], " ")
        .parse()
}

/// Tells a command, even a malformed one, from a block of a link protocol with a command inside.
/// EMV uses only the basic logical channel, which rules out the first byte of an ISO 14443-4 block.
/// The second byte of T=1's first block is 00.
fn is_command(bytes: &[u8]) -> bool {
    let [cla, ins, _, _, ..] = *bytes else {
        return false;
    };
    if cla & 0x03 != 0 && cla != READER_CLASS {
        return false;
    }
    let is_valid_instruction = ins != 0 && ins % 2 == 0 && !matches!(ins >> 4, 0x6 | 0x9);
    Instruction::of(bytes) != Instruction::Unknown
        || (is_valid_instruction && Apdu::parse(bytes).is_some())
}

fn ends_with_status(response: &[u8]) -> bool {
    response
        .last_chunk()
        .is_some_and(|bytes| StatusWord(*bytes).is_valid())
}

/// Whether a response has its status word, and all the bytes of its template if it has one.
fn is_whole_response(response: &[u8]) -> bool {
    if !ends_with_status(response) {
        return false;
    }
    let data = &response[..response.len() - 2];
    if !data.first().is_some_and(|first| TEMPLATES.contains(first)) {
        return true;
    }
    let cause = tlv::read(data).unread.map(|unread| unread.cause);
    !matches!(
        cause,
        Some(TlvError::Overrun { .. } | TlvError::NoLength { .. })
    )
}

/// Whether a line has four bytes of hex in a row, apart from dates and times.
fn may_hold_command(line: &str) -> bool {
    let words = line
        .split_whitespace()
        .filter(|word| !is_date_or_time(word));
    let text = words.collect::<Vec<_>>().join(" ").replace("0x", " ");
    let mut digits = 0;
    for word in text.split(|c: char| !c.is_alphanumeric()) {
        if word.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            digits += word.len();
        } else {
            // A command may follow its label without a space.
            let runs = word.split(|c: char| !c.is_ascii_hexdigit());
            digits = runs
                .map(str::len)
                .filter(|length| *length >= HEADER_DIGITS)
                .sum();
        }
        if digits >= HEADER_DIGITS {
            return true;
        }
    }
    false
}

fn is_date_or_time(word: &str) -> bool {
    let word = word.trim_matches(['[', ']', '(', ')', ',', 'z']);
    let is_date =
        word.contains('-') && (word.parse::<Date>().is_ok() || word.parse::<DateTime>().is_ok());
    is_date || (word.contains(':') && word.parse::<Time>().is_ok())
}
