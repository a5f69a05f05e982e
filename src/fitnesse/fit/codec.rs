//! The wire format of the FitServer protocol. Numbers have ten digits, and text is preceded by its
//! length.

use std::io;

use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncReadExt};

use crate::fitnesse::MAX_MESSAGE;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CellCounts {
    pub right: u32,
    pub wrong: u32,
    pub exceptions: u32,
}

impl CellCounts {
    pub fn add(&mut self, more: Self) {
        self.right = self.right.saturating_add(more.right);
        self.wrong = self.wrong.saturating_add(more.wrong);
        self.exceptions = self.exceptions.saturating_add(more.exceptions);
    }

    /// Encodes the message that ends a page: a zero length, then the right, wrong, ignored and
    /// exception counts. No cell is ever counted as ignored.
    pub fn encode(self) -> String {
        [0, self.right, self.wrong, 0, self.exceptions]
            .map(|number| format!("{number:010}"))
            .concat()
    }

    /// Returns the number of failed cells, capped at 255 because an exit code of 256 would mean
    /// success.
    pub fn exit_code(self) -> u8 {
        self.wrong
            .saturating_add(self.exceptions)
            .try_into()
            .unwrap_or(u8::MAX)
    }
}

pub fn greeting(ticket: u32) -> String {
    format!("GET /?responder=socketCatcher&ticket={ticket} HTTP/1.1\r\n\r\n")
}

/// Encodes a piece of a page. Empty text is not sent at all, because a zero length would end the
/// page.
pub fn chunk(html: &str) -> String {
    if html.is_empty() {
        String::new()
    } else {
        format!("{:010}{html}", html.len())
    }
}

/// Reads a page or the connection status. An empty page means that there are no more pages, and an
/// empty status means success.
pub async fn read(from: &mut (impl AsyncRead + Unpin)) -> io::Result<Vec<u8>> {
    let mut digits = [0; 10];
    from.read_exact(&mut digits).await?;
    let mut text = vec![0; length(&digits)?];
    from.read_exact(&mut text).await?;
    Ok(text)
}

/// Parses a length in decimal digits, as both FIT and SLIM write it.
pub fn length(digits: &[u8]) -> io::Result<usize> {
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
