//! Where devices connect: the two framed TCP ports, and WebSocket on any path of `listen.device_http`.

use std::{io, net::SocketAddr, sync::Arc, time::Duration};

use axum::{
    extract::{ConnectInfo, FromRequestParts, Request, State, WebSocketUpgrade, connect_info::Connected},
    http::header::UPGRADE,
    middleware::Next,
    response::{IntoResponse, Response},
    serve::{IncomingStream, Listener},
};
use socket2::{SockRef, TcpKeepalive};
use tokio::net::{TcpListener, TcpStream};
use tokio_util::codec::Framed;

use super::{Lab, connection, link::Link};
use crate::{
    model::Role,
    protocol::{FrameCodec, MAX_MESSAGE},
};

/// Messages are a few hundred bytes, and a lab may have thousands of idle connections.
const BUFFER: usize = 1024;

/// The two ends of a device's connection.
#[derive(Debug, Clone, Copy)]
pub struct Peer {
    pub remote: SocketAddr,
    /// Our address, as the device reached it.
    pub local: SocketAddr,
}

/// A listener whose connections send at once and notice a dead peer.
pub struct DeviceListener {
    listener: TcpListener,
    keep_alive: TcpKeepalive,
}

impl DeviceListener {
    pub fn new(listener: TcpListener, lab: &Lab) -> Self {
        // The kernel counts these in whole seconds, up to about nine hours.
        let every = lab.devices.keep_alive.0.clamp(Duration::from_secs(1), Duration::from_hours(9));
        Self {
            listener,
            keep_alive: TcpKeepalive::new().with_time(every).with_interval(every).with_retries(2),
        }
    }

    /// Takes framed connections until the lab closes. A device that does not say what it is has this role.
    pub async fn take_framed(mut self, lab: Arc<Lab>, role: Role) {
        while let Some((stream, peer)) = lab.closing.run_until_cancelled(self.accept()).await {
            let link = Link::Tcp(Framed::with_capacity(stream, FrameCodec(lab.devices.byte_order), BUFFER));
            lab.connections.spawn(connection::attend(lab.clone(), link, peer, role));
        }
    }

    fn prepare(&self, stream: &TcpStream) -> io::Result<SocketAddr> {
        stream.set_nodelay(true)?;
        SockRef::from(stream).set_tcp_keepalive(&self.keep_alive)?;
        stream.local_addr()
    }
}

impl Listener for DeviceListener {
    type Io = TcpStream;
    type Addr = Peer;

    async fn accept(&mut self) -> (TcpStream, Peer) {
        loop {
            let (stream, remote) = Listener::accept(&mut self.listener).await;
            match self.prepare(&stream) {
                Ok(local) => return (stream, Peer { remote, local }),
                Err(error) => tracing::warn!(peer = %remote, %error, "dropped a new connection"),
            }
        }
    }

    fn local_addr(&self) -> io::Result<Peer> {
        self.listener.local_addr().map(|local| Peer { remote: local, local })
    }
}

impl Connected<IncomingStream<'_, DeviceListener>> for Peer {
    fn connect_info(stream: IncomingStream<'_, DeviceListener>) -> Self {
        *stream.remote_addr()
    }
}

/// Middleware that takes each request for a WebSocket as a device, and passes the others on.
pub async fn take_websockets(
    State(lab): State<Arc<Lab>>,
    ConnectInfo(peer): ConnectInfo<Peer>,
    request: Request,
    next: Next,
) -> Response {
    if !request
        .headers()
        .get(UPGRADE)
        .is_some_and(|protocol| protocol.as_bytes().eq_ignore_ascii_case(b"websocket"))
    {
        return next.run(request).await;
    }
    match WebSocketUpgrade::from_request_parts(&mut request.into_parts().0, &()).await {
        Ok(upgrade) => upgrade
            .read_buffer_size(BUFFER)
            .max_message_size(MAX_MESSAGE)
            .max_frame_size(MAX_MESSAGE)
            .on_upgrade(move |socket| {
                let link = Link::WebSocket(Box::new(socket));
                lab.connections.track_future(connection::attend(lab.clone(), link, peer, Role::Poi))
            }),
        Err(rejection) => {
            tracing::warn!(peer = %peer.remote, cause = rejection.body_text(), "refused a WebSocket");
            rejection.into_response()
        }
    }
}
