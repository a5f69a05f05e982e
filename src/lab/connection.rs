//! One device's connection, from the question "who are you?" to its end.

use std::{convert::Infallible, future::pending, pin::pin, sync::Arc};

use tokio::{
    sync::{mpsc, oneshot},
    time::{Instant, MissedTickBehavior, interval_at, timeout},
};
use tracing::{Instrument, field};

use super::{
    Bench, Lab, Peer,
    device::{Command, Device, Outcome, Trouble},
    link::{Ending, Link, Received},
    secrets::Secrets,
    transcript::Line,
};
use crate::{
    emv::{Kept, Masking},
    model::{BenchAlert, Connection, Direction, MessagePayload, PoiId, Role, Timestamp, Transport},
    protocol::{Answer, Conversation, Header, Incoming, Mid, Request},
    text::excerpt,
};

/// A WebSocket is dead when it has left this many pings in a row unanswered.
const MAX_PINGS: u32 = 2;

pub async fn attend(lab: Arc<Lab>, link: Link, peer: Peer, role: Role) {
    let span =
        tracing::error_span!("device", peer = %peer.remote, poi_id = field::Empty, role = field::Empty);
    let mut session = Session {
        lab,
        link,
        conversation: Conversation::new(),
        seat: None,
        secrets: Secrets::default(),
        pings: 0,
    };
    async move {
        let ending = match session.identify(role).await {
            Ok((id, role)) => session.serve_bench(&id, role, peer).await,
            Err(ending) => ending,
        };
        match ending {
            Ending::Garbled(_) | Ending::Dismissed(_) if !session.lab.closing.is_cancelled() => {
                tracing::warn!(cause = ending.to_string(), "closing the connection");
            }
            _ => tracing::info!(cause = ending.to_string(), "disconnected"),
        }
        session.fail_requests(&match ending {
            Ending::Garbled(_) => Trouble::Protocol(ending.to_string()),
            _ => Trouble::Disconnected(ending.to_string()),
        });
        session.link.close(&ending).await;
    }
    .instrument(span)
    .await;
}

struct Session {
    lab: Arc<Lab>,
    link: Link,
    conversation: Conversation<oneshot::Sender<Outcome>>,
    /// Known once the device has said who it is.
    seat: Option<(Arc<Bench>, Role)>,
    secrets: Secrets,
    /// Pings sent since the device was last heard.
    pings: u32,
}

impl Session {
    async fn identify(&mut self, listener_role: Role) -> Result<(PoiId, Role), Ending> {
        let (closing, limit) = (self.lab.closing.clone(), self.lab.timeouts.identify);
        let asking = async {
            let (outcome, mut answered) = oneshot::channel();
            self.ask(&Request::Identify, outcome).await?;
            loop {
                let received = self.link.receive().await?;
                self.hear(received);
                if let Ok(outcome) = answered.try_recv() {
                    return identity(outcome, listener_role).map_err(Ending::Dismissed);
                }
            }
        };
        match closing.run_until_cancelled(timeout(limit.0, asking)).await {
            Some(Ok(identity)) => identity,
            Some(Err(_)) => Err(Ending::Dismissed(format!("no reply to 1001 (get POI ID) within {limit}"))),
            None => Err(stopping()),
        }
    }

    async fn serve_bench(&mut self, id: &PoiId, role: Role, peer: Peer) -> Ending {
        tracing::Span::current().record("poi_id", id.as_str()).record("role", field::display(role));
        let bench = self.lab.bench_of_device(id);
        let connection =
            Connection { transport: self.link.transport(), peer: peer.remote, since: Timestamp::now() };
        let (device, mut commands) = Device::new(role, connection, peer.local);
        self.seat = Some((bench.clone(), role));
        let admission = async {
            bench.admit(&device).await;
            pending().await
        };
        let ending = tokio::select! {
            Err(ending) = self.serve(&mut commands) => ending,
            never = admission => never,
        };
        // Before anyone learns of the end, so that nobody takes the bench for ready.
        bench.unseat(&device);
        ending
    }

    async fn serve(&mut self, commands: &mut mpsc::Receiver<Command>) -> Result<Infallible, Ending> {
        let every = self.lab.devices.keep_alive.0;
        let mut keep_alive = interval_at(Instant::now() + every, every);
        keep_alive.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let (closing, has_pings) = (self.lab.closing.clone(), self.link.transport() == Transport::WebSocket);
        let mut closing = pin!(closing.cancelled());
        loop {
            tokio::select! {
                received = self.link.receive() => self.hear(received?),
                Some(command) = commands.recv() => self.obey(command).await?,
                _ = keep_alive.tick(), if has_pings => self.ping().await?,
                () = &mut closing => return Err(stopping()),
            }
        }
    }

