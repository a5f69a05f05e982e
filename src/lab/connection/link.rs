//! A connection that carries messages, over framed TCP or WebSocket.

use std::time::Duration;

use axum::extract::ws::{Message, WebSocket};
use futures_util::{SinkExt, StreamExt, stream};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    time::{sleep, timeout},
};
use tokio_util::{
    bytes::{Bytes, BytesMut},
    codec::{Encoder, Framed},
};

use crate::{
    model::{Status, Transport},
    net::Stream,
    protocol,
    protocol::{FrameCodec, FrameError},
};

/// How long a device has to read the closing alert.
const CLOSE_WAIT: Duration = Duration::from_millis(500);
/// The code of the alerts that we send.
const ALERT_CODE: u32 = 1;

/// The alert that says why a connection is closed.
pub fn closing_alert(why: &str) -> String {
    protocol::alert(Status {
        code: ALERT_CODE,
        message: Some(why.to_owned()),
    })
}

pub enum Link {
    Tcp(Framed<Stream, FrameCodec>),
    WebSocket(Box<WebSocket>),
}

pub enum Received {
    Message(Bytes),
    /// A WebSocket ping or pong.
    Heartbeat,
}

/// Why a connection ends.
#[derive(Debug, Clone, thiserror::Error)]
pub enum CloseReason {
    #[error("it closed the connection")]
    Closed,
    #[error("the connection was lost: {0}")]
    Lost(String),
    /// The device sent bytes after which the next message cannot be found.
    #[error("{0}")]
    Unreadable(String),
    /// The daemon closes the connection, for this reason.
    #[error("{0}")]
    ClosedByUs(String),
}

impl From<FrameError> for CloseReason {
    fn from(error: FrameError) -> Self {
        match error {
            FrameError::Io(_) | FrameError::Truncated => Self::Lost(error.to_string()),
            _ => Self::Unreadable(error.to_string()),
        }
    }
}

impl From<axum::Error> for CloseReason {
    fn from(error: axum::Error) -> Self {
        Self::Lost(error.to_string())
    }
}

impl Link {
    pub fn transport(&self) -> Transport {
        match self {
            Self::Tcp(_) => Transport::Tcp,
            Self::WebSocket(_) => Transport::WebSocket,
        }
    }

    pub async fn receive(&mut self) -> Result<Received, CloseReason> {
        match self {
            Self::Tcp(frames) => {
                let frame = frames.next().await.ok_or(CloseReason::Closed)??;
                Ok(Received::Message(frame))
            }
            Self::WebSocket(socket) => match socket.next().await.ok_or(CloseReason::Closed)?? {
                Message::Text(text) => Ok(Received::Message(text.into())),
                Message::Binary(bytes) => Ok(Received::Message(bytes)),
                Message::Ping(_) | Message::Pong(_) => Ok(Received::Heartbeat),
                Message::Close(_) => Err(CloseReason::Closed),
            },
        }
    }

    pub async fn send(&mut self, json: String) -> Result<(), CloseReason> {
        match self {
            Self::Tcp(frames) => Ok(frames.send(json).await?),
            Self::WebSocket(socket) => Ok(socket.send(Message::text(json)).await?),
        }
    }

    /// Sends messages back to back. On framed TCP their bytes go out `piece` at a time.
    pub async fn send_in_pieces(
        &mut self,
        messages: &[String],
        piece: usize,
        pause: Duration,
    ) -> Result<(), CloseReason> {
        match self {
            Self::Tcp(frames) => {
                let mut bytes = BytesMut::new();
                for json in messages {
                    frames.codec_mut().encode(json.clone(), &mut bytes)?;
                }
                let stream = frames.get_mut();
                for piece in bytes.chunks(piece) {
                    stream.write_all(piece).await.map_err(FrameError::Io)?;
                    stream.flush().await.map_err(FrameError::Io)?;
                    sleep(pause).await;
                }
                Ok(())
            }
            Self::WebSocket(socket) => {
                let mut texts = stream::iter(messages).map(|json| Ok(Message::text(json)));
                Ok(socket.send_all(&mut texts).await?)
            }
        }
    }

    /// On framed TCP this does nothing, since TCP's keep-alive serves the purpose.
    pub async fn ping(&mut self) -> Result<(), CloseReason> {
        match self {
            Self::Tcp(_) => Ok(()),
            Self::WebSocket(socket) => Ok(socket.send(Message::Ping(Bytes::new())).await?),
        }
    }

    /// Closes the connection. If that is our doing, one alert says why: some devices stop for good
    /// at any alert, so this is the only one that we ever send.
    pub async fn close(mut self, reason: &CloseReason) {
        let closing = async {
            if let CloseReason::Unreadable(why) | CloseReason::ClosedByUs(why) = reason {
                self.send(closing_alert(why)).await?;
            }
            match &mut self {
                Self::WebSocket(socket) => socket.close().await?,
                Self::Tcp(frames) => {
                    frames.close().await?;
                    // Closing with input unread would reset the connection, and could lose the
                    // alert.
                    while let Ok(1..) = frames.get_mut().read(&mut [0; 256]).await {}
                }
            }
            Ok::<(), CloseReason>(())
        };
        timeout(CLOSE_WAIT, closing).await.ok();
    }
}
