//! A connection between the card and a reader.
//!
//! The framing is that of vsmartcard's vpcd: a 16-bit big-endian length, and then the bytes.

use std::io;

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
};

/// With the buffer, a message that arrives whole takes one system call instead of four.
pub struct ReaderLink(BufReader<TcpStream>);

impl ReaderLink {
    pub fn new(stream: TcpStream) -> io::Result<Self> {
        stream.set_nodelay(true)?;
        Ok(Self(BufReader::new(stream)))
    }

    pub async fn receive(&mut self) -> io::Result<Vec<u8>> {
        let length = usize::from(self.0.read_u16().await?);
        // vpcd writes the length and the body apart, and holds the body back until the length is
        // acknowledged.
        #[cfg(target_os = "linux")]
        if self.0.buffer().len() < length {
            self.0.get_ref().set_quickack(true)?;
        }
        let mut message = vec![0; length];
        self.0.read_exact(&mut message).await?;
        Ok(message)
    }

    pub async fn send(&mut self, message: &[u8]) -> io::Result<()> {
        let length = u16::try_from(message.len()).map_err(io::Error::other)?;
        let frame = [&length.to_be_bytes(), message].concat();
        self.0.write_all(&frame).await
    }

    /// Tells the reader that no more will be sent. Its messages can still be received.
    pub async fn stop_sending(&mut self) -> io::Result<()> {
        self.0.shutdown().await
    }
}
