//! A listening port, and the connections that it lets in.

use std::{
    io::{self, Write},
    net::SocketAddr,
    sync::Arc,
    time::Duration,
};

use socket2::{SockRef, TcpKeepalive};
use tokio::{
    net::{TcpListener, TcpSocket, TcpStream},
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{sleep, timeout},
};
use tokio_rustls::{TlsAcceptor, server::TlsStream};
use tokio_util::{either::Either, sync::CancellationToken, task::TaskTracker};

use super::Throttle;

/// After a restart, a whole lab connects at once. The kernel may allow less.
const BACKLOG: u32 = 8192;
/// How long to wait for a descriptor to come free.
const ACCEPT_AGAIN: Duration = Duration::from_millis(100);
const HANDSHAKE_WAIT: Duration = Duration::from_secs(10);

static REFUSALS: Throttle = Throttle::new();

pub type Stream = Either<TcpStream, Box<TlsStream<TcpStream>>>;

/// The other end of a connection. The connection counts toward its limit until every clone is dropped.
#[derive(Debug, Clone)]
pub struct Peer {
    pub remote: SocketAddr,
    /// Our address, as the peer reached it.
    pub local: SocketAddr,
    /// It showed a client certificate that we trust.
    pub is_certified: bool,
    _place: Arc<OwnedSemaphorePermit>,
}

/// What one or more ports admit.
#[derive(Clone)]
pub struct Door {
    /// The setting that limits the connections, for the message that refuses one.
    pub limit_key: &'static str,
    pub places: Arc<Semaphore>,
    pub keep_alive: Duration,
}

pub struct Port {
    listener: TcpListener,
    pub address: SocketAddr,
    tls: Option<TlsAcceptor>,
    door: Door,
}

impl Port {
    pub fn bind(address: SocketAddr, tls: Option<TlsAcceptor>, door: Door) -> io::Result<Self> {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        Ok(Self { address: socket.local_addr()?, listener: socket.listen(BACKLOG)?, tls, door })
    }

    pub fn is_encrypted(&self) -> bool {
        self.tls.is_some()
    }

    /// Attends to each connection in a task of its own, until `closing`. One past the limit is told
    /// so in the words that `refusal` spells.
    pub async fn serve<F: Future<Output = ()> + Send + 'static>(
        self,
        closing: &CancellationToken,
        tasks: &TaskTracker,
        refusal: impl Fn(&str) -> Vec<u8>,
        attend: impl Fn(Stream, Peer) -> F + Clone + Send + 'static,
    ) {
        while let Some(accepted) = closing.run_until_cancelled(self.listener.accept()).await {
            let (stream, remote) = match accepted {
                Ok(accepted) => accepted,
                Err(error) => {
                    if REFUSALS.allows() {
                        tracing::error!(port = %self.address, %error, "cannot accept a connection; trying again");
                    }
                    sleep(ACCEPT_AGAIN).await;
                    continue;
                }
            };
            let Ok(place) = self.door.places.clone().try_acquire_owned() else {
                self.turn_away(stream, remote, &refusal);
                continue;
            };
            let (tls, keep_alive, attend, closing) =
                (self.tls.clone(), self.door.keep_alive, attend.clone(), closing.clone());
            tasks.spawn(async move {
                // Boxed, so that an idle connection does not keep the memory of its handshake.
                match closing.run_until_cancelled(Box::pin(prepare(stream, tls, keep_alive))).await {
                    Some(Ok((stream, local, is_certified))) => {
                        attend(stream, Peer { remote, local, is_certified, _place: Arc::new(place) }).await;
                    }
                    Some(Err(error)) if REFUSALS.allows() => {
                        tracing::warn!(peer = %remote, %error, "dropped a new connection")
                    }
                    _ => {}
                }
            });
        }
    }

    fn turn_away(&self, stream: TcpStream, peer: SocketAddr, refusal: impl Fn(&str) -> Vec<u8>) {
        let why = format!("there are too many connections; see {}", self.door.limit_key);
        if REFUSALS.allows() {
            tracing::warn!(%peer, "{why}");
        }
        if self.tls.is_none() {
            stream.into_std().and_then(|mut stream| stream.write(&refusal(&why))).ok();
        }
    }
}

/// Makes a connection send at once, and end when its peer has died or has stopped reading.
async fn prepare(
    stream: TcpStream,
    tls: Option<TlsAcceptor>,
    keep_alive: Duration,
) -> io::Result<(Stream, SocketAddr, bool)> {
    // The kernel counts these in whole seconds, up to about nine hours.
    let every = keep_alive.clamp(Duration::from_secs(1), Duration::from_hours(9));
    let (socket, local) = (SockRef::from(&stream), stream.local_addr()?);
    socket.set_tcp_nodelay(true)?;
    socket.set_tcp_keepalive(&TcpKeepalive::new().with_time(every).with_interval(every).with_retries(2))?;
    #[cfg(target_os = "linux")]
    socket.set_tcp_user_timeout(Some(every * 3))?;

    let Some(tls) = tls else { return Ok((Either::Left(stream), local, false)) };
    let stream = timeout(HANDSHAKE_WAIT, tls.accept(stream))
        .await?
        .map_err(|cause| io::Error::other(format!("this port speaks TLS: {cause}")))?;
    let is_certified = stream.get_ref().1.peer_certificates().is_some();
    Ok((Either::Right(Box::new(stream)), local, is_certified))
}
