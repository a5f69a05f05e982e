//! Collects the marked lines of a log, each with the lines that may belong to it.

use std::borrow::Cow;

use super::{
    LogError,
    line::{self, LineHex},
    marks::{LogLayout, MarkedLine, Speaker},
    unread::{self, UnmarkedHex},
};
use crate::emv::apdu::StatusWord;

/// A command or a response of EMV has at most 261 bytes.
pub const MAX_ENTRY_BYTES: usize = 4096;

/// A command, a response, or a block of a link protocol.
pub struct LogEntry {
    pub speaker: Speaker,
    pub line: usize,
    /// What the marked line has.
    pub bytes: Vec<u8>,
    /// The lines of hex that follow directly. They may continue it, or be stray.
    pub below: Vec<LineBelow>,
    /// A status word that the log gives apart from the response's data.
    pub status: Option<StatusWord>,
    /// Whether the layout says that all the lines below belong to it.
    pub is_delimited: bool,
}

pub struct LineBelow {
    pub line: usize,
    pub bytes: Vec<u8>,
    pub has_comment: bool,
}

impl LogEntry {
    pub fn new(speaker: Speaker, line: usize, bytes: Vec<u8>) -> Self {
        Self {
            speaker,
            line,
            bytes,
            below: Vec::new(),
            status: None,
            is_delimited: false,
        }
    }

    /// Returns the bytes of the marked line, and of so many lines below it.
    pub fn joined(&self, lines: usize) -> Vec<u8> {
        let below = self.below[..lines].iter().flat_map(|line| &line.bytes);
        self.bytes.iter().chain(below).copied().collect()
    }

    /// Returns the status word of a response that has nothing else yet.
    fn lone_status(&self) -> Option<StatusWord> {
        match (&self.bytes[..], self.status) {
            _ if self.speaker == Speaker::Terminal => None,
            (&[first, second], None) if self.below.is_empty() => Some(StatusWord([first, second])),
            ([], status) => status,
            _ => None,
        }
    }
}

/// Also returns the hex on the lines that belong to no entry.
pub fn collect(
    lines: &[Cow<'_, str>],
    layout: LogLayout<'_>,
    all_layouts: &[LogLayout<'_>],
) -> Result<(Vec<LogEntry>, Vec<UnmarkedHex>), LogError> {
    let first_marked = lines.iter().find_map(|line| layout.find(line));
    let mut collector = EntryCollector {
        prefix: first_marked.map_or("", |marked| marked.prefix),
        ..EntryCollector::default()
    };
    for (line, number) in lines.iter().zip(1..) {
        if line.trim().is_empty() {
            continue;
        }
        let unprefixed = line::without_prefix(line, collector.prefix);
        // A dump's text may have a mark in it.
        if collector.add_dump(unprefixed, number) {
            collector.check_length()?;
        } else if let Some(marked) = layout.find(line) {
            collector.add_marked(marked, number)?;
        } else if !all_layouts.iter().any(|other| other.find(line).is_some()) {
            collector.add_unmarked(line, unprefixed, number)?;
        }
    }
    Ok((collector.entries, collector.unmarked))
}

#[derive(Default)]
struct EntryCollector<'t> {
    entries: Vec<LogEntry>,
    unmarked: Vec<UnmarkedHex>,
    /// That of the latest marked line.
    prefix: &'t str,
    /// Whether the line above was marked, or was hex below such a line.
    may_continue: bool,
}

impl<'t> EntryCollector<'t> {
    fn add_marked(&mut self, marked: MarkedLine<'t>, number: usize) -> Result<(), LogError> {
        let LineHex { bytes, comment } =
            line::after_mark(marked.rest).ok_or(LogError::NotHex(number))?;
        self.prefix = marked.prefix;
        self.may_continue = !comment.starts_with(':');
        let status = line::status_in(comment).filter(|_| marked.speaker == Speaker::Card);
        match self.entries.last_mut() {
            Some(last) if last.speaker == Speaker::Card && marked.speaker == Speaker::Card => {
                if bytes.is_empty() && status.is_none() {
                    // Some tools mark their explanation of a response as they mark the response.
                    self.may_continue = false;
                    return Ok(());
                }
                if last.bytes.is_empty() && last.below.is_empty() && status.is_none() {
                    last.bytes = bytes;
                    return self.check_length();
                }
            }
            _ => {}
        }
        self.entries.push(LogEntry {
            status,
            ..LogEntry::new(marked.speaker, number, bytes)
        });
        self.check_length()
    }

    /// Returns whether the line is a dump of the data, below the response's status word.
    fn add_dump(&mut self, text: &str, number: usize) -> bool {
        let Some(entry) = self.entries.last_mut().filter(|_| self.may_continue) else {
            return false;
        };
        let Some(status) = entry.lone_status().filter(|status| status.is_valid()) else {
            return false;
        };
        let Some(bytes) = line::dump(text) else {
            return false;
        };
        entry.bytes.clear();
        entry.status = Some(status);
        entry.is_delimited = true;
        entry.below.push(LineBelow {
            line: number,
            bytes,
            has_comment: false,
        });
        true
    }

    fn add_unmarked(
        &mut self,
        line: &str,
        unprefixed: &str,
        number: usize,
    ) -> Result<(), LogError> {
        let status = line::status_in(line.split('#').next().unwrap_or_default());
        let hex = match status {
            // The status word may follow the last line of the data.
            Some(status) => line::after_mark(unprefixed).filter(|hex| hex.bytes != status.0),
            None => line::hex_before_comment(unprefixed),
        };
        let hex = hex.filter(|hex| !hex.bytes.is_empty() && !unread::starts_with_time(unprefixed));
        if let Some(LineHex { bytes, comment }) = hex
            && let Some(entry) = self.entries.last_mut().filter(|_| self.may_continue)
        {
            entry.below.push(LineBelow {
                line: number,
                bytes,
                has_comment: !comment.is_empty(),
            });
            // This is how scriptor ends a response.
            if comment.starts_with(':') {
                entry.is_delimited = true;
                self.may_continue = false;
            }
            self.check_length()?;
        } else {
            self.may_continue = false;
            self.unmarked
                .extend(UnmarkedHex::all_in(unprefixed, number));
        }
        match status {
            Some(status) => self.add_status(status, number),
            None => Ok(()),
        }
    }

    fn add_status(&mut self, status: StatusWord, number: usize) -> Result<(), LogError> {
        match self.entries.last_mut() {
            Some(response) if response.speaker == Speaker::Card => {
                let first = *response.status.get_or_insert(status);
                if first != status {
                    return Err(LogError::TwoStatusWords(response.line));
                }
            }
            Some(_) => {
                self.entries.push(LogEntry {
                    status: Some(status),
                    ..LogEntry::new(Speaker::Card, number, Vec::new())
                });
                self.may_continue = true;
            }
            None => {}
        }
        Ok(())
    }

    fn check_length(&self) -> Result<(), LogError> {
        let Some(entry) = self.entries.last() else {
            return Ok(());
        };
        let below: usize = entry.below.iter().map(|line| line.bytes.len()).sum();
        if entry.bytes.len() + below > MAX_ENTRY_BYTES {
            return Err(LogError::TooLong(entry.line));
        }
        Ok(())
    }
}
