//! Finds what a log or a hex dump prints beside the data: times, offsets, and the column that
//! repeats the bytes as text.

use std::ops::Range;

use super::mistake::{HexMistake, Misread};
use crate::emv::Tag;

/// The most bytes on a line of a dump that has a column of text.
const MAX_DUMP_WIDTH: usize = 64;

/// Text with no white space in it.
#[derive(Clone, Copy)]
struct Word<'a> {
    text: &'a str,
    start: usize,
}

type Line<'a> = Vec<Word<'a>>;

/// Returns the text with spaces in place of its margins, and the first mistake in them.
pub fn blank_out(text: &str) -> (String, Option<Misread>) {
    let mut lines = lines_of(text);
    let in_times = remove_times(&mut lines);
    let in_offsets = Dump::of(&lines).and_then(|dump| dump.remove_margins(&mut lines));

    let mut data: Vec<u8> = text
        .bytes()
        .map(|byte| if byte == b'\n' { byte } else { b' ' })
        .collect();
    for word in lines.iter().flatten() {
        data[word.place()].copy_from_slice(word.text.as_bytes());
    }
    let first = [in_times, in_offsets]
        .into_iter()
        .flatten()
        .min_by_key(|misread| misread.place.start);
    let data = String::from_utf8(data).expect("only whole words are kept");
    (data, first)
}

/// Returns the lines that are not blank.
fn lines_of(text: &str) -> Vec<Line<'_>> {
    let mut lines = Vec::new();
    let mut start = 0;
    for line in text.split_inclusive('\n') {
        let mut words = Vec::new();
        for piece in line.split_inclusive(char::is_whitespace) {
            if !piece.trim_end().is_empty() {
                words.push(Word {
                    text: piece.trim_end(),
                    start,
                });
            }
            start += piece.len();
        }
        if !words.is_empty() {
            lines.push(words);
        }
    }
    lines
}

