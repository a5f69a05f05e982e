//! The marks by which tools tell a command from a response, and which of them a log has.

use std::borrow::Cow;

use serde::Deserialize;

use super::line::{self, LineStart};

/// Each row has the mark of a command and that of a response. A colon after a mark is optional, and
/// an arrow may be longer.
const LAYOUTS: [LogLayout<'static>; 10] = [
    // This is also GlobalPlatformPro and Proxmark3.
    LogLayout(">>", "<<"),
    // This is also scriptor.
    LogLayout(">", "<"),
    LogLayout("=>", "<="),
    LogLayout("c-apdu", "r-apdu"),
    // This is also python-emv.
    LogLayout("tx", "rx"),
    LogLayout("send", "resp"),
    LogLayout("req", "res"),
    // This is Cardpeek.
    LogLayout("send", "recv"),
    // This is pcscd.
    LogLayout("apdu", "sw"),
    // These are opensc-tool and the CCID driver.
    LogLayout("sending", "received"),
];

const ARROW_CHARACTERS: [char; 4] = ['<', '>', '=', '-'];
/// Only so many places in a line are tried for one mark, so that a long line takes linear time.
const MAX_PLACES: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct LogLayout<'a>(&'a str, &'a str);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Speaker {
    Terminal,
    Card,
}

/// A vendor's own marks for a command and for a response.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(try_from = "WrittenMarks")]
pub struct LogMarks {
    command: String,
    response: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenMarks {
    command: String,
    response: String,
}

impl LogMarks {
    pub fn new(command: &str, response: &str) -> Result<Self, &'static str> {
        let command = command.trim().to_ascii_lowercase();
        let response = response.trim().to_ascii_lowercase();
        if command.is_empty() || response.is_empty() || command == response {
            return Err("the marks of a command and of a response must be two different texts");
        }
        Ok(Self { command, response })
    }
}

impl TryFrom<WrittenMarks> for LogMarks {
    type Error = &'static str;

    fn try_from(written: WrittenMarks) -> Result<Self, Self::Error> {
        Self::new(&written.command, &written.response)
    }
}

pub struct MarkedLine<'t> {
    pub speaker: Speaker,
    /// What a logger has put before the mark.
    pub prefix: &'t str,
    pub rest: &'t str,
}

impl LogLayout<'_> {
    /// Finds the first mark that no prose follows.
    pub fn find<'t>(self, line: &'t str) -> Option<MarkedLine<'t>> {
        let mut found = Vec::new();
        for (speaker, mark) in [(Speaker::Terminal, self.0), (Speaker::Card, self.1)] {
            for (prefix, rest) in around(mark, line) {
                if line::start_of(rest) != LineStart::Prose {
                    found.push(MarkedLine {
                        speaker,
                        prefix,
                        rest,
                    });
                }
            }
        }
        // If one mark begins with the other, the longer one leaves the shorter rest.
        let position = |marked: &MarkedLine<'_>| (marked.prefix.len(), marked.rest.len());
        found.into_iter().min_by_key(position)
    }

    /// Returns the number of the first line on which this speaker has at least so many bytes.
    fn first_line(self, lines: &[Cow<'_, str>], speaker: Speaker, bytes: usize) -> Option<usize> {
        let is_wanted = |marked: MarkedLine<'_>| {
            marked.speaker == speaker && line::leading_bytes(marked.rest) >= bytes
        };
        let index = lines
            .iter()
            .position(|line| self.find(line).is_some_and(is_wanted))?;
        Some(index + 1)
    }
}

/// Returns the layouts that a log has, each with the line of its first command, in that order.
pub fn layouts_in<'m>(
    lines: &[Cow<'_, str>],
    own: Option<&'m LogMarks>,
) -> Vec<(LogLayout<'m>, usize)> {
    let with_first_command =
        |layout: LogLayout<'m>| Some((layout, layout.first_line(lines, Speaker::Terminal, 4)?));
    let own = own.map(|marks| LogLayout(&marks.command, &marks.response));
    if let Some(own) = own.and_then(with_first_command) {
        return vec![own];
    }
    let mut found = Vec::from_iter(LAYOUTS.into_iter().filter_map(with_first_command));
    found.sort_by_key(|(_, line)| *line);
    // A word such as `send` is a mark only if it has its partner, or if nothing else is one.
    let mut answered = found.clone();
    answered.retain(|(layout, _)| layout.first_line(lines, Speaker::Card, 0).is_some());
    if answered.is_empty() { found } else { answered }
}

/// Returns the text before and after each place where the mark is not part of a longer word, or of
/// another arrow.
pub fn around<'t>(mark: &str, line: &'t str) -> Vec<(&'t str, &'t str)> {
    let is_in_word = |c: char| c.is_alphanumeric() || c == '-' || c == '_';
    let mut places = Vec::new();
    for (start, _) in line.match_indices(mark).take(MAX_PLACES) {
        let prefix = &line[..start];
        let mut rest = &line[start + mark.len()..];
        let is_joined = match mark {
            ">" | "<" => {
                prefix.ends_with(is_in_word)
                    || prefix.ends_with(ARROW_CHARACTERS)
                    || rest.starts_with(ARROW_CHARACTERS)
            }
            _ => {
                (mark.starts_with(char::is_alphanumeric) && prefix.ends_with(is_in_word))
                    || (mark.ends_with(char::is_alphanumeric) && rest.starts_with(is_in_word))
            }
        };
        if mark.ends_with(ARROW_CHARACTERS) {
            rest = rest.trim_start_matches(ARROW_CHARACTERS);
        }
        if !is_joined {
            places.push((prefix, rest));
        }
    }
    places
}

/// Rewrites the rows of Proxmark3's `trace list` as marked lines, and as the lines that continue
/// them.
pub fn without_table<'t>(lines: impl Iterator<Item = &'t str>) -> Vec<Cow<'t, str>> {
    let mut plain = Vec::new();
    let mut data_column = None;
    for line in lines {
        let cells = Vec::from_iter(line.split('|').map(str::trim));
        let mut mark = "";
        let mut sources = cells.iter().enumerate().skip(1);
        if let Some((column, source)) = sources.rfind(|(_, cell)| matches!(**cell, "rdr" | "tag")) {
            mark = if *source == "rdr" { ">>" } else { "<<" };
            data_column = Some(column + 1);
        }
        let row = data_column.and_then(|column| cells.get(column - 1..=column));
        plain.push(match row {
            // The block's CRC decides about the bytes that are flagged for their parity.
            Some([source, data]) if source.is_empty() || !mark.is_empty() => {
                Cow::Owned(format!("{mark} {}", data.replace(['!', '[', ']'], " ")))
            }
            _ => Cow::Borrowed(line),
        });
    }
    plain
}
