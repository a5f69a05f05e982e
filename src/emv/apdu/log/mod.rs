//! Reads the exchanges from the logs that terminals and other tools write.
//!
//! `marks` finds the layout, `entries` collects the marked lines, `link` takes off the bytes of
//! T=1 or ISO 14443-4, and `exchanges` pairs what is left. `unread` then looks for commands on the
//! other lines. Nothing is guessed: a log that can be read in two ways is refused.

mod entries;
mod error;
mod exchanges;
mod line;
mod link;
mod marks;
mod shape;
mod unread;

use std::borrow::Cow;

pub use error::LogError;
pub use marks::LogMarks;

use super::{Gap, RawExchange, RawTrace};
use crate::emv::Hex;
use marks::LogLayout;

/// `own_marks` win over the known layouts, in a log that has them.
pub fn read_log(text: &str, own_marks: Option<&LogMarks>) -> Result<RawTrace, LogError> {
    let text = console::strip_ansi_codes(text)
        .to_ascii_lowercase()
        .replace("\r\n", "\n");
    let lines = marks::without_table(text.split(['\n', '\r']));
    let layouts = marks::layouts_in(&lines, own_marks);
    let Some((&(first, first_line), others)) = layouts.split_first() else {
        let has_command = |line: &Cow<'_, str>| unread::may_hold_exchange(line);
        let index = lines.iter().position(has_command);
        return Err(LogError::NoCommand(index.map(|index| index + 1)));
    };
    let all = Vec::from_iter(layouts.iter().map(|(layout, _)| *layout));
    let trace = read_in_layout(&lines, first, &all)?;
    for &(other, other_line) in others {
        if read_in_layout(&lines, other, &all).as_ref() != Ok(&trace) {
            return Err(LogError::TwoLayouts(first_line, other_line));
        }
    }
    Ok(trace)
}

/// The lines of the log's other layouts are passed over, since they must give the same exchanges.
fn read_in_layout(
    lines: &[Cow<'_, str>],
    layout: LogLayout<'_>,
    all: &[LogLayout<'_>],
) -> Result<RawTrace, LogError> {
    let (entries, mut unmarked) = entries::collect(lines, layout, all)?;
    let entries = link::without_link_bytes(entries)?;
    let mut exchanges = exchanges::pair(entries, &mut unmarked)?;
    let unread_line = unread::first_unread(unmarked, &mut exchanges)?;
    let mut trace = RawTrace::from_iter(exchanges.into_iter().map(|exchange| RawExchange {
        command: Hex(exchange.command),
        response: exchange.response.map(Hex),
        ..RawExchange::default()
    }));
    trace.gap = unread_line.map(Gap::UnreadLine).or(trace.gap);
    Ok(trace)
}

#[cfg(test)]
mod tests;
