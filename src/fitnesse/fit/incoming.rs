//! FitNesse's side of a FIT connection. FitNesse sends pages before the earlier ones are answered,
//! so a launcher has to read past them to notice that the connection has closed.

use std::{future::pending, io};

use bytes::{Buf, BytesMut};
use tokio::{io::AsyncReadExt, net::tcp::OwnedReadHalf};

use super::codec;
use crate::fitnesse::length::MAX_MESSAGE;

pub struct IncomingPages {
    stream: OwnedReadHalf,
    /// What has been read beyond the current page.
    ahead: BytesMut,
}

impl IncomingPages {
    pub fn new(stream: OwnedReadHalf) -> Self {
        Self {
            stream,
            ahead: BytesMut::new(),
        }
    }

    /// An empty page means that there are no more.
    pub async fn next(&mut self) -> io::Result<Vec<u8>> {
        let mut unread = &self.ahead[..];
        let page = codec::read(&mut AsyncReadExt::chain(&mut unread, &mut self.stream)).await?;
        let used = self.ahead.len() - unread.len();
        self.ahead.advance(used);
        Ok(page)
    }

    /// Resolves when the connection ends, unless more than [`MAX_MESSAGE`] bytes wait before that.
    /// Cancelling it loses nothing.
    pub async fn closed(&mut self) -> io::Error {
        while self.ahead.len() < MAX_MESSAGE {
            match self.stream.read_buf(&mut self.ahead).await {
                Ok(0) => return io::ErrorKind::UnexpectedEof.into(),
                Ok(_) => {}
                Err(error) => return error,
            }
        }
        pending().await
    }
}
