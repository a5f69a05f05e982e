//! The length that comes before a page or a SLIM message, and its limit.

use std::io;

/// The largest page or SLIM message.
pub const MAX_MESSAGE: usize = 16 << 20;

/// Parses a length in decimal digits, as both FIT and SLIM write it.
pub fn parse(digits: &[u8]) -> io::Result<usize> {
    let parsed = str::from_utf8(digits)
        .ok()
        .filter(|_| digits.iter().all(u8::is_ascii_digit))
        .and_then(|text| text.parse().ok());
    match parsed {
        Some(length @ ..=MAX_MESSAGE) => Ok(length),
        Some(length) => Err(io::Error::other(format!(
            "a length of {length} bytes is over the limit of {} MiB",
            MAX_MESSAGE >> 20
        ))),
        None => Err(io::Error::other(format!(
            "`{}` is not a length",
            digits.escape_ascii()
        ))),
    }
}
