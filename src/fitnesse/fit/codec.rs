//! The wire format of the FitServer protocol. Numbers have ten digits, and text is preceded by its
//! length.

use std::io;

use tokio::io::{AsyncRead, AsyncReadExt};

use crate::fitnesse::length;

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
    let mut text = vec![0; length::parse(&digits)?];
    from.read_exact(&mut text).await?;
    Ok(text)
}
