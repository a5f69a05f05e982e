//! Decides where each command and each response ends, and pairs them.

use super::{
    LogError,
    entries::LogEntry,
    marks::Speaker,
    shape::{is_answer_to_reset, is_command, is_exact_response, is_one_object, last_status},
    unread::UnmarkedHex,
};
use crate::emv::apdu::{Apdu, Instruction, StatusWord};

pub struct LoggedExchange {
    /// It is empty if the log shows only that a command was sent.
    pub command: Vec<u8>,
    pub command_line: usize,
    pub response: Option<Vec<u8>>,
    pub response_line: Option<usize>,
}

/// Adds the lines that turn out to continue nothing to `unmarked`.
pub fn pair(
    entries: Vec<LogEntry>,
    unmarked: &mut Vec<UnmarkedHex>,
) -> Result<Vec<LoggedExchange>, LogError> {
    check_commands_are_whole(&entries)?;
    let mut exchanges: Vec<LoggedExchange> = Vec::new();
    let mut responses = ResponseReader::default();
    for (index, entry) in entries.iter().enumerate() {
        let next = entries.get(index + 1);
        let lines = lines_before_echo(entry, next);
        let unanswered = exchanges
            .last_mut()
            .filter(|last| last.response_line.is_none());
        let used = match (entry.speaker, unanswered) {
            (Speaker::Terminal, _) => {
                let used = lines_of_command(entry, lines)?;
                let command = entry.joined(used);
                if !command.is_empty() || next.is_some_and(|next| next.speaker == Speaker::Card) {
                    exchanges.push(LoggedExchange {
                        command,
                        command_line: entry.line,
                        response: None,
                        response_line: None,
                    });
                }
                used
            }
            (Speaker::Card, Some(exchange)) => {
                let used = lines_of_response(entry, lines)?;
                exchange.response = responses.read(entry, used)?;
                exchange.response_line = Some(entry.line);
                used
            }
            (Speaker::Card, None) if is_answer_to_reset(&entry.bytes) => lines,
            (Speaker::Card, None) if entry.joined(lines).is_empty() => lines,
            (Speaker::Card, None) => return Err(LogError::NoCommandBefore(entry.line)),
        };
        unmarked.extend(
            entry.below[used..lines]
                .iter()
                .map(UnmarkedHex::below_entry),
        );
    }
    Ok(exchanges)
}

/// On the wire of T=0, a header is answered by one byte, which a log may leave out, and then its data
/// follows. Read as a command of its own, a PIN would not be recognised, and so would not be masked.
fn check_commands_are_whole(entries: &[LogEntry]) -> Result<(), LogError> {
    for (index, header) in entries.iter().enumerate() {
        let (Speaker::Terminal, &[_, _, _, _, length @ 1..=0xFF], []) =
            (header.speaker, &header.bytes[..], &header.below[..])
        else {
            continue;
        };
        let data = match &entries[index + 1..] {
            [answer, data, ..] if answer.speaker == Speaker::Card && answer.bytes.len() == 1 => {
                data
            }
            [data, ..] if Instruction::of(&header.bytes).carries_pin() => data,
            _ => continue,
        };
        if data.speaker == Speaker::Terminal && data.bytes.len() <= usize::from(length) {
            return Err(LogError::SplitCommand(data.line));
        }
    }
    Ok(())
}

/// Counts the lines below an entry, without a last one that only announces the next command.
fn lines_before_echo(entry: &LogEntry, next: Option<&LogEntry>) -> usize {
    let next = next.filter(|next| next.speaker == Speaker::Terminal);
    let last = entry.below.last().zip(next);
    let has_echo = last.is_some_and(|(last, next)| last.bytes == next.bytes);
    entry.below.len() - usize::from(has_echo)
}

/// A header alone looks like a whole command, so the longest one that is well formed counts.
fn lines_of_command(entry: &LogEntry, lines: usize) -> Result<usize, LogError> {
    let well_formed = (0..=lines).rfind(|used| Apdu::parse(&entry.joined(*used)).is_some());
    let command = entry.joined(well_formed.unwrap_or(lines));
    if !command.is_empty() && !is_command(&command) {
        return Err(LogError::NotACommand(entry.line));
    }
    match (well_formed, &entry.below[..lines]) {
        (Some(used), _) => Ok(used),
        (None, []) => Ok(0),
        (None, [.., last]) => Err(LogError::StrayHex(last.line)),
    }
}

/// The response's own lengths decide. Without them, the lines must be wrapped at one width, and only
/// the last may end as a response does.
fn lines_of_response(entry: &LogEntry, lines: usize) -> Result<usize, LogError> {
    if entry.is_delimited || lines == 0 {
        return Ok(lines);
    }
    let is_exact = |used: &usize| {
        let bytes = entry.joined(*used);
        match entry.status {
            Some(status) if !bytes.ends_with(&status.0) => is_one_object(&bytes),
            Some(_) => is_one_object(&bytes) || is_exact_response(&bytes),
            None => is_exact_response(&bytes),
        }
    };
    if let Some(used) = (0..=lines).find(is_exact) {
        return Ok(used);
    }
    let mut widths = vec![entry.bytes.len()];
    widths.extend(entry.below[..lines].iter().map(|line| line.bytes.len()));
    widths.retain(|width| *width > 0);
    let (last, full) = widths.split_last().expect("no line below is empty");
    let is_wrapped = full.iter().all(|width| *width == full[0] && width >= last);
    let may_end_early = (0..lines).any(|used| entry.joined(used).ends_with(&StatusWord::SUCCESS.0));
    if !is_wrapped || may_end_early {
        return Err(LogError::StrayHex(entry.below[lines - 1].line));
    }
    Ok(lines)
}

#[derive(Default)]
struct ResponseReader {
    /// Whether the log has the status word at the end of the data, if a response has shown that.
    has_status_in_data: Option<bool>,
}

impl ResponseReader {
    /// Returns the data and the status word. A card that did not answer gives neither.
    fn read(&mut self, entry: &LogEntry, lines: usize) -> Result<Option<Vec<u8>>, LogError> {
        let mut bytes = entry.joined(lines);
        let two_words = LogError::TwoStatusWords(entry.line);
        let is_in_data = match entry.status {
            None if bytes.is_empty() => return Ok(None),
            None => true,
            Some(status) if bytes == status.0 => true,
            Some(_) if bytes.is_empty() || is_one_object(&bytes) => false,
            Some(status) if is_exact_response(&bytes) && !bytes.ends_with(&status.0) => {
                return Err(two_words);
            }
            Some(_) if is_exact_response(&bytes) => true,
            Some(status) if !bytes.ends_with(&status.0) => false,
            Some(_) => self.has_status_in_data.ok_or(two_words.clone())?,
        };
        if let Some(status) = entry.status.filter(|_| !is_in_data) {
            bytes.extend(status.0);
        }
        let has_data = bytes.len() > 2;
        if has_data && *self.has_status_in_data.get_or_insert(is_in_data) != is_in_data {
            return Err(match entry.status {
                Some(_) => two_words,
                None => LogError::NotAResponse(entry.line),
            });
        }
        // One in eight of the lines that are cut short ends in bytes that could be a status word.
        let is_certain = entry.status.is_some() || is_exact_response(&bytes);
        match last_status(&bytes) {
            Some(status) if is_certain || status.meaning().is_some() => Ok(Some(bytes)),
            _ => Err(LogError::NotAResponse(entry.line)),
        }
    }
}
