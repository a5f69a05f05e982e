//! One device's connection, from the request for its ID to its end.

mod identity;
pub mod link;
pub mod listener;
mod secrets;

use std::{convert::Infallible, future::pending, pin::pin, sync::Arc};

use secrecy::SecretString;
use tokio::{
    sync::{mpsc, oneshot},
    time::{Instant, MissedTickBehavior, interval_at, timeout},
};
use tracing::{Instrument, field};

use super::{
    bench::{Bench, transcript::TranscriptLine},
    device::{Device, DeviceCommand, RequestError, RequestOutcome},
    registry::Lab,
};
use crate::{
    emv::{MaskedText, Masking},
    model::{
        BenchAlert, Connection, Direction, MessagePayload, Role, RunId, Status, Timestamp,
        Transport,
    },
    net::{Peer, Throttle},
    protocol::{Answer, Conversation, Header, Incoming, Mid, Request},
    text::excerpt,
};
use identity::DeviceIdentity;
use link::{CloseReason, Link, Received};
use listener::{DeviceHandler, NewConnection};
use secrets::SentSecrets;

/// A WebSocket is dead when it has left this many pings in a row unanswered.
const MAX_PINGS: u32 = 2;

/// Limits the log lines about refused connections, which a peer can cause at will.
static REFUSALS: Throttle = Throttle::new();

impl DeviceHandler for Lab {
    async fn handle(self: Arc<Self>, arrival: NewConnection) {
        let NewConnection {
            link,
            peer,
            role,
            secret,
        } = arrival;
        let span = tracing::error_span!(
            "device",
            peer = %peer.remote,
            poi_id = field::Empty,
            role = field::Empty
        );
        let secrets = SentSecrets::of(self.admission.secret());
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
            session.log_end(&reason);
            let error = match reason {
                CloseReason::Unreadable(_) => RequestError::Protocol(reason.to_string()),
                _ => RequestError::Disconnected(reason.to_string()),
            };
            session.fail_requests(&error);
            Box::pin(session.link.close(&reason)).await;
        }
        .instrument(span)
        .await;
    }
}

/// A device's bench, and its role there.
struct BenchAttachment {
    bench: Arc<Bench>,
    role: Role,
}

