//! Looks at the hex on the lines that have no mark. It may be a command or a response that the log's
//! exchanges lack.

use jiff::civil::{Date, DateTime, Time};

use super::{
    LogError,
    entries::LineBelow,
    exchanges::LoggedExchange,
    shape::{has_known_header, is_answer_to_reset, is_command, is_one_object},
};
use crate::emv::apdu::StatusWord;

/// The shortest command is a header.
const HEADER_BYTES: usize = 4;

pub struct UnmarkedHex {
    line: usize,
    bytes: Vec<u8>,
    /// Whether it stands alone on its line, directly below a command or a response.
    seems_to_continue: bool,
}

impl UnmarkedHex {
    pub fn below_entry(below: &LineBelow) -> Self {
        Self {
            line: below.line,
            bytes: below.bytes.clone(),
            seems_to_continue: !below.has_comment || below.bytes.len() >= HEADER_BYTES,
        }
    }

    /// Returns each row of bytes in a line that may be a command or a response.
    pub fn all_in(text: &str, line: usize) -> impl Iterator<Item = Self> {
        let rows = rows_of_bytes(text).into_iter();
        rows.filter(|row| may_be_exchanged(row))
            .map(move |bytes| Self {
                line,
                bytes,
                seems_to_continue: false,
            })
    }

    /// Whether the bytes only repeat those of the exchanges around them, as a decoded tree, an echo
    /// or a driver's own line does.
    fn is_repetition(
        &self,
        before: Option<&LoggedExchange>,
        after: Option<&LoggedExchange>,
    ) -> bool {
        if after.is_some_and(|next| contains(&self.bytes, &next.command)) {
            return true;
        }
        let Some(exchange) = before else {
            return false;
        };
        let response = exchange.response.as_deref().unwrap_or_default();
        if exchange.response_line.is_some_and(|line| line < self.line) {
            return contains(response, &self.bytes);
        }
        contains(&self.bytes, &exchange.command)
            || contains(&exchange.command, &self.bytes)
            || (self.bytes.ends_with(response) && self.bytes.len() > 2 && !response.is_empty())
    }
}

pub fn may_hold_exchange(line: &str) -> bool {
    UnmarkedHex::all_in(line, 0).next().is_some()
}

/// Returns the first line that may hold what the exchanges lack. A command loses its response if such
/// a line is between the two, since the response may then be that of another command.
pub fn first_unread(
    mut unmarked: Vec<UnmarkedHex>,
    exchanges: &mut [LoggedExchange],
) -> Result<Option<usize>, LogError> {
    unmarked.sort_by_key(|hex| hex.line);
    let mut first = None;
    for hex in unmarked {
        let next = exchanges.partition_point(|exchange| exchange.command_line < hex.line);
        let (earlier, later) = exchanges.split_at_mut(next);
        if hex.is_repetition(earlier.last(), later.first()) {
            continue;
        }
        if !may_be_exchanged(&hex.bytes) {
            if hex.seems_to_continue {
                return Err(LogError::StrayHex(hex.line));
            }
            continue;
        }
        // The data of a response that has only a status word may be on this line.
        if hex.seems_to_continue && !is_command(&hex.bytes) {
            return Err(LogError::StrayHex(hex.line));
        }
        first.get_or_insert(hex.line);
        if let Some(exchange) = earlier.last_mut()
            && exchange.response_line.is_some_and(|line| line > hex.line)
        {
            exchange.response = None;
        }
    }
    Ok(first)
}

fn may_be_exchanged(bytes: &[u8]) -> bool {
    if bytes.len() < HEADER_BYTES || is_answer_to_reset(bytes) {
        return false;
    }
    // Four bytes alone are more often a handle or a device's ID than an unknown command.
    has_known_header(bytes)
        || (bytes.len() > HEADER_BYTES && (is_command(bytes) || is_one_object(bytes)))
        || bytes.ends_with(&StatusWord::SUCCESS.0)
}

/// Dates and times are left out.
fn rows_of_bytes(text: &str) -> Vec<Vec<u8>> {
    let words = text
        .split_whitespace()
        .filter(|word| !is_date_or_time(word));
    let text = Vec::from_iter(words).join(" ").replace("0x", " ");
    let mut rows = Vec::new();
    let mut row = Vec::new();
    for word in text.split(|c: char| !c.is_alphanumeric()) {
        if let Ok(bytes) = hex::decode(word) {
            row.extend(bytes);
            continue;
        }
        rows.push(std::mem::take(&mut row));
        // A command may follow its label without a space, or lack its last digit.
        for digits in word.split(|c: char| !c.is_ascii_hexdigit()) {
            let odd = digits.len() % 2;
            rows.extend(hex::decode(&digits[odd..]));
            if odd == 1 {
                rows.extend(hex::decode(&digits[..digits.len() - 1]));
            }
        }
    }
    rows.push(row);
    rows
}

pub fn starts_with_time(text: &str) -> bool {
    text.split_whitespace().next().is_some_and(is_date_or_time)
}

fn is_date_or_time(word: &str) -> bool {
    let word = word.trim_matches(['[', ']', '(', ')', ',', 'z']);
    let is_date =
        word.contains('-') && (word.parse::<Date>().is_ok() || word.parse::<DateTime>().is_ok());
    is_date || (word.contains(':') && word.parse::<Time>().is_ok())
}

fn contains(whole: &[u8], part: &[u8]) -> bool {
    !part.is_empty() && whole.windows(part.len()).any(|window| window == part)
}
