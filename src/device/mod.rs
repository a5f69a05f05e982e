//! The devices' side of the protocol, which the simulator, the probe and `swittest poi` share:
//! connecting to the daemon, giving an ID, answering requests and calling Switcloud.

mod backend;
mod link;

pub use backend::{Backend, FetchedPayment, PaymentWrite, http_client};
pub use link::{Ports, Target};

use std::{convert::Infallible, time::Duration};

use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use tokio::{sync::Notify, time::sleep};

use self::link::{DaemonLink, LinkError};
use crate::{
    model::{Credentials, PoiId, Role, Status},
    protocol::{self, Answer, DeviceFeatures, Envelope, Header, Mid, StartPayment},
    text::printable,
};

const RECONNECT_PAUSE: Duration = Duration::from_millis(250);

/// The error codes of the vendor's Android client.
pub const FORMAT_ERROR: u32 = 0x10;
pub const RUNTIME_ERROR: u32 = 0x20;
pub const INTERNAL_ERROR: u32 = u32::MAX;

pub fn error(code: u32, message: impl ToString) -> Status {
    Status {
        code,
        message: Some(message.to_string()),
    }
}

pub enum Reaction {
    Reply(Box<Answer>),
    /// Holds the reply back until the next request comes.
    ReplyLate(Status),
    Alert(Status),
    Ignore,
    Disconnect,
}

impl From<Result<(), Status>> for Reaction {
    fn from(result: Result<(), Status>) -> Self {
        Self::Reply(Box::new(result.err().unwrap_or_default().into()))
    }
}

/// The request handlers of a device. A new request cancels the handler of the previous one.
pub trait Responder {
    fn features(&self) -> DeviceFeatures {
        DeviceFeatures::default()
    }

    async fn log_in(&mut self, _: Credentials) -> Result<(), Status> {
        Err(error(FORMAT_ERROR, "this device takes no credentials"))
    }

    async fn start_payment(&mut self, request: StartPayment) -> Reaction;

    /// Also called, and its result ignored, when the daemon has given a payment up: it asks for the
    /// ID, or is gone.
    fn remove_card(&mut self) -> Reaction {
        unknown(Mid::REMOVE_CARD)
    }
}

fn unknown(Mid(mid): Mid) -> Reaction {
    Reaction::Alert(error(FORMAT_ERROR, format!("unknown message {mid}")))
}

/// Serves the daemon's requests and reconnects whenever the connection ends, so it never returns.
/// `identified` is notified after each reply, the first of which carries the device's ID.
pub async fn stay_connected<D: Responder>(
    mut device: D,
    role: Role,
    id: &PoiId,
    target: &Target,
    identified: Option<&Notify>,
) {
    let host = &target.host;
    let port = target.port(role);
    let what = role.noun();
    let mut last_cause = String::new();
    loop {
        let connect_and_serve = async {
            let link = DaemonLink::connect(target, role).await?;
            tracing::debug!(poi_id = %id, "the {what} connected to {host}:{port}");
            let session = DeviceSession {
                link,
                role,
                id,
                features: device.features(),
                secret: target.secret.as_ref(),
                identified,
            };
            session.serve(&mut device).await
        };
        let Err(cause) = connect_and_serve.await;
        device.remove_card();
        let cause = printable(&cause.to_string()).into_owned();
        if cause != last_cause {
            tracing::warn!(
                poi_id = %id,
                "the {what} is off {host}:{port} and keeps trying: {cause}"
            );
            last_cause = cause;
        }
        sleep(RECONNECT_PAUSE).await;
    }
}

type RawRequest = Envelope<Box<RawValue>>;

struct DeviceSession<'a> {
    link: DaemonLink,
    role: Role,
    id: &'a PoiId,
    features: DeviceFeatures,
    secret: Option<&'a SecretString>,
    identified: Option<&'a Notify>,
}

impl DeviceSession<'_> {
    async fn serve(mut self, device: &mut impl Responder) -> Result<Infallible, LinkError> {
        let mut request = self.receive().await?;
        loop {
            request = tokio::select! {
                biased;
                reaction = react(device, &request) => self.perform(reaction, request.header).await?,
                newer = self.receive() => newer?,
            };
        }
    }

    /// Carries out a reaction, and then returns the next request.
    async fn perform(
        &mut self,
        reaction: Reaction,
        request: Header,
    ) -> Result<RawRequest, LinkError> {
        match reaction {
            Reaction::Reply(answer) => self.reply(request, *answer).await?,
            Reaction::ReplyLate(status) => {
                let next = self.receive().await?;
                self.reply(request, status.into()).await?;
                return Ok(next);
            }
            Reaction::Alert(status) => self.link.send(protocol::alert(status)).await?,
            Reaction::Ignore => {}
            Reaction::Disconnect => return Err("a simulated fault".into()),
        }
        self.receive().await
    }

    async fn receive(&mut self) -> Result<RawRequest, LinkError> {
        let request: RawRequest = loop {
            match serde_json::from_slice(&self.link.receive().await?) {
                Ok(request) => break request,
                Err(cause) => {
                    let alert = protocol::alert(error(FORMAT_ERROR, cause));
                    self.link.send(alert).await?;
                }
            }
        };
        if request.header.mid == Mid::ALERT {
            let status = match payload::<Answer>(&request) {
                Ok(alert) => alert.status,
                Err(unreadable) => unreadable,
            };
            return Err(format!("the daemon sent an alert, {status}").into());
        }
        Ok(request)
    }

    async fn reply(&mut self, request: Header, mut answer: Answer) -> Result<(), LinkError> {
        if request.mid == Mid::IDENTIFY {
            answer.poi_id = Some(self.id.to_string());
            answer.device_type = Some(self.role.to_string());
            self.features.write(&mut answer);
            answer.device_secret = self.secret.map(|secret| secret.expose_secret().to_owned());
        }
        let header = Header {
            mid: request.mid.reply(),
            ..request
        };
        self.link.send(Envelope::json(header, Some(answer))).await?;
        if let Some(identified) = self.identified {
            identified.notify_one();
        }
        Ok(())
    }
}

/// Calls the request's handler. A `Mid` that is not listed here gets an alert.
async fn react(device: &mut impl Responder, request: &RawRequest) -> Reaction {
    let reaction = async {
        Ok(match request.header.mid {
            Mid::IDENTIFY => {
                device.remove_card();
                Ok(()).into()
            }
            Mid::CREDENTIALS => device.log_in(payload(request)?).await.into(),
            Mid::START_PAYMENT => device.start_payment(payload(request)?).await,
            Mid::REMOVE_CARD => device.remove_card(),
            other => unknown(other),
        })
    };
    reaction.await.unwrap_or_else(|status| Err(status).into())
}

fn payload<T: DeserializeOwned>(request: &RawRequest) -> Result<T, Status> {
    let json = request.payload.as_deref().map_or("{}", RawValue::get);
    serde_json::from_str(json).map_err(|cause| error(FORMAT_ERROR, cause))
}