struct DeviceConnection {
    lab: Arc<Lab>,
    link: Link,
    conversation: Conversation<oneshot::Sender<RequestOutcome>>,
    /// Known once the device has said who it is.
    attachment: Option<BenchAttachment>,
    secrets: SentSecrets,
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
    ) -> Result<DeviceIdentity, CloseReason> {
        let lab = self.lab.clone();
        let slot = lab.unidentified.enter();
        let limit = lab.timeouts.identify;
        let in_time = tokio::select! {
            in_time = timeout(limit.0, self.ask_for_id()) => in_time,
            () = slot.evicted.cancelled() => return Err(too_many_unidentified()),
            () = lab.closing.cancelled() => return Err(stopping()),
        };
        let Ok(outcome) = in_time else {
            let why = format!("no reply to 1001 (get POI ID) within {limit}");
            return Err(CloseReason::ClosedByUs(why));
        };
        let answer = outcome?
            .map_err(|error| CloseReason::ClosedByUs(error.reason(listener_role).message))?;
        DeviceIdentity::admit(
            &answer,
            listener_role,
            secret.as_ref(),
            peer,
            &lab.admission,
        )
        .map_err(CloseReason::ClosedByUs)
    }

    async fn ask_for_id(&mut self) -> Result<RequestOutcome, CloseReason> {
        let (outcome, mut answered) = oneshot::channel();
        self.ask(&Request::Identify, outcome).await?;
        loop {
            let received = self.link.receive().await?;
            self.receive(received);
            if let Ok(outcome) = answered.try_recv() {
                return Ok(outcome);
            }
        }
    }

    fn log_end(&self, reason: &CloseReason) {
        if self.attachment.is_none() && !REFUSALS.allows() {
            return;
        }
        let cause = reason.to_string();
        let is_our_doing = matches!(
            reason,
            CloseReason::Unreadable(_) | CloseReason::ClosedByUs(_)
        );
        if is_our_doing && !self.lab.closing.is_cancelled() {
            tracing::warn!(run = self.run(), cause, "closing the connection");
        } else {
            tracing::info!(run = self.run(), cause, "disconnected");
        }
    }

    /// The run that holds this device's bench, for the log.
    fn run(&self) -> Option<field::DisplayValue<RunId>> {
        let bench = &self.attachment.as_ref()?.bench;
        bench.queue.holder().map(field::display)
    }

    async fn serve_bench(&mut self, identity: DeviceIdentity, peer: &Peer) -> CloseReason {
        let DeviceIdentity {
            id,
            role,
            trust,
            features,
        } = identity;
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
        device.features = Arc::new(features);
        // An ordinary probe need not answer a payment in which its card was not read.
        if role == Role::Poi || device.features.traces {
            self.conversation.must_answer = &[Mid::START_PAYMENT, Mid::REMOVE_CARD];
        }
        self.attachment = Some(BenchAttachment {
            bench: bench.clone(),
            role,
        });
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
        let has_pings = self.link.transport() == Transport::WebSocket;
        let closing = self.lab.closing.clone();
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
            let why = "its replies have no xid, and one is missing, so they cannot be told apart; \
                       connect again";
            return Err(CloseReason::ClosedByUs(why.to_owned()));
        }
        let header = self.conversation.open(request.mid(), outcome);
        self.secrets.learn(request);
        self.transcribe(Direction::ToDevice, Some(header), None, |masking| {
            request.redacted(masking)
        });
        let sending = self.link.send(request.json(header));
        timeout(self.lab.timeouts.reply.0, sending)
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

    /// Passes a reply to the request that waits for it. The message log keeps only the keys that
    /// are copied here.
    fn receive_answer(&mut self, header: Header, answer: Answer) {
        let waiter = self.conversation.answer(header);
        let is_stray = waiter.is_none() && header.mid != Mid::ALERT;
        let short =
            |text: &Option<String>| text.as_deref().map(|text| excerpt(text, 128).into_owned());
        let payload = |_| MessagePayload {
            status: Some(answer.status.clone()),
            poi_id: short(&answer.poi_id),
            device_type: short(&answer.device_type),
            ..MessagePayload::default()
        };
        let note = is_stray.then_some("answers no open request");
        self.transcribe(Direction::FromDevice, Some(header), note, payload);
        if let Some(waiter) = waiter {
            waiter.send(Ok(answer)).ok();
        } else if header.mid == Mid::ALERT {
            self.receive_alert(answer.status);
        } else if self.warnings.allows() {
            let mid = header.mid.0;
            let xid = header.xid.map(|xid| xid.0);
            tracing::warn!(
                run = self.run(),
                mid,
                xid,
                "a message answers no open request"
            );
        }
    }

    /// An alert ends the open requests. If there are none, the bench shows it.
    fn receive_alert(&mut self, status: Status) {
        if self.warnings.allows() {
            tracing::warn!(run = self.run(), status = status.to_string(), "alert");
        }
        let ended = self.fail_requests(&RequestError::Alert(status.clone()));
        if ended == 0
            && let Some(BenchAttachment { bench, role }) = &self.attachment
        {
            bench.show_alert(BenchAlert {
                at: Timestamp::now(),
                device: *role,
                status,
            });
        }
    }

    /// Ends every open request, and returns how many there were.
    fn fail_requests(&mut self, error: &RequestError) -> usize {
        let mut ended = 0;
        for waiter in self.conversation.abort() {
            if waiter.send(Err(error.clone())).is_ok() {
                ended += 1;
            }
        }
        ended
    }

    fn transcribe(
        &self,
        direction: Direction,
        header: Option<Header>,
        note: Option<&str>,
        payload: impl FnOnce(Masking) -> MessagePayload,
    ) {
        let Some(BenchAttachment { bench, role }) = &self.attachment else {
            return;
        };
        let line = TranscriptLine {
            poi_id: &bench.id,
            device: *role,
            direction,
            header,
            note,
        };
        bench.transcript.add(line, payload);
    }
}

fn too_many_unidentified() -> CloseReason {
    let why = "too many connections have given no ID; see limits.unidentified_connections";
    CloseReason::ClosedByUs(why.to_owned())
}

fn stopping() -> CloseReason {
    CloseReason::ClosedByUs("the daemon is stopping".to_owned())
}

fn not_reading() -> CloseReason {
    CloseReason::Lost("it does not read what it is sent".to_owned())
}