    async fn obey(&mut self, command: Command) -> Result<(), Ending> {
        match command {
            Command::Dismiss(why) => Err(Ending::Dismissed(why)),
            Command::Ask { request, sent, outcome } => {
                self.ask(&request, outcome).await?;
                sent.send(()).ok();
                Ok(())
            }
        }
    }

    async fn ask(&mut self, request: &Request, outcome: oneshot::Sender<Outcome>) -> Result<(), Ending> {
        // Whoever has given up on a request has moved on, and it must not start a payment now.
        if outcome.is_closed() {
            return Ok(());
        }
        self.conversation.forget(oneshot::Sender::is_closed);
        let header = self.conversation.open(request.mid(), outcome);
        self.secrets.learn(request);
        self.transcribe(Direction::ToDevice, Some(header), None, |masking| request.redacted(masking));
        timeout(self.lab.timeouts.reply.0, self.link.send(request.json(header)))
            .await
            .map_err(|_| not_reading())?
    }

    async fn ping(&mut self) -> Result<(), Ending> {
        self.conversation.forget(oneshot::Sender::is_closed);
        // A terminal may have no time for pings in mid-payment, and the payment has a limit of its own.
        if !self.conversation.is_open(Mid::START_PAYMENT) {
            self.pings += 1;
        }
        if self.pings > MAX_PINGS {
            return Err(Ending::Lost("it does not answer pings".to_owned()));
        }
        timeout(self.lab.timeouts.reply.0, self.link.ping()).await.map_err(|_| not_reading())?
    }

    fn hear(&mut self, received: Received) {
        self.pings = 0;
        let Received::Message(json) = received else { return };
        self.conversation.forget(oneshot::Sender::is_closed);
        match Incoming::parse(&json) {
            Ok(Incoming { header, payload: mut answer }) => {
                answer.status.message = answer.status.message.map(|words| self.secrets.scrub(&words));
                self.hear_answer(header, answer);
            }
            Err(error) => {
                let cause = format!("a message cannot be read: {}", self.secrets.scrub(&error.to_string()));
                tracing::warn!(cause, "protocol error");
                let unreadable = |_| MessagePayload {
                    unreadable: Some(Kept::withheld(&json)),
                    ..MessagePayload::default()
                };
                self.transcribe(Direction::FromDevice, None, Some(&cause), unreadable);
                self.fail_requests(&Trouble::Protocol(cause));
            }
        }
    }

    fn hear_answer(&mut self, header: Header, answer: Answer) {
        let waiter = self.conversation.answer(header);
        let is_stray = waiter.is_none() && header.mid != Mid::ALERT;
        let short = |words: &Option<String>| words.as_deref().map(|words| excerpt(words, 128).into_owned());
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
            tracing::warn!(
                mid = header.mid.0,
                xid = header.xid.map(|xid| xid.0),
                "a message answers no open request"
            );
        } else {
            tracing::warn!(status = answer.status.to_string(), "alert");
            if self.fail_requests(&Trouble::Alert(answer.status.clone())) == 0
                && let Some((bench, device)) = &self.seat
            {
                bench.show_alert(BenchAlert { at: Timestamp::now(), device: *device, status: answer.status });
            }
        }
    }

    /// Ends every open request, and says how many there were.
    fn fail_requests(&mut self, trouble: &Trouble) -> usize {
        let waiters = self.conversation.abort().into_iter();
        waiters.filter_map(|waiter| waiter.send(Err(trouble.clone())).ok()).count()
    }

    fn transcribe(
        &self,
        direction: Direction,
        header: Option<Header>,
        note: Option<&str>,
        payload: impl FnOnce(Masking) -> MessagePayload,
    ) {
        if let Some((bench, device)) = &self.seat {
            bench
                .transcript
                .add(Line { poi_id: &bench.id, device: *device, direction, header, note }, payload);
        }
    }
}

/// Who a device says that it is.
fn identity(outcome: Outcome, listener_role: Role) -> Result<(PoiId, Role), String> {
    let answer = outcome.map_err(|trouble| trouble.reason(listener_role).message)?;
    if answer.status.code != 0 {
        return Err(format!("1001 (get POI ID) was answered with {}", answer.status));
    }
    let id = answer.poi_id.ok_or("the reply to 1001 (get POI ID) has no poi_id")?;
    let role =
        answer.device_type.filter(|role| !role.is_empty()).map_or(Ok(listener_role), |role| role.parse());
    Ok((id.parse::<PoiId>().map_err(|error| error.to_string())?, role.map_err(|error| error.to_string())?))
}

fn stopping() -> Ending {
    Ending::Dismissed("the daemon is stopping".to_owned())
}

fn not_reading() -> Ending {
    Ending::Lost("it does not read what it is sent".to_owned())
}
