//! Finds a PIN where no tag or command says that it is one.

use std::ops::{Range, RangeInclusive};

use super::digits::hidden;
use crate::emv::Hex;

const PIN_DIGITS: RangeInclusive<usize> = 4..=12;
const BLOCK_DIGITS: usize = 16;
/// The most characters between the word PIN and the number that it names, as in `PIN entered was:
/// 1234`.
const MAX_LABEL_REST: usize = 20;

/// Returns the positions of the clear PIN blocks of format 2 in hex. A terminal sends such a block
/// to a card.
pub fn plain_blocks(digits: &str) -> impl Iterator<Item = Range<usize>> {
    let blocks = digits.as_bytes().windows(BLOCK_DIGITS).enumerate();
    blocks
        .filter(|(_, block)| is_plain_block(block))
        .map(|(start, _)| start..start + BLOCK_DIGITS)
}

fn is_plain_block(block: &[u8]) -> bool {
    let [b'2', length, rest @ ..] = block else {
        return false;
    };
    let length = char::from(*length).to_digit(16).unwrap_or(0) as usize;
    if !PIN_DIGITS.contains(&length) {
        return false;
    }
    let (pin, filler) = rest.split_at(length);
    pin.iter().all(u8::is_ascii_digit) && filler.iter().all(|digit| *digit == b'F')
}

/// Returns the clear PIN block of ISO 9564's format 2, in hex.
pub fn format_2_block(pin: &str) -> String {
    format!("2{:X}{pin:F<14}", pin.len())
}

/// Returns the clear PIN block of ISO 9564's format 0, in hex. `pan` has at least twelve digits.
pub fn format_0_block(pin: &str, pan: &str) -> String {
    let number = |digits: &str| u64::from_str_radix(digits, 16).unwrap_or_default();
    let pin_field = number(&format!("0{:X}{pin:F<14}", pin.len()));
    let pan_field = number(&pan[pan.len().saturating_sub(13)..pan.len() - 1]);
    format!("{:016X}", pin_field ^ pan_field)
}

/// Whether a value in hex shows this PIN: as digits, as text, or at the start of a PIN block.
pub fn is_in_value(pin: &str, digits: &str) -> bool {
    if digits.trim_end_matches('F') == pin {
        return true;
    }
    let length_with_pin = format!("{:X}{pin}", pin.len());
    if let Some(after_format) = digits.strip_prefix(['0', '1', '2'])
        && after_format.starts_with(&length_with_pin)
    {
        return true;
    }
    let bytes = digits.parse::<Hex>().unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    let mut numbers = text.split(|c: char| !c.is_ascii_digit());
    numbers.any(|number| number == pin)
}

/// Hides a known PIN wherever it is a number of its own in the text, or is spelt as the hex of its
/// characters.
pub fn hide_pin_in_text(pin: &str, text: &str) -> String {
    let codes = Vec::from_iter(pin.bytes().map(|digit| format!("{digit:02X}")));
    let mut text = text.to_owned();
    for as_hex in [codes.concat(), codes.join(" ")] {
        text = text.replace(&as_hex, &hidden(&as_hex));
    }
    hide_numbers(&text, |_, number| number == pin)
}

/// Hides each number that could be a PIN and that closely follows the word PIN.
pub fn hide_labelled_pins(text: &str) -> String {
    hide_numbers(text, |before, number| {
        PIN_DIGITS.contains(&number.len()) && ends_with_label(before)
    })
}

fn ends_with_label(before: &str) -> bool {
    let earliest = before.len().saturating_sub(MAX_LABEL_REST + "pin".len());
    let start = before.ceil_char_boundary(earliest);
    let near = &before[start..];
    let Some(at) = near.to_ascii_lowercase().rfind("pin") else {
        return false;
    };
    let (lead, label) = near.split_at(at);
    // A name such as `userPin` counts, and a word such as `mapping` does not.
    let starts_word = !lead.ends_with(|c: char| c.is_ascii_alphabetic()) || label.starts_with("Pi");
    starts_word && !label.contains(|c: char| c.is_ascii_digit() || c == '*')
}

/// `is_secret` gets the text before a number, and the number's digits.
fn hide_numbers(text: &str, is_secret: impl Fn(&str, &str) -> bool) -> String {
    let mut result = String::with_capacity(text.len());
    let mut rest = text;
    while let Some(start) = rest.find(|c: char| c.is_ascii_digit()) {
        result += &rest[..start];
        let (number, after) = rest[start..].split_at(length_of_number(&rest[start..]));
        let digits: String = number.chars().filter(char::is_ascii_digit).collect();
        if is_secret(&result, &digits) {
            result += &hidden(number);
        } else {
            result += number;
        }
        rest = after;
    }
    result + rest
}

/// Returns the length of the number that the text starts with. A keypad's log may have single digits
/// with a separator between them, as in `1 2 3 4` or `1, 2, 3, 4`.
fn length_of_number(text: &str) -> usize {
    let digits_at = |at: usize| text[at..].bytes().take_while(u8::is_ascii_digit).count();
    let mut end = digits_at(0);
    if end > 1 {
        return end;
    }
    while let Some(separator) = [", ", ",", " ", "-"]
        .into_iter()
        .find(|separator| text[end..].starts_with(separator))
        && digits_at(end + separator.len()) == 1
    {
        end += separator.len() + 1;
    }
    end
}
