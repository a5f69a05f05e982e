//! One device's connection, from the request for its ID to its end.

pub mod admission;
pub mod link;
pub mod listener;
mod secrets;

use std::{convert::Infallible, future::pending, pin::pin, sync::Arc};

use secrecy::{ExposeSecret, SecretString};
use tokio::{
    sync::{mpsc, oneshot},
    time::{Instant, MissedTickBehavior, interval_at, timeout},
};
use tracing::{Instrument, field};

use super::{
    Bench, DeviceHandler, Lab, NewConnection,
    bench::transcript::TranscriptLine,
    device::{Device, DeviceCommand, RequestError, RequestOutcome},
};
use crate::{
    emv::{MaskedText, Masking},
    model::{
        BenchAlert, Connection, Direction, MessagePayload, PoiId, Role, RunId, Timestamp, Transport,
    },
    net::{DeviceTrust, Peer, Throttle},
    protocol::{Answer, Conversation, Header, Incoming, Mid, Request, TRACE_FEATURE},
    text::excerpt,
};
use link::{CloseReason, Link, Received};
use secrets::Secrets;

/// A WebSocket is dead when it has left this many pings in a row unanswered.
const MAX_PINGS: u32 = 2;

/// Limits the log lines about refused connections, which a peer can cause at will.
static REFUSALS: Throttle = Throttle::new();

impl DeviceHandler for Lab {
    async fn handle(
        self: Arc<Self>,
        NewConnection {
            link,
            peer,
            role,
            secret,
        }: NewConnection,
    ) {
        let span = tracing::error_span!("device", peer = %peer.remote, poi_id = field::Empty, role = field::Empty);
        let secrets = Secrets::of(self.admission.secret());
        let mut session = DeviceConnection {
            lab: self,
            link,
            conversation: Conversation::new(),
            attachment: None,
            secrets,
            pings: 0,
            warnings: Throttle::new(),
        };
        async move {
            // This future and the closing one are boxed, so that an idle connection does not keep
            // their memory.
            let reason = match Box::pin(session.identify(role, &peer, secret)).await {
                Ok(identity) => session.serve_bench(identity, &peer).await,
                Err(reason) => reason,
            };
            match reason {
                _ if session.attachment.is_none() && !REFUSALS.allows() => {}
                CloseReason::Unreadable(_) | CloseReason::ClosedByUs(_)
                    if !session.lab.closing.is_cancelled() =>
                {
                    tracing::warn!(
                        run = session.run(),
                        cause = reason.to_string(),
                        "closing the connection"
                    );
                }
                _ => tracing::info!(
                    run = session.run(),
                    cause = reason.to_string(),
                    "disconnected"
                ),
            }
            session.fail_requests(&match reason {
                CloseReason::Unreadable(_) => RequestError::Protocol(reason.to_string()),
                _ => RequestError::Disconnected(reason.to_string()),
            });
            Box::pin(session.link.close(&reason)).await;
        }
        .instrument(span)
        .await;
    }
}

struct Identity {
    id: PoiId,
    role: Role,
    trust: DeviceTrust,
    traces: bool,
}

struct DeviceConnection {
    lab: Arc<Lab>,
    link: Link,
    conversation: Conversation<oneshot::Sender<RequestOutcome>>,
    /// Known once the device has said who it is.
    attachment: Option<(Arc<Bench>, Role)>,
    secrets: Secrets,
    /// Pings sent since the device was last heard.
    pings: u32,
    warnings: Throttle,
}

impl DeviceConnection {
    async fn identify(
        &mut self,
        listener_role: Role,
        peer: &Peer,
        secret: Option<SecretString>,
    ) -> Result<Identity, CloseReason> {
        let lab = self.lab.clone();
        let (slot, limit) = (lab.unidentified.enter(), lab.timeouts.identify);
        let asking = async {
            let (outcome, mut answered) = oneshot::channel();
            self.ask(&Request::Identify, outcome).await?;
            loop {
                let received = self.link.receive().await?;
                self.receive(received);
                if let Ok(outcome) = answered.try_recv() {
                    return Ok::<_, CloseReason>(outcome);
                }
            }
        };
        let outcome = tokio::select! {
            outcome = timeout(limit.0, asking) => {
                outcome.map_err(|_| CloseReason::ClosedByUs(format!("no reply to 1001 (get POI ID) within {limit}")))??
            }
            () = slot.evicted.cancelled() => {
                return Err(CloseReason::ClosedByUs("too many connections have given no ID; see limits.unidentified_connections".to_owned()));
            }
            () = lab.closing.cancelled() => return Err(stopping()),
        };
        let admit = || {
            let answer = outcome.map_err(|error| error.reason(listener_role).message)?;
            let (id, role) = identity(&answer, listener_role)?;
            let secret = secret
                .as_ref()
                .map(ExposeSecret::expose_secret)
                .or(answer.device_secret.as_deref());
            let traces = role == Role::Probe
                && answer
                    .features
                    .iter()
                    .flatten()
                    .any(|feature| feature == TRACE_FEATURE);
            Ok(Identity {
                trust: lab.admission.check(&id, peer, secret)?,
                id,
                role,
                traces,
            })
        };
        admit().map_err(CloseReason::ClosedByUs)
    }

