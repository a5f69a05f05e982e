//! Reads the hex of one line, without the prefix before it and the comment after it.

use super::{marks::around, unread::may_hold_exchange};
use crate::emv::{Hex, apdu::StatusWord};

/// A comment begins at any of these.
const COMMENT_SIGNS: [char; 12] = ['#', '/', ';', '|', '(', ')', '[', ']', '\'', '"', '=', '<'];
const SEPARATORS: [char; 3] = [':', ',', '-'];
/// A longer text before a mark is not taken for a logger's prefix.
const MAX_PREFIX: usize = 200;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LineStart {
    /// The hex may be broken.
    Hex,
    Prose,
    /// There is at most a comment.
    Nothing,
}

pub struct LineHex<'t> {
    pub bytes: Vec<u8>,
    pub comment: &'t str,
}

/// Says what follows a mark.
pub fn start_of(rest: &str) -> LineStart {
    let text = without_opening(rest);
    let word = text.split(|c: char| !c.is_alphanumeric()).next();
    match word.unwrap_or_default() {
        "" if text.starts_with('>') => LineStart::Prose,
        "" => LineStart::Nothing,
        word if word.starts_with(|c: char| c.is_ascii_digit()) => LineStart::Hex,
        word if bytes_of(word).is_some() => LineStart::Hex,
        _ if status_in(text).is_some() && text.starts_with("sw") => LineStart::Nothing,
        _ => LineStart::Prose,
    }
}

/// Counts the bytes after a mark, up to the first thing that is not hex.
pub fn leading_bytes(rest: &str) -> usize {
    let text = without_opening(rest).replace("0x", "");
    let digits = text
        .chars()
        .filter(|c| !c.is_whitespace() && !SEPARATORS.contains(c));
    digits.take_while(char::is_ascii_hexdigit).count() / 2
}

/// Reads what follows a mark. Returns `None` if the hex is broken.
pub fn after_mark(rest: &str) -> Option<LineHex<'_>> {
    let text = without_duration(without_opening(rest));
    if start_of(rest) == LineStart::Nothing {
        // Bytes in brackets or under stars are not a comment, and would be lost.
        let hides_bytes = text.starts_with('*')
            || (text.starts_with('(') && start_of(&text[1..]) == LineStart::Hex);
        let nothing = LineHex {
            bytes: Vec::new(),
            comment: text,
        };
        return Some(nothing).filter(|_| !hides_bytes);
    }
    hex_before_comment(text).or_else(|| hex_before_words(text))
}

/// Reads a line that has only hex, and perhaps a comment that begins with a sign.
pub fn hex_before_comment(text: &str) -> Option<LineHex<'_>> {
    let mut end = text.find(COMMENT_SIGNS).unwrap_or(text.len());
    if bytes_of(&text[..end]).is_none() {
        let is_sign = |word: &str| matches!(word, ":" | "-" | "--" | "->");
        (end, _) = words(text).find(|(_, word)| is_sign(word))?;
    }
    Some(LineHex {
        bytes: bytes_of(&text[..end])?,
        comment: text[end..].trim(),
    })
}

/// A comment may also begin with a word that cannot be a mistyped or a masked byte.
fn hex_before_words(text: &str) -> Option<LineHex<'_>> {
    let (end, word) = words(text).find(|(_, word)| bytes_of(word).is_none())?;
    let name = word.split(|c: char| !c.is_alphanumeric()).next()?;
    let is_plain = name.len() > 1
        && name.chars().all(char::is_alphabetic)
        && name.contains(|c: char| !c.is_ascii_hexdigit() && c != 'x');
    let hex = LineHex {
        bytes: bytes_of(&text[..end])?,
        comment: &text[end..],
    };
    Some(hex).filter(|_| is_plain || name == "sw1")
}

/// Reads a line of a dump, in which the same bytes follow as text.
pub fn dump(text: &str) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut longest = None;
    for (start, word) in words(text).take(17) {
        let mut column = text[start..].chars().filter(|c| !c.is_whitespace());
        let mut shown = bytes.iter().filter(|byte| **byte != b' ');
        let shows_bytes = shown.all(|byte| column.next() == Some(as_text(*byte)));
        if !bytes.is_empty() && shows_bytes && !column.next().is_some_and(char::is_alphanumeric) {
            longest = Some(bytes.clone());
        }
        match word.parse::<Hex>() {
            Ok(more) => bytes.extend(more.0),
            Err(_) => break,
        }
    }
    longest
}

