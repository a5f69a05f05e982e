//! The two routes by which a lab's host simulator passes on the terminal's requests.

use std::{io, net::SocketAddr, sync::Arc, time::Duration};

use axum::{
    Json, Router,
    body::to_bytes,
    extract::{Request, State},
    http::{StatusCode, header::ORIGIN},
    response::{IntoResponse, Response},
    routing::post,
};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use tokio::{
    sync::{Semaphore, mpsc, oneshot},
    time::timeout,
};
use tokio_util::{
    sync::CancellationToken,
    task::{AbortOnDropHandle, TaskTracker},
};

use crate::{
    emv::{Hex, mask_device_text},
    net::{self, BODY_WAIT, ConnectionLimit, ConnectionPolicy, Port},
};

const MAX_BODY: usize = 64 << 10;
const MAX_CONNECTIONS: usize = 256;
/// A payment has one authorization, and perhaps a reversal that is repeated.
const WAITING_CALLS: usize = 16;
const NO_PAYMENT: &str = "no payment is open";

/// Where the requests of the open payment go. It is closed when that payment ends.
type OpenPayment = Arc<Mutex<Option<mpsc::Sender<HostCall>>>>;

pub struct HostListener {
    pub address: SocketAddr,
    open_payment: OpenPayment,
    /// The cryptograms and the unpredictable numbers of the latest authorizations.
    pub(super) earlier_values: Vec<Vec<u8>>,
    _serving: AbortOnDropHandle<()>,
}

#[derive(Clone, Copy)]
pub enum HostRoute {
    Authorization,
    Reversal,
}

pub struct HostCall {
    pub route: HostRoute,
    /// An error says why the body cannot be read.
    pub message: Result<HostMessage, HostRefusal>,
    pub reply: oneshot::Sender<Result<HostReply, HostRefusal>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HostMessage {
    /// Field 55 of ISO 8583.
    pub icc_data: Hex,
    pub pan: Option<String>,
    /// In minor units.
    pub amount: Option<HostAmount>,
    pub pin_block: Option<Hex>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "the amount is a whole number of minor units")]
pub enum HostAmount {
    Number(u64),
    Digits(String),
}

#[skip_serializing_none]
#[derive(Default, Serialize)]
pub struct HostReply {
    pub response_code: Option<String>,
    pub icc_data: Option<Hex>,
}

#[derive(Clone, Serialize)]
pub struct HostRefusal {
    #[serde(skip)]
    pub status: StatusCode,
    pub error: String,
}

impl HostRefusal {
    pub fn new(status: StatusCode, why: &str) -> Self {
        Self {
            status,
            error: mask_device_text(why),
        }
    }
}

impl IntoResponse for HostRefusal {
    fn into_response(self) -> Response {
        (self.status, Json(&self)).into_response()
    }
}

impl HostListener {
    pub fn bind(address: SocketAddr) -> io::Result<Self> {
        let limit = ConnectionLimit {
            name: "the limit on a host's connections",
            permits: Arc::new(Semaphore::new(MAX_CONNECTIONS)),
            reserved: None,
        };
        let policy = ConnectionPolicy {
            limits: vec![limit],
            keep_alive: Duration::from_secs(30),
        };
        let port = Port::bind(address, None, policy)?;
        let open_payment = OpenPayment::default();
        let route = |route| post(move |State(open), request| pass_on(route, open, request));
        let routes = Router::new()
            .route("/authorization", route(HostRoute::Authorization))
            .route("/reversal", route(HostRoute::Reversal))
            .with_state(open_payment.clone());
        let address = port.address;
        let serving = net::serve_http(port, routes, CancellationToken::new(), TaskTracker::new());
        Ok(Self {
            address,
            open_payment,
            earlier_values: Vec::new(),
            _serving: AbortOnDropHandle::new(tokio::spawn(serving)),
        })
    }

    /// The payment is open until the receiver is dropped.
    pub(super) fn open_payment(&self) -> mpsc::Receiver<HostCall> {
        let (calls, receiver) = mpsc::channel(WAITING_CALLS);
        *self.open_payment.lock() = Some(calls);
        receiver
    }
}

/// A request belongs to the payment that was open when it began, however long its body takes.
async fn pass_on(
    route: HostRoute,
    open_payment: OpenPayment,
    request: Request,
) -> Result<Json<HostReply>, HostRefusal> {
    if request.headers().contains_key(ORIGIN) {
        let why = "a web page may not speak for the host";
        return Err(HostRefusal::new(StatusCode::FORBIDDEN, why));
    }
    let calls = open_payment
        .lock()
        .clone()
        .filter(|calls| !calls.is_closed());
    let message = read_message(request).await;
    let (reply, replied) = oneshot::channel();
    if let Some(calls) = calls {
        let call = HostCall {
            route,
            message,
            reply,
        };
        if calls.send(call).await.is_ok()
            && let Ok(reply) = replied.await
        {
            return reply.map(Json);
        }
    }
    tracing::warn!("the host sent a request, and {NO_PAYMENT}");
    Err(HostRefusal::new(StatusCode::CONFLICT, NO_PAYMENT))
}

async fn read_message(request: Request) -> Result<HostMessage, HostRefusal> {
    let read = timeout(BODY_WAIT, to_bytes(request.into_body(), MAX_BODY)).await;
    let Ok(Ok(body)) = read else {
        let why = format!(
            "the body is larger than {} KiB, or broke off",
            MAX_BODY >> 10
        );
        return Err(HostRefusal::new(StatusCode::PAYLOAD_TOO_LARGE, &why));
    };
    let mut json = serde_json::Deserializer::from_slice(&body);
    serde_path_to_error::deserialize(&mut json)
        .map_err(|cause| HostRefusal::new(StatusCode::BAD_REQUEST, &cause.to_string()))
}
