//! A handle for sending requests to a connected device.

use std::net::SocketAddr;
use std::sync::Arc;

use tokio::sync::{mpsc, oneshot};

use crate::{
    model::{Connection, Reason, ReasonCode, Role, Status},
    net::DeviceTrust,
    protocol::{Answer, DeviceFeatures, Request},
};

/// A device is asked one thing at a time, so this only fills if it has stopped reading.
const QUEUE: usize = 8;

pub type RequestOutcome = Result<Answer, RequestError>;

pub(super) enum DeviceCommand {
    Ask {
        request: Box<Request>,
        sent: oneshot::Sender<()>,
        outcome: oneshot::Sender<RequestOutcome>,
    },
    Close(String),
}

/// How a request ends, if not with its reply.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum RequestError {
    Disconnected(String),
    Alert(Status),
    Protocol(String),
}

impl RequestError {
    pub fn reason(&self, device: Role) -> Reason {
        let device = device.noun();
        match self {
            Self::Disconnected(cause) => {
                ReasonCode::Disconnected.because(format!("the {device} is gone: {cause}"))
            }
            Self::Alert(status) => {
                ReasonCode::Alert.because(format!("the {device} sent an alert with {status}"))
            }
            Self::Protocol(cause) => ReasonCode::ProtocolError
                .because(format!("the {device} broke the protocol: {cause}")),
        }
    }
}

#[derive(Clone)]
pub struct Device {
    pub role: Role,
    pub connection: Connection,
    /// Our address, as this device reached it.
    pub reached_at: SocketAddr,
    pub trust: DeviceTrust,
    pub features: Arc<DeviceFeatures>,
    commands: mpsc::Sender<DeviceCommand>,
}

/// Two handles are equal if they are for the same connection.
impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        self.commands.same_channel(&other.commands)
    }
}

impl Device {
    pub(super) fn new(
        role: Role,
        connection: Connection,
        reached_at: SocketAddr,
        trust: DeviceTrust,
    ) -> (Self, mpsc::Receiver<DeviceCommand>) {
        let (commands, receiver) = mpsc::channel(QUEUE);
        let device = Self {
            role,
            connection,
            reached_at,
            trust,
            features: Arc::default(),
            commands,
        };
        (device, receiver)
    }

    pub(super) fn ask(&self, request: Request) -> Pending {
        let (sent, is_sent) = oneshot::channel();
        let (outcome, receiver) = oneshot::channel();
        let command = DeviceCommand::Ask {
            request: Box::new(request),
            sent,
            outcome,
        };
        // A command that cannot be queued is dropped, which `Pending` takes for a lost connection.
        self.commands.try_send(command).ok();
        Pending {
            sent: Some(is_sent),
            receiver,
            outcome: None,
        }
    }

    /// Closes the connection, telling the device why.
    pub(super) fn close(&self, why: String) {
        self.commands.try_send(DeviceCommand::Close(why)).ok();
    }

    pub async fn disconnected(&self) {
        self.commands.closed().await;
    }
}

/// An open request. Dropping it closes the request, so that a late reply answers nothing.
pub struct Pending {
    sent: Option<oneshot::Receiver<()>>,
    receiver: oneshot::Receiver<RequestOutcome>,
    outcome: Option<RequestOutcome>,
}

impl Pending {
    /// Resolves when the request is on the wire, or never will be.
    pub async fn sent(&mut self) {
        if let Some(sent) = self.sent.take() {
            sent.await.ok();
        }
    }

    /// Waits for the request to end. May be called again, also after it was cancelled.
    pub async fn outcome(&mut self) -> &RequestOutcome {
        let outcome = match self.outcome.take() {
            Some(known) => known,
            None => (&mut self.receiver).await.unwrap_or_else(|_| {
                Err(RequestError::Disconnected(
                    "its connection has closed".to_owned(),
                ))
            }),
        };
        self.outcome.insert(outcome)
    }

    /// The reply, if one has been seen.
    pub fn answer(&self) -> Option<&Answer> {
        self.outcome.as_ref()?.as_ref().ok()
    }

    pub fn status(&self) -> Option<&Status> {
        Some(&self.answer()?.status)
    }
}
