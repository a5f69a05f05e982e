//! A listening port, which accepts connections up to a limit.

use std::{io, io::Write, net::SocketAddr, sync::Arc, time::Duration};

use axum::http::uri::Scheme;
use socket2::{SockRef, TcpKeepalive};
use tokio::{
    net::{TcpListener, TcpSocket, TcpStream},
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{sleep, timeout},
};
use tokio_rustls::{TlsAcceptor, server::TlsStream};
use tokio_util::{either::Either, sync::CancellationToken, task::TaskTracker};

use super::throttle::Throttle;

/// The backlog is large because a whole lab reconnects at once after a restart. The kernel may cap
/// it.
const BACKLOG: u32 = 8192;
/// The pause after a failed `accept`, which gives a file descriptor time to become free.
const ACCEPT_RETRY_PAUSE: Duration = Duration::from_millis(100);
const HANDSHAKE_WAIT: Duration = Duration::from_secs(10);

static REFUSALS: Throttle = Throttle::new();

pub type Stream = Either<TcpStream, Box<TlsStream<TcpStream>>>;

/// The other end of a connection. The connection counts toward its limit until every clone is
/// dropped.
#[derive(Debug, Clone)]
pub struct Peer {
    pub remote: SocketAddr,
    /// Our address, as the peer reached it.
    pub local: SocketAddr,
    /// Whether the peer presented a trusted client certificate.
    pub is_certified: bool,
    _permits: Arc<Vec<OwnedSemaphorePermit>>,
}

/// The connection limits and the keep-alive time of a port. Ports with clones of one policy share
/// the limits.
#[derive(Clone)]
pub struct ConnectionPolicy {
    /// A connection needs a permit of each.
    pub limits: Vec<ConnectionLimit>,
    pub keep_alive: Duration,
}

#[derive(Clone)]
pub struct ConnectionLimit {
    /// What sets the limit, for the message that refuses a connection.
    pub name: &'static str,
    pub permits: Arc<Semaphore>,
    /// Permits that are taken first, and that no other port shares.
    pub reserved: Option<Arc<Semaphore>>,
}

impl ConnectionLimit {
    fn admit(&self) -> Result<OwnedSemaphorePermit, &'static str> {
        self.reserved
            .iter()
            .chain([&self.permits])
            .find_map(|permits| permits.clone().try_acquire_owned().ok())
            .ok_or(self.name)
    }
}

/// Whether a device may be sent the credentials of a real backend.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DeviceTrust {
    /// It has passed one of the admission checks, or connects from this machine.
    Trusted,
    Untrusted,
}

pub struct Port {
    listener: TcpListener,
    pub address: SocketAddr,
    tls: Option<TlsAcceptor>,
    policy: ConnectionPolicy,
}

impl Port {
    pub fn bind(
        address: SocketAddr,
        tls: Option<TlsAcceptor>,
        policy: ConnectionPolicy,
    ) -> io::Result<Self> {
        let socket = if address.is_ipv4() {
            TcpSocket::new_v4()
        } else {
            TcpSocket::new_v6()
        }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        Ok(Self {
            address: socket.local_addr()?,
            listener: socket.listen(BACKLOG)?,
            tls,
            policy,
        })
    }

    /// The start of a URL for this port.
    pub fn url_scheme(&self) -> Scheme {
        if self.is_encrypted() {
            Scheme::HTTPS
        } else {
            Scheme::HTTP
        }
    }

    pub fn is_encrypted(&self) -> bool {
        self.tls.is_some()
    }

    /// Runs `handle` for each connection in its own task, until `closing` is cancelled. A
    /// connection over the limit is closed; `refusal` encodes the explanation that it is sent
    /// first, unless the port uses TLS.
    pub async fn serve<F: Future<Output = ()> + Send + 'static>(
        self,
        closing: &CancellationToken,
        tasks: &TaskTracker,
        refusal: impl Fn(&str) -> Vec<u8>,
        handle: impl Fn(Stream, Peer) -> F + Clone + Send + 'static,
    ) {
        while let Some(accepted) = closing.run_until_cancelled(self.listener.accept()).await {
            let (stream, remote) = match accepted {
                Ok(accepted) => accepted,
                Err(error) => {
                    if REFUSALS.allows() {
                        tracing::error!(
                            port = %self.address,
                            %error,
                            "cannot accept a connection; trying again"
                        );
                    }
                    sleep(ACCEPT_RETRY_PAUSE).await;
                    continue;
                }
            };
            let limits = self.policy.limits.iter();
            let permits = match limits.map(ConnectionLimit::admit).collect() {
                Ok(permits) => Arc::new(permits),
                Err(limit) => {
                    self.refuse(stream, remote, limit, &refusal);
                    continue;
                }
            };
            let tls = self.tls.clone();
            let keep_alive = self.policy.keep_alive;
            let handle = handle.clone();
            let closing = closing.clone();
            tasks.spawn(async move {
                // The future is boxed so that an idle connection does not keep the memory of its
                // handshake.
                let preparing = Box::pin(prepare(stream, remote, permits, tls, keep_alive));
                match closing.run_until_cancelled(preparing).await {
                    Some(Ok((stream, peer))) => handle(stream, peer).await,
                    Some(Err(error)) if REFUSALS.allows() => {
                        tracing::warn!(peer = %remote, %error, "dropped a new connection")
                    }
                    _ => {}
                }
            });
        }
    }

    fn refuse(
        &self,
        stream: TcpStream,
        peer: SocketAddr,
        limit: &str,
        refusal: impl Fn(&str) -> Vec<u8>,
    ) {
        let why = format!("there are too many connections; see {limit}");
        if REFUSALS.allows() {
            tracing::warn!(%peer, "{why}");
        }
        if self.tls.is_none() {
            stream
                .into_std()
                .and_then(|mut stream| stream.write(&refusal(&why)))
                .ok();
        }
    }
}

/// Sets a connection to send without delay and to close when its peer dies or stops reading, and
/// then does the TLS handshake.
async fn prepare(
    stream: TcpStream,
    remote: SocketAddr,
    permits: Arc<Vec<OwnedSemaphorePermit>>,
    tls: Option<TlsAcceptor>,
    keep_alive: Duration,
) -> io::Result<(Stream, Peer)> {
    let mut peer = Peer {
        remote,
        local: stream.local_addr()?,
        is_certified: false,
        _permits: permits,
    };
    // The kernel counts these in whole seconds, up to about nine hours.
    let every = keep_alive.clamp(Duration::from_secs(1), Duration::from_hours(9));
    let socket = SockRef::from(&stream);
    socket.set_tcp_nodelay(true)?;
    socket.set_tcp_keepalive(
        &TcpKeepalive::new()
            .with_time(every)
            .with_interval(every)
            .with_retries(2),
    )?;
    #[cfg(target_os = "linux")]
    socket.set_tcp_user_timeout(Some(every * 3))?;

    let Some(tls) = tls else {
        return Ok((Either::Left(stream), peer));
    };
    let stream = timeout(HANDSHAKE_WAIT, tls.accept(stream))
        .await?
        .map_err(|cause| io::Error::other(format!("this port speaks TLS: {cause}")))?;
    let (_, session) = stream.get_ref();
    peer.is_certified = session.peer_certificates().is_some();
    Ok((Either::Right(Box::new(stream)), peer))
}