    /// The run that holds this device's bench, for the log.
    fn run(&self) -> Option<field::DisplayValue<RunId>> {
        self.attachment
            .as_ref()?
            .0
            .queue
            .holder()
            .map(field::display)
    }

    async fn serve_bench(
        &mut self,
        Identity {
            id,
            role,
            trust,
            traces,
        }: Identity,
        peer: &Peer,
    ) -> CloseReason {
        tracing::Span::current()
            .record("poi_id", id.as_str())
            .record("role", field::display(role));
        let bench = self.lab.known_bench(&id);
        let connection = Connection {
            transport: self.link.transport(),
            peer: peer.remote,
            since: Timestamp::now(),
        };
        let (mut device, mut commands) = Device::new(role, connection, peer.local, trust);
        device.traces = traces;
        // An ordinary probe need not answer a payment in which its card was not read.
        if role == Role::Poi || traces {
            self.conversation.must_answer = &[Mid::START_PAYMENT, Mid::REMOVE_CARD];
        }
        self.attachment = Some((bench.clone(), role));
        let admission = async {
            Box::pin(bench.admit(&device)).await;
            pending().await
        };
        let reason = tokio::select! {
            Err(reason) = self.serve(&mut commands) => reason,
            never = admission => never,
        };
        // This comes before the requests fail, so that nobody who sees that takes the bench for
        // ready.
        bench.detach(&device);
        reason
    }

    async fn serve(
        &mut self,
        commands: &mut mpsc::Receiver<DeviceCommand>,
    ) -> Result<Infallible, CloseReason> {
        let every = self.lab.devices.keep_alive.0;
        let mut keep_alive = interval_at(Instant::now() + every, every);
        keep_alive.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let (closing, has_pings) = (
            self.lab.closing.clone(),
            self.link.transport() == Transport::WebSocket,
        );
        let mut closing = pin!(closing.cancelled());
        loop {
            tokio::select! {
                received = self.link.receive() => self.receive(received?),
                Some(command) = commands.recv() => self.execute(command).await?,
                _ = keep_alive.tick(), if has_pings => self.ping().await?,
                () = &mut closing => return Err(stopping()),
            }
        }
    }

    async fn execute(&mut self, command: DeviceCommand) -> Result<(), CloseReason> {
        match command {
            DeviceCommand::Close(why) => Err(CloseReason::ClosedByUs(why)),
            DeviceCommand::Ask {
                request,
                sent,
                outcome,
            } => {
                self.ask(&request, outcome).await?;
                sent.send(()).ok();
                Ok(())
            }
        }
    }

    async fn ask(
        &mut self,
        request: &Request,
        outcome: oneshot::Sender<RequestOutcome>,
    ) -> Result<(), CloseReason> {
        // A request that nobody waits for any more must not start a payment.
        if outcome.is_closed() {
            return Ok(());
        }
        self.conversation.forget(oneshot::Sender::is_closed);
        if self.conversation.is_out_of_step() {
            let why = "its replies have no xid, and one is missing, so they cannot be told apart; connect again";
            return Err(CloseReason::ClosedByUs(why.to_owned()));
        }
        let header = self.conversation.open(request.mid(), outcome);
        self.secrets.learn(request);
        self.transcribe(Direction::ToDevice, Some(header), None, |masking| {
            request.redacted(masking)
        });
        timeout(
            self.lab.timeouts.reply.0,
            self.link.send(request.json(header)),
        )
        .await
        .map_err(|_| not_reading())?
    }

