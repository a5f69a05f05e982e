//! Where devices connect: the two framed TCP ports, and WebSocket on any path of
//! `listen.device_http`.

use std::sync::Arc;

use axum::{
    Extension, Router,
    extract::{FromRequestParts, Request, WebSocketUpgrade},
    http::{
        StatusCode,
        header::{ORIGIN, UPGRADE},
    },
    middleware,
    middleware::Next,
    response::{IntoResponse, Response},
};
use secrecy::SecretString;
use tokio_util::{
    bytes::BytesMut,
    codec::{Encoder, Framed},
    sync::CancellationToken,
    task::TaskTracker,
};

use super::link::{Link, closing_alert};
use crate::{
    model::Role,
    net,
    net::{Peer, Port, Throttle},
    protocol::{ByteOrder, FrameCodec, MAX_MESSAGE},
};

/// Messages are a few hundred bytes, and a lab may have thousands of idle connections.
const BUFFER: usize = 1024;

/// The header in which a WebSocket device gives `devices.secret`.
const SECRET_HEADER: &str = "x-switstack-client-attestation";

static REFUSALS: Throttle = Throttle::new();

/// A device that has just connected.
pub struct NewConnection {
    pub link: Link,
    pub peer: Peer,
    /// The device's role, unless it states another.
    pub role: Role,
    /// The secret in its WebSocket request.
    pub secret: Option<SecretString>,
}

/// Handles the devices that connect. The lab does, and so does `conform`.
pub trait DeviceHandler: Send + Sync + 'static {
    fn handle(self: Arc<Self>, arrival: NewConnection)
    -> impl Future<Output = ()> + Send + 'static;
}

/// Takes framed connections until `closing`.
pub async fn take_framed(
    port: Port,
    role: Role,
    byte_order: ByteOrder,
    host: Arc<impl DeviceHandler>,
    closing: CancellationToken,
    tasks: TaskTracker,
) {
    let refusal = |why: &str| {
        let mut frame = BytesMut::new();
        FrameCodec(byte_order)
            .encode(closing_alert(why), &mut frame)
            .expect("an alert fits in a frame");
        frame.to_vec()
    };
    let handle = move |stream, peer| {
        let link = Link::Tcp(Framed::with_capacity(
            stream,
            FrameCodec(byte_order),
            BUFFER,
        ));
        host.clone().handle(NewConnection {
            link,
            peer,
            role,
            secret: None,
        })
    };
    port.serve(&closing, &tasks, refusal, handle).await;
}

/// Takes each request for a WebSocket as a device, and leaves the others to these routes.
pub fn take_websockets(
    routes: Router,
    host: Arc<impl DeviceHandler>,
    tasks: TaskTracker,
) -> Router {
    let intercept = move |Extension(peer): Extension<Peer>, request: Request, next: Next| {
        upgrade_or_pass_on(request, next, peer, host.clone(), tasks.clone())
    };
    routes.layer(middleware::from_fn(intercept))
}

async fn upgrade_or_pass_on(
    request: Request,
    next: Next,
    peer: Peer,
    host: Arc<impl DeviceHandler>,
    tasks: TaskTracker,
) -> Response {
    let wants_websocket = request
        .headers()
        .get(UPGRADE)
        .is_some_and(|protocol| protocol.as_bytes().eq_ignore_ascii_case(b"websocket"));
    if !wants_websocket {
        return next.run(request).await;
    }
    let remote = peer.remote;
    match upgrade(request, peer, host, tasks).await {
        Ok(response) => response,
        Err((status, cause)) => {
            if REFUSALS.allows() {
                tracing::warn!(peer = %remote, cause, "refused a WebSocket");
            }
            (status, cause).into_response()
        }
    }
}

async fn upgrade(
    request: Request,
    peer: Peer,
    host: Arc<impl DeviceHandler>,
    tasks: TaskTracker,
) -> Result<Response, (StatusCode, String)> {
    let (mut parts, _) = request.into_parts();
    let headers = &parts.headers;
    if net::is_from_another_site(headers)
        || headers.contains_key(ORIGIN) && !net::names_this_machine(headers)
    {
        return Err((
            StatusCode::FORBIDDEN,
            "a web page may not connect as a device; send no Origin header".to_owned(),
        ));
    }
    let secret = headers
        .get(SECRET_HEADER)
        .and_then(|secret| secret.to_str().ok())
        .map(SecretString::from);
    let upgrade = WebSocketUpgrade::from_request_parts(&mut parts, &()).await;
    let upgrade = upgrade.map_err(|rejection| (rejection.status(), rejection.body_text()))?;
    Ok(upgrade
        .read_buffer_size(BUFFER)
        .max_message_size(MAX_MESSAGE)
        .max_frame_size(MAX_MESSAGE)
        .on_upgrade(move |socket| {
            tasks.track_future(host.handle(NewConnection {
                link: Link::WebSocket(Box::new(socket)),
                peer,
                role: Role::Poi,
                secret,
            }))
        }))
}
