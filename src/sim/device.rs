//! The behaviour that the POI and the probe share: connecting, identifying themselves and answering requests.

use std::{convert::Infallible, time::Duration};

use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use tokio::{sync::Notify, time::sleep};

use super::link::{DaemonLink, LinkError, Target};
use crate::{
    model::{Credentials, PoiId, Role, Status},
    protocol::{self, Answer, Envelope, Header, Mid, StartPayment},
    text::printable,
};

const RECONNECT_PAUSE: Duration = Duration::from_millis(250);

/// The error codes of the vendor's Android client.
pub const FORMAT_ERROR: u32 = 0x10;
pub const RUNTIME_ERROR: u32 = 0x20;
pub const INTERNAL_ERROR: u32 = u32::MAX;

pub fn error(code: u32, message: impl ToString) -> Status {
    Status { code, message: Some(message.to_string()) }
}

pub enum Reaction {
    Reply(Status),
    /// Holds the reply back until the next request comes.
    ReplyLate(Status),
    Alert(Status),
    Ignore,
    Disconnect,
}

impl From<Result<(), Status>> for Reaction {
    fn from(result: Result<(), Status>) -> Self {
        Self::Reply(result.err().unwrap_or_default())
    }
}

/// The request handlers of a simulated device. A new request cancels the handler of the previous one.
pub trait SimulatedDevice {
    async fn log_in(&mut self, credentials: Credentials) -> Result<(), Status>;
    async fn start_payment(&mut self, request: StartPayment) -> Reaction;
}

/// Serves the daemon's requests and reconnects whenever the connection ends, so it never returns.
/// `identified` is notified after each reply, the first of which carries the device's ID.
pub async fn stay_connected(
    mut device: impl SimulatedDevice,
    role: Role,
    id: &PoiId,
    target: &Target,
    identified: Option<&Notify>,
) {
    let (host, port, mut last_cause) = (&target.host, target.port(role), String::new());
    loop {
        let Err(cause) = async {
            let link = DaemonLink::connect(target, role).await?;
            tracing::debug!(poi_id = %id, "the simulated {} connected to {host}:{port}", role.noun());
            DeviceSession { link, role, id, secret: target.secret.as_ref(), identified }
                .serve(&mut device)
                .await
        }
        .await;
        let cause = printable(&cause.to_string()).into_owned();
        if cause != last_cause {
            tracing::warn!(poi_id = %id, "the simulated {} is off {host}:{port} and keeps trying: {cause}", role.noun());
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
    secret: Option<&'a SecretString>,
    identified: Option<&'a Notify>,
}

impl DeviceSession<'_> {
    async fn serve(mut self, device: &mut impl SimulatedDevice) -> Result<Infallible, LinkError> {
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
    async fn perform(&mut self, reaction: Reaction, request: Header) -> Result<RawRequest, LinkError> {
        match reaction {
            Reaction::Reply(status) => self.reply(request, status).await?,
            Reaction::ReplyLate(status) => {
                let next = self.receive().await?;
                return self.reply(request, status).await.map(|()| next);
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
                Err(cause) => self.link.send(protocol::alert(error(FORMAT_ERROR, cause))).await?,
            }
        };
        if request.header.mid == Mid::ALERT {
            let status = payload::<Answer>(&request).map_or_else(|error| error, |alert| alert.status);
            return Err(format!("the daemon sent an alert, {status}").into());
        }
        Ok(request)
    }

    async fn reply(&mut self, request: Header, status: Status) -> Result<(), LinkError> {
        let mut answer = Answer::from(status);
        if request.mid == Mid::IDENTIFY {
            (answer.poi_id, answer.device_type) = (Some(self.id.to_string()), Some(self.role.to_string()));
            answer.device_secret = self.secret.map(|secret| secret.expose_secret().to_owned());
        }
        self.link.send(Envelope::json(Header { mid: request.mid.reply(), ..request }, Some(answer))).await?;
        self.identified.inspect(|identified| identified.notify_one());
        Ok(())
    }
}

async fn react(device: &mut impl SimulatedDevice, request: &RawRequest) -> Reaction {
    let reaction = async {
        Ok(match request.header.mid {
            Mid::IDENTIFY => Ok(()).into(),
            Mid::CREDENTIALS => device.log_in(payload(request)?).await.into(),
            Mid::START_PAYMENT => device.start_payment(payload(request)?).await,
            Mid(unknown) => Reaction::Alert(error(FORMAT_ERROR, format!("unknown message {unknown}"))),
        })
    };
    reaction.await.unwrap_or_else(Reaction::Reply)
}

fn payload<T: DeserializeOwned>(request: &RawRequest) -> Result<T, Status> {
    let json = request.payload.as_deref().map_or("{}", RawValue::get);
    serde_json::from_str(json).map_err(|cause| error(FORMAT_ERROR, cause))
}
