//! Hides card data in free text, which has no tags to mask by.

use super::{
    digits::{hidden, mask_pan},
    masker::Masker,
    masking::Masking,
    pin::hide_labelled_pins,
};
use crate::emv::{Hex, tlv};

/// The shortest PAN that is looked for. Amounts have twelve digits.
const SHORTEST_PAN: usize = 13;
const PIN_BLOCK_DIGITS: usize = 16;
const LONGEST_NAME: usize = 26;

/// Masks anything that could be a PAN, a PIN, a PIN block or a track in text from a device.
pub fn mask_device_text(text: &str) -> String {
    mask_each_run(text, |run| match run.len() {
        SHORTEST_PAN..=19 if is_decimal(run) => mask_number(run),
        PIN_BLOCK_DIGITS.. => hidden(run),
        _ => run.to_owned(),
    })
}

/// Masks the card data in text that a script has put together from its parameters. Other hex, such
/// as an AID or a cryptogram, stays readable.
pub fn mask_script_text(text: &str) -> String {
    mask_each_run(text, |run| match mask_as_tlv(run) {
        Some(masked) => masked,
        None => mask_long_number(run),
    })
}

/// Masks a run of hex digits by its tags. Returns `None` unless it is TLV with only known tags.
fn mask_as_tlv(run: &str) -> Option<String> {
    if is_decimal(run) {
        return None;
    }
    let bytes: Hex = run.parse().unwrap_or_default();
    let list = tlv::parse(&bytes).ok()?;
    if list.is_empty() || list.walk().any(|element| !element.tag.is_known()) {
        return None;
    }
    let masker = Masker::new(Masking::Full, None, [&list]);
    let masked = masker.mask_tlv(&bytes, &list).to_string();
    if masked.contains('*') {
        Some(masked)
    } else {
        // The masker writes upper case, and the script may not have.
        Some(run.to_owned())
    }
}

/// Masks a number as a PAN, unless it may be a clear PIN block. Such a block starts with its
/// format, 0 to 3, and is hidden completely because its PIN lies in the digits that a masked PAN
/// shows.
fn mask_number(number: &str) -> String {
    let may_be_pin_block =
        number.len() == PIN_BLOCK_DIGITS && number.starts_with(['0', '1', '2', '3']);
    if may_be_pin_block {
        hidden(number)
    } else {
        mask_pan(number)
    }
}

/// Masks a run of hex digits from its first long decimal number on, since that may be a PAN
/// followed by the rest of a track.
fn mask_long_number(run: &str) -> String {
    let mut start = 0;
    for digits in run.split(|c: char| !c.is_ascii_digit()) {
        match digits.len() {
            SHORTEST_PAN..=19 if digits.len() == run.len() => return mask_number(run),
            // An AID such as A0000000041010 is not a PAN.
            SHORTEST_PAN.. if !digits.starts_with("000") => {
                return format!("{}{}", &run[..start], hidden(&run[start..]));
            }
            length => start += length + 1,
        }
    }
    run.to_owned()
}

/// Applies `mask` to each run of hex digits in the text.
fn mask_each_run(text: &str, mask: impl Fn(&str) -> String) -> String {
    let text = hide_rest_of_tracks(&join_groups(text));
    let chunks = text
        .as_bytes()
        .chunk_by(|a, b| a.is_ascii_hexdigit() == b.is_ascii_hexdigit());
    let mut masked = String::new();
    for chunk in chunks {
        let word = String::from_utf8_lossy(chunk);
        if chunk[0].is_ascii_hexdigit() {
            masked += &mask(&word);
        } else {
            masked.push_str(&word);
        }
    }
    hide_labelled_pins(&masked)
}

/// Closes the gaps in digits that are written in groups, as in `4111 1111 1111 1111` or
/// `5A:08:54:13`, if together they are long enough to be a PAN or a PIN block.
fn join_groups(text: &str) -> String {
    let chunks = text
        .as_bytes()
        .chunk_by(|a, b| a.is_ascii_alphanumeric() == b.is_ascii_alphanumeric());
    let words: Vec<_> = chunks
        .map(|chunk| str::from_utf8(chunk).unwrap_or_default())
        .collect();
    let mut joined = String::new();
    let mut rest = &words[..];
    while !rest.is_empty() {
        let (series, after) = rest.split_at(length_of_series(rest, Separators::Any));
        if has_long_number(series) && !is_start_of_uuid(rest) {
            joined += &digits_of(series);
        } else {
            joined += &series.concat();
        }
        rest = after;
    }
    joined
}