    async fn ping(&mut self) -> Result<(), CloseReason> {
        self.conversation.forget(oneshot::Sender::is_closed);
        // A terminal may have no time for pings in mid-payment, and the payment has a limit of its
        // own.
        if !self.conversation.is_open(Mid::START_PAYMENT) {
            self.pings += 1;
        }
        if self.pings > MAX_PINGS {
            return Err(CloseReason::Lost("it does not answer pings".to_owned()));
        }
        timeout(self.lab.timeouts.reply.0, self.link.ping())
            .await
            .map_err(|_| not_reading())?
    }

    fn receive(&mut self, received: Received) {
        self.pings = 0;
        let Received::Message(json) = received else {
            return;
        };
        self.conversation.forget(oneshot::Sender::is_closed);
        match Incoming::parse(&json) {
            Ok(Incoming {
                header,
                payload: mut answer,
            }) => {
                answer.status.message = answer.status.message.map(|text| self.secrets.scrub(&text));
                self.receive_answer(header, answer);
            }
            Err(error) => {
                let cause = format!(
                    "a message cannot be read: {}",
                    self.secrets.scrub(&error.to_string())
                );
                if self.warnings.allows() {
                    tracing::warn!(run = self.run(), cause, "protocol error");
                }
                let unreadable = |_| MessagePayload {
                    unreadable: Some(MaskedText::withheld(&json)),
                    ..MessagePayload::default()
                };
                self.transcribe(Direction::FromDevice, None, Some(&cause), unreadable);
                self.fail_requests(&RequestError::Protocol(cause));
            }
        }
    }

    fn receive_answer(&mut self, header: Header, answer: Answer) {
        let waiter = self.conversation.answer(header);
        let is_stray = waiter.is_none() && header.mid != Mid::ALERT;
        let short =
            |text: &Option<String>| text.as_deref().map(|text| excerpt(text, 128).into_owned());
        self.transcribe(
            Direction::FromDevice,
            Some(header),
            is_stray.then_some("answers no open request"),
            |_| MessagePayload {
                status: Some(answer.status.clone()),
                poi_id: short(&answer.poi_id),
                device_type: short(&answer.device_type),
                ..MessagePayload::default()
            },
        );
        if let Some(waiter) = waiter {
            waiter.send(Ok(answer)).ok();
        } else if is_stray {
            if self.warnings.allows() {
                let (mid, xid) = (header.mid.0, header.xid.map(|xid| xid.0));
                tracing::warn!(
                    run = self.run(),
                    mid,
                    xid,
                    "a message answers no open request"
                );
            }
        } else {
            if self.warnings.allows() {
                tracing::warn!(
                    run = self.run(),
                    status = answer.status.to_string(),
                    "alert"
                );
            }
            if self.fail_requests(&RequestError::Alert(answer.status.clone())) == 0
                && let Some((bench, device)) = &self.attachment
            {
                bench.show_alert(BenchAlert {
                    at: Timestamp::now(),
                    device: *device,
                    status: answer.status,
                });
            }
        }
    }

    /// Ends every open request, and returns how many there were.
    fn fail_requests(&mut self, error: &RequestError) -> usize {
        let waiters = self.conversation.abort().into_iter();
        waiters
            .filter_map(|waiter| waiter.send(Err(error.clone())).ok())
            .count()
    }

    fn transcribe(
        &self,
        direction: Direction,
        header: Option<Header>,
        note: Option<&str>,
        payload: impl FnOnce(Masking) -> MessagePayload,
    ) {
        if let Some((bench, device)) = &self.attachment {
            bench.transcript.add(
                TranscriptLine {
                    poi_id: &bench.id,
                    device: *device,
                    direction,
                    header,
                    note,
                },
                payload,
            );
        }
    }
}

/// The POI ID and the role that a device states.
fn identity(answer: &Answer, listener_role: Role) -> Result<(PoiId, Role), String> {
    if answer.status.code != 0 {
        return Err(format!(
            "1001 (get POI ID) was answered with {}",
            answer.status
        ));
    }
    let id = answer
        .poi_id
        .as_ref()
        .ok_or("the reply to 1001 (get POI ID) has no poi_id")?;
    let role = answer
        .device_type
        .as_ref()
        .filter(|role| !role.is_empty())
        .map_or(Ok(listener_role), |role| role.parse());
    Ok((
        id.parse::<PoiId>().map_err(|error| error.to_string())?,
        role.map_err(|error| error.to_string())?,
    ))
}

fn stopping() -> CloseReason {
    CloseReason::ClosedByUs("the daemon is stopping".to_owned())
}

fn not_reading() -> CloseReason {
    CloseReason::Lost("it does not read what it is sent".to_owned())
}