fn as_text(byte: u8) -> char {
    if byte.is_ascii_graphic() {
        char::from(byte.to_ascii_lowercase())
    } else {
        '.'
    }
}

/// Finds a status word that is named as one, as in `SW: 90 00` or `SW1=0x90, SW2=0x00`.
pub fn status_in(text: &str) -> Option<StatusWord> {
    let after = |name: &str| {
        let places = around(name, text).into_iter();
        let mut values = places.map(|(_, rest)| {
            let value = rest.trim_start_matches([' ', '\t', ':', '=']);
            let words = value.split([' ', '\t', ',', ')', ']', ';']).map(bytes_of);
            words.map_while(|bytes| bytes).flatten().collect()
        });
        values.find(|bytes: &Vec<u8>| !bytes.is_empty())
    };
    let bytes = match after("sw1").zip(after("sw2")) {
        Some((first, second)) => [first, second].concat(),
        None => after("sw").or_else(|| after("status"))?,
    };
    let status = StatusWord(bytes.try_into().ok()?);
    status.is_valid().then_some(status)
}

/// Takes off as much of a line's start as is like the `prefix` of a marked line.
pub fn without_prefix<'t>(line: &'t str, prefix: &str) -> &'t str {
    let is_number = |word: &str| {
        word.len() > 2
            && word
                .chars()
                .all(|c| c.is_ascii_digit() || SEPARATORS.contains(&c))
    };
    let mut rest = line.trim_start();
    if prefix.len() > MAX_PREFIX {
        return rest;
    }
    for model in prefix.split_whitespace() {
        let word = rest.split_whitespace().next().unwrap_or_default();
        let is_like_model = match bytes_of(word) {
            Some(_) => is_number(word) && is_number(model) && word.len().abs_diff(model.len()) < 2,
            None => !may_hold_exchange(word),
        };
        let length = if bytes_of(model).is_none() && rest.starts_with(model) {
            model.len()
        } else if is_like_model {
            word.len()
        } else {
            break;
        };
        rest = rest[length..].trim_start();
    }
    rest
}

/// Skips a colon, quotes, a bracket, and the protocol, lengths and time of GlobalPlatformPro.
fn without_opening(rest: &str) -> &str {
    let is_opening = |c: char| c.is_whitespace() || matches!(c, ':' | '=' | '\'' | '"' | '[');
    let mut text = rest.trim_start_matches(is_opening);
    for protocol in ["t=0", "t=1", "t=cl"] {
        text = text.strip_prefix(protocol).unwrap_or(text).trim_start();
    }
    while let Some((group, after)) = text.strip_prefix('(').and_then(|open| open.split_once(')'))
        && (group.contains('+') || group.ends_with('s'))
    {
        text = after.trim_start();
    }
    text
}

/// Takes off an ending such as `12 ms`, whose number could be read as a byte.
fn without_duration(text: &str) -> &str {
    let without_unit = ["ms", "us", "µs"].map(|unit| text.trim_end().strip_suffix(unit));
    let last_word = without_unit
        .into_iter()
        .flatten()
        .find_map(|rest| rest.trim_end().rsplit_once(char::is_whitespace));
    match last_word {
        Some((rest, number)) if number.parse::<f32>().is_ok() => rest,
        _ => text,
    }
}

/// Every digit is data, since a command such as `00:20:00:80` looks like a time or an offset.
fn bytes_of(text: &str) -> Option<Vec<u8>> {
    let digits = text.replace("0x", " ").replace(SEPARATORS, " ");
    let mut bytes = Vec::new();
    for word in digits.split_whitespace() {
        bytes.extend(hex::decode(word).ok()?);
    }
    Some(bytes)
}

/// Returns each word with its position.
fn words(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut next = 0;
    let pieces = text.split_inclusive(char::is_whitespace).map(move |piece| {
        next += piece.len();
        (next - piece.len(), piece.trim_end())
    });
    pieces.filter(|(_, word)| !word.is_empty())
}