/// Removes the date and the time with which each line starts. `12:34:56` can also be three bytes.
fn remove_times(lines: &mut [Line<'_>]) -> Option<Misread> {
    let has_bytes_with_colons = lines
        .iter()
        .flatten()
        .any(|word| word.has_inner_colon() && !word.is_time());
    let starts_with_time = lines.first().is_some_and(|line| length_of_time(line) > 0);
    for line in lines {
        let length = length_of_time(line);
        let may_be_bytes = length == 1 && line[0].is_pairs_with_colons();
        if may_be_bytes && has_bytes_with_colons && !starts_with_time {
            continue;
        }
        if may_be_bytes && (has_bytes_with_colons || !starts_with_time) {
            return Some(line[0].misread(HexMistake::TimeOrBytes));
        }
        line.drain(..length);
        if starts_with_time && let Some(word) = line.iter().find(|word| word.is_time()) {
            return Some(word.misread(HexMistake::TimeOrBytes));
        }
    }
    None
}

/// Returns how many of a line's first words are its date and time. They count only if something
/// follows them.
fn length_of_time(line: &[Word<'_>]) -> usize {
    match line {
        [date, time, _, ..] if is_date(date.text) && time.is_time() => 2,
        [time, _, ..] if time.is_time() => 1,
        _ => 0,
    }
}

/// How a hex dump writes its offsets.
struct Dump {
    width: usize,
    has_colon: bool,
}

impl Dump {
    /// Looks at the first two lines, since a selection often starts after the first offset.
    fn of(lines: &[Line<'_>]) -> Option<Self> {
        for (index, line) in lines.iter().enumerate().take(2) {
            let Some((digits, has_colon)) = line.first().and_then(Word::as_offset) else {
                continue;
            };
            let dump = Self {
                width: digits.len(),
                has_colon,
            };
            let is_confirmed = lines
                .get(index + 1)
                .is_some_and(|next| dump.leads_to(line, next));
            let is_offset = if has_colon {
                is_offset_with_colon(digits, line, is_confirmed)
            } else {
                let follows_bytes = index == 1 && is_step("0", digits, count_bytes(&lines[0]));
                is_bare_offset(digits, line, is_confirmed, follows_bytes)
            };
            if is_offset {
                return Some(dump);
            }
        }
        // Lines that were joined into one have their offsets within it.
        let digits = lines
            .iter()
            .flatten()
            .find_map(|word| match word.as_offset() {
                Some((digits, true)) if digits.len() > 2 && digits.starts_with('0') => Some(digits),
                _ => None,
            })?;
        Some(Self {
            width: digits.len(),
            has_colon: true,
        })
    }

    /// Whether the offset of the next line follows from this line. A line of fewer than four bytes
    /// could fit by chance.
    fn leads_to(&self, line: &[Word<'_>], next: &[Word<'_>]) -> bool {
        let Some(from) = line.first().and_then(|word| self.offset_in(word)) else {
            return false;
        };
        let Some(to) = next.first().and_then(|word| self.offset_in(word)) else {
            return false;
        };
        let count = count_bytes(without_text_column(&line[1..]));
        count >= 4 && is_step(from, to, count)
    }

    fn offset_in<'a>(&self, word: &Word<'a>) -> Option<&'a str> {
        let (digits, has_colon) = word.as_offset()?;
        (digits.len() == self.width && has_colon == self.has_colon).then_some(digits)
    }

    /// Removes the offsets and the column of text, up to an offset that does not fit.
    fn remove_margins(&self, lines: &mut [Line<'_>]) -> Option<Misread> {
        let mut last_offset = None;
        let mut bytes_since = 0;
        for line in lines {
            let words = std::mem::take(line);
            for row in words.chunk_by(|_, next| !self.has_colon || self.offset_in(next).is_none()) {
                let mut data = row;
                if let Some(offset) = self.offset_in(&row[0]) {
                    if last_offset.is_some_and(|last| !is_step(last, offset, bytes_since)) {
                        return Some(row[0].misread(HexMistake::WrongOffset));
                    }
                    last_offset = Some(offset);
                    bytes_since = 0;
                    data = &row[1..];
                }
                let data = without_text_column(data);
                bytes_since += count_bytes(data);
                line.extend(data);
            }
        }
        None
    }
}

/// Whether the digits with which a line starts, before a colon, are an offset. `is_confirmed` says
/// that the next line's offset follows from them.
fn is_offset_with_colon(digits: &str, line: &[Word<'_>], is_confirmed: bool) -> bool {
    // `9F02:` is a tag, and `6F: 09: 84:` are bytes.
    let is_among_bytes = digits.len() == 2 && line[1..].iter().any(|word| word.text.ends_with(':'));
    let is_address = digits.parse::<Tag>().is_err() && (digits.len() >= 8 || is_confirmed);
    !is_among_bytes && (digits.starts_with('0') || is_address)
}

/// The same for digits without a colon. `follows_bytes` says that they count the bytes of the line
/// above.
fn is_bare_offset(
    digits: &str,
    line: &[Word<'_>],
    is_confirmed: bool,
    follows_bytes: bool,
) -> bool {
    if digits.len() < 4 {
        return false;
    }
    let is_set_apart = line.get(1).is_some_and(|next| {
        next.text == "-" || (next.text.len() == 2 && next.start > line[0].place().end + 1)
    });
    if is_set_apart && (follows_bytes || digits.starts_with("000")) {
        return true;
    }
    // An offset of another width is that of a dump in 16-bit words, whose bytes may be swapped.
    let has_single_bytes = line.get(1).is_some_and(|next| next.text.len() <= 2);
    is_confirmed && (has_single_bytes || matches!(digits.len(), 4 | 8))
}

/// Whether two offsets are this many bytes apart, in hex or decimal. Offsets of seven digits are
/// those of `od`, which may be octal. Allowing that for others would hide a lost line of eight
/// bytes.
fn is_step(from: &str, to: &str, bytes: usize) -> bool {
    let radixes: &[u32] = if to.len() == 7 {
        &[16, 10, 8]
    } else {
        &[16, 10]
    };
    radixes.iter().any(|&radix| {
        let number = |digits| usize::from_str_radix(digits, radix).ok();
        number(from)
            .zip(number(to))
            .is_some_and(|(from, to)| to.checked_sub(from) == Some(bytes))
    })
}

fn count_bytes(words: &[Word<'_>]) -> usize {
    let digits: usize = words.iter().map(|word| word.hex_digits().len()).sum();
    digits / 2
}

/// Drops a row's last words if they are exactly its bytes as text, with a dot for each that cannot
/// be printed.
fn without_text_column<'w, 'a>(row: &'w [Word<'a>]) -> &'w [Word<'a>] {
    // These are the most words that a row has: an offset's dash, and then each byte in hex and as
    // text.
    if row.len() > 1 + 2 * MAX_DUMP_WIDTH {
        return row;
    }
    let mut as_text = String::new();
    for (index, pair) in row.windows(2).enumerate() {
        for byte in hex::decode(pair[0].hex_digits()).unwrap_or_default() {
            match byte {
                b' ' => {}
                _ if byte.is_ascii_graphic() => as_text.push(char::from(byte)),
                _ => as_text.push('.'),
            }
        }
        let rest: String = row[index + 1..]
            .iter()
            .map(|word| word.text.replace('·', "."))
            .collect();
        let is_set_apart = pair[1].start > pair[0].place().end + 1;
        let may_be_data = !is_set_apart && rest.bytes().all(|byte| byte.is_ascii_hexdigit());
        if !may_be_data && (rest == as_text || rest == format!("|{as_text}|")) {
            return &row[..=index];
        }
    }
    row
}

impl<'a> Word<'a> {
    fn place(&self) -> Range<usize> {
        self.start..self.start + self.text.len()
    }

    fn misread(&self, mistake: HexMistake) -> Misread {
        Misread {
            mistake,
            place: self.place(),
        }
    }

    fn hex_digits(&self) -> String {
        self.text
            .replace("0x", "")
            .replace("0X", "")
            .chars()
            .filter(char::is_ascii_hexdigit)
            .collect()
    }

    /// Returns the digits of a word that has the form of an offset, and whether a colon follows
    /// them.
    fn as_offset(&self) -> Option<(&'a str, bool)> {
        let without_colon = self.text.strip_suffix(':');
        let digits = without_colon.unwrap_or(self.text);
        let digits = digits.strip_prefix("0x").unwrap_or(digits);
        let is_number =
            (2..=16).contains(&digits.len()) && digits.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_number.then_some((digits, without_colon.is_some()))
    }

    fn has_inner_colon(&self) -> bool {
        self.text.trim_end_matches(':').contains(':')
    }

    fn is_pairs_with_colons(&self) -> bool {
        self.text
            .trim_end_matches(':')
            .split(':')
            .all(|pair| pair.len() == 2 && is_decimal(pair))
    }

    /// Whether it is a time such as `12:34`, `[9:04:56.789]` or `2027-03-31T12:34:56Z`.
    fn is_time(&self) -> bool {
        let text = self
            .text
            .trim_start_matches('[')
            .trim_end_matches([':', ']', 'Z']);
        let text = match text.split_once('T') {
            Some((date, time)) if is_date(date) => time.split(['+', '-']).next().unwrap_or(time),
            _ => text,
        };
        let (clock, fraction) = text.split_once(['.', ',']).unwrap_or((text, "0"));
        let is_below = |digits: &str, limit: u8| {
            is_decimal(digits) && digits.parse().is_ok_and(|n: u8| n < limit)
        };
        let is_sixtieth = |digits: &&str| digits.len() == 2 && is_below(digits, 60);
        let parts: Vec<_> = clock.split(':').collect();
        matches!(parts.len(), 2 | 3)
            && parts[0].len() <= 2
            && is_below(parts[0], 24)
            && parts[1..].iter().all(is_sixtieth)
            && is_decimal(fraction)
    }
}

/// Whether a word is a day such as `2027-03-31`, `31/03/27`, `03-31` or `20270331`.
fn is_date(word: &str) -> bool {
    let text = word.trim_start_matches('[');
    let parts: Vec<_> = text.split(['-', '/', '.']).collect();
    let has_form = matches!(parts.len(), 2 | 3) || (text.len() == 8 && text.starts_with("20"));
    has_form && parts.iter().all(|part| is_decimal(part))
}

fn is_decimal(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}