/// Whether the series holds enough digits for a PAN or a PIN block. Short groups count together
/// only while they have the same separator, so that a date followed by a time is not taken for one
/// number.
fn has_long_number(mut series: &[&str]) -> bool {
    while !series.is_empty() {
        let length = length_of_series(series, Separators::Same);
        let digits = digits_of(&series[..length]);
        let shortest = if is_decimal(&digits) {
            SHORTEST_PAN
        } else {
            PIN_BLOCK_DIGITS
        };
        if digits.len() >= shortest {
            return true;
        }
        if length == series.len() {
            break;
        }
        // The group at which the separator changes belongs to both sides.
        series = &series[length - 1..];
    }
    false
}

fn digits_of(series: &[&str]) -> String {
    series
        .iter()
        .step_by(2)
        .filter_map(|word| group(word))
        .collect()
}

#[derive(Clone, Copy, PartialEq)]
enum Separators {
    Any,
    Same,
}

/// Returns how many of the first words form one series of digit groups. Groups and separators
/// alternate in `words`.
fn length_of_series(words: &[&str], separators: Separators) -> usize {
    let mut length = 1;
    let mut previous_mark = None;
    while let [before, separator, after, ..] = words[length - 1..] {
        let Some(before) = group(before) else { break };
        let Some(mark) = mark_of(separator) else {
            break;
        };
        let Some(after) = group(after) else { break };
        let has_short_group = before.len() < 4 || after.len() < 4;
        let mark_changes = previous_mark.is_some() && previous_mark != Some(mark);
        if separators == Separators::Same && has_short_group && mark_changes {
            break;
        }
        previous_mark = Some(mark);
        length += 2;
    }
    length
}

/// Returns a separator without its white space, if it can stand between two groups of a number.
fn mark_of(separator: &str) -> Option<&str> {
    let mark = separator.trim();
    let can_separate = separator.len() <= 4 && ["", ":", "-", ",", "."].contains(&mark);
    can_separate.then_some(mark)
}

/// Returns the digits of a word if it can be one group of a longer number.
fn group(word: &str) -> Option<&str> {
    let digits = word.strip_prefix("0x").unwrap_or(word);
    let is_hex =
        digits.len().is_multiple_of(2) && digits.bytes().all(|digit| digit.is_ascii_hexdigit());
    let is_group = (1..=8).contains(&digits.len()) && (is_hex || is_decimal(digits));
    is_group.then_some(digits)
}

fn is_start_of_uuid(words: &[&str]) -> bool {
    words
        .get(..9)
        .is_some_and(|words| uuid::Uuid::try_parse(&words.concat()).is_ok())
}

/// Hides what follows the PAN in a track that is written as text: `PAN=EXPIRY…` or
/// `PAN^NAME^EXPIRY…`.
fn hide_rest_of_tracks(text: &str) -> String {
    let mut result = String::new();
    let mut rest = text;
    while let Some(at) = rest.find(['=', '^']) {
        let (before, after) = rest.split_at(at + 1);
        result += before;
        rest = after;
        if count_trailing_digits(&before[..at]) < SHORTEST_PAN {
            continue;
        }
        let name_end = if before.ends_with('=') {
            0
        } else {
            end_of_name(after)
        };
        let data = after[name_end..]
            .bytes()
            .take_while(u8::is_ascii_alphanumeric);
        let end = name_end + data.count();
        result += &hidden(&after[..end]);
        rest = &after[end..];
    }
    result + rest
}

fn count_trailing_digits(text: &str) -> usize {
    text.bytes().rev().take_while(u8::is_ascii_digit).count()
}

/// Returns where the cardholder's name at the start of the text ends, with its closing `^`. Without
/// one, the name counts as being as long as a name can be.
fn end_of_name(text: &str) -> usize {
    for (at, character) in text.char_indices().take(LONGEST_NAME + 1) {
        if character == '^' {
            return at + 1;
        }
    }
    text.floor_char_boundary(LONGEST_NAME)
}

fn is_decimal(text: &str) -> bool {
    text.bytes().all(|digit| digit.is_ascii_digit())
}
