//! A device's connection to the daemon.

use std::{error::Error, sync::Arc, time::Duration};

use futures_util::{SinkExt, StreamExt};
use secrecy::SecretString;
use tokio::{net::TcpStream, time::timeout};
use tokio_rustls::{TlsConnector, client::TlsStream, rustls::ClientConfig};
use tokio_tungstenite::{WebSocketStream, client_async, tungstenite::Message};
use tokio_util::{bytes::Bytes, codec::Framed, either::Either};

use crate::{
    model::Role,
    protocol::{ByteOrder, FrameCodec},
};

const CONNECT_WAIT: Duration = Duration::from_secs(10);

/// Why a connection ended. It is only ever logged.
pub type LinkError = Box<dyn Error + Send + Sync>;

/// Where the daemon listens.
#[derive(Debug, Clone)]
pub struct Target {
    pub host: String,
    pub ports: Ports,
    pub tls: Option<Arc<ClientConfig>>,
    pub secret: Option<SecretString>,
}

#[derive(Debug, Clone, Copy)]
pub enum Ports {
    Framed {
        poi: u16,
        probe: u16,
        byte_order: ByteOrder,
    },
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

type ClientStream = Either<TcpStream, Box<TlsStream<TcpStream>>>;

pub enum DaemonLink {
    Framed(Framed<ClientStream, FrameCodec>),
    WebSocket(Box<WebSocketStream<ClientStream>>),
}

impl DaemonLink {
    pub async fn connect(target: &Target, role: Role) -> Result<Self, LinkError> {
        let connect = async {
            let stream = TcpStream::connect((target.host.as_str(), target.port(role))).await?;
            stream.set_nodelay(true)?;
            let url = format!("ws://{}/", stream.peer_addr()?);
            let stream = match target.tls.clone() {
                Some(tls) => {
                    let name = target.host.clone().try_into()?;
                    let stream = TlsConnector::from(tls).connect(name, stream).await?;
                    Either::Right(Box::new(stream))
                }
                None => Either::Left(stream),
            };
            Ok(match target.ports {
                Ports::Framed { byte_order, .. } => {
                    Self::Framed(Framed::with_capacity(stream, FrameCodec(byte_order), 1024))
                }
                Ports::WebSocket(_) => {
                    let (socket, _) = client_async(url, stream).await?;
                    Self::WebSocket(Box::new(socket))
                }
            })
        };
        timeout(CONNECT_WAIT, connect).await?
    }

    /// Receives the next message. This is cancel-safe: dropping the future loses no data.
    pub async fn receive(&mut self) -> Result<Bytes, LinkError> {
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

    pub async fn send(&mut self, json: String) -> Result<(), LinkError> {
        match self {
            Self::Framed(frames) => Ok(frames.send(json).await?),
            Self::WebSocket(socket) => Ok(socket.send(Message::text(json)).await?),
        }
    }
}
