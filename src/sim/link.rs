//! A simulated device's connection to the daemon.

use std::{error::Error, time::Duration};

use futures_util::{SinkExt, StreamExt};
use tokio::{net::TcpStream, time::timeout};
use tokio_tungstenite::{WebSocketStream, client_async, tungstenite::Message};
use tokio_util::{bytes::Bytes, codec::Framed};

use crate::{
    model::Role,
    protocol::{ByteOrder, FrameCodec},
};

const CONNECT_WAIT: Duration = Duration::from_secs(10);

/// Why a connection ended. It is only ever logged.
pub type Lost = Box<dyn Error + Send + Sync>;

/// Where the daemon listens.
#[derive(Debug, Clone)]
pub struct Target {
    pub host: String,
    pub ports: Ports,
}

#[derive(Debug, Clone, Copy)]
pub enum Ports {
    Framed { poi: u16, probe: u16, byte_order: ByteOrder },
    WebSocket(u16),
}

impl Target {
    pub fn port(&self, role: Role) -> u16 {
        match (self.ports, role) {
            (Ports::Framed { poi: port, .. }, Role::Poi)
            | (Ports::Framed { probe: port, .. }, Role::Probe)
            | (Ports::WebSocket(port), _) => port,
        }
    }
}

pub enum Link {
    Framed(Framed<TcpStream, FrameCodec>),
    WebSocket(Box<WebSocketStream<TcpStream>>),
}

impl Link {
    pub async fn connect(target: &Target, role: Role) -> Result<Self, Lost> {
        let connect = async {
            let stream = TcpStream::connect((target.host.as_str(), target.port(role))).await?;
            stream.set_nodelay(true)?;
            Ok(match target.ports {
                Ports::Framed { byte_order, .. } => Self::Framed(Framed::new(stream, FrameCodec(byte_order))),
                Ports::WebSocket(_) => {
                    let url = format!("ws://{}/", stream.peer_addr()?);
                    Self::WebSocket(Box::new(client_async(url, stream).await?.0))
                }
            })
        };
        timeout(CONNECT_WAIT, connect).await?
    }

    /// Loses nothing if it is dropped before it resolves.
    pub async fn receive(&mut self) -> Result<Bytes, Lost> {
        const CLOSED: &str = "the daemon closed the connection";
        match self {
            Self::Framed(frames) => Ok(frames.next().await.ok_or(CLOSED)??),
            Self::WebSocket(socket) => loop {
                if let Message::Text(json) = socket.next().await.ok_or(CLOSED)?? {
                    return Ok(json.into());
                }
            },
        }
    }

    pub async fn send(&mut self, json: String) -> Result<(), Lost> {
        match self {
            Self::Framed(frames) => Ok(frames.send(json).await?),
            Self::WebSocket(socket) => Ok(socket.send(Message::text(json)).await?),
        }
    }
}
