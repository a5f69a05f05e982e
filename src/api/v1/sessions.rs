//! The daemon's end of a FitNesse launcher's connection.

use std::{sync::Arc, time::Duration};

use axum::{
    Extension,
    extract::{
        State, WebSocketUpgrade,
        ws::{Message, WebSocket, rejection::WebSocketUpgradeRejection},
    },
    response::Response,
};
use tokio::{
    sync::mpsc,
    time::{sleep, timeout},
};

use crate::{
    api::{Api, ApiState, extract::ApiPath},
    engine::Halt,
    fitnesse::{MAX_MESSAGE, Protocol, WikiReply, WikiRunner},
    model::{Interval, Problem, ProblemCode, Reason, ReasonCode},
    net::Peer,
    runs::Session,
};

/// The suite name that sessions are filed under.
const SUITE_NAME: &str = "fitnesse";
/// How often the daemon pings a launcher that is waiting for an answer.
const PING_EVERY: Duration = Duration::from_secs(15);

/// The WebSocket over which `swittest fit` and `swittest slim` carry a session. Its messages are
/// theirs alone.
#[utoipa::path(
    get, path = "/api/v1/sessions/{protocol}", tag = "runs",
    params(("protocol" = inline(Protocol), Path)),
    responses((status = SWITCHING_PROTOCOLS, description = "The session has begun"))
)]
pub async fn open_session(
    State(api): ApiState,
    ApiPath(protocol): ApiPath<Protocol>,
    Extension(peer): Extension<Peer>,
    upgrade: Result<WebSocketUpgrade, WebSocketUpgradeRejection>,
) -> Result<Response, Problem> {
    let upgrade =
        upgrade.map_err(|rejection| ProblemCode::BadRequest.because(rejection.body_text()))?;
    Ok(upgrade
        .max_message_size(MAX_MESSAGE)
        .max_frame_size(MAX_MESSAGE)
        .on_upgrade(move |socket| host_session(api, protocol, socket, peer)))
}

/// Serves the launcher until its session ends, and then tells it why.
async fn host_session(api: Arc<Api>, protocol: Protocol, socket: WebSocket, peer: Peer) {
    let mut launcher = Launcher {
        socket,
        _peer: peer,
        timeout: api.lab.timeouts.session,
    };
    let ended = api
        .runs
        .host(SUITE_NAME, |session| launcher.serve(protocol, session))
        .await;
    let why = match ended {
        Ok(reason) => reason.map(|reason| reason.message),
        Err(refusal) => Some(refusal.to_string()),
    };
    launcher.send(&WikiReply::Ended { why }).await.ok();
}

/// The connection to one `swittest fit` or `swittest slim` process.
struct Launcher {
    socket: WebSocket,
    /// Held so that the connection counts against `limits.api_connections` until it closes.
    _peer: Peer,
    timeout: Interval,
}

impl Launcher {
    async fn serve(&mut self, protocol: Protocol, session: Session) -> Result<(), Reason> {
        let halt = session.halt.clone();
        self.send(&WikiReply::Opened { run: session.id }).await?;
        let mut wiki = WikiRunner::new(session);
        loop {
            let limit = self.timeout;
            let Ok(received) = halt.unless(timeout(limit.0, self.receive())).await? else {
                let why = format!("FitNesse sent nothing for {limit} (timeouts.session)");
                return Err(ReasonCode::Cancelled.because(why));
            };
            let message = received?;
            if message.is_empty() {
                return Ok(());
            }
            let (replies, outbox) = mpsc::channel(1);
            tokio::join!(
                wiki.answer(protocol, &message, replies),
                self.deliver(outbox, &halt)
            );
        }
    }

    /// Forwards replies to the launcher, and cancels the run if the launcher disconnects meanwhile.
    async fn deliver(&mut self, mut outbox: mpsc::Receiver<WikiReply>, halt: &Halt) {
        loop {
            let sent = tokio::select! {
                // The outbox is polled first: once it has closed, a message from the launcher is
                // its next request and not an error.
                biased;
                reply = outbox.recv() => match reply {
                    Some(reply) => self.send(&reply).await,
                    None => return,
                },
                () = sleep(PING_EVERY) => self.write(Message::Ping(Default::default())).await,
                _ = self.receive() => Err(gone()),
            };
            if sent.is_err() {
                halt.cancel.cancel();
                tracing::warn!("the launcher went away; no further payment starts");
                return;
            }
        }
    }

    async fn receive(&mut self) -> Result<String, Reason> {
        loop {
            match self.socket.recv().await {
                Some(Ok(Message::Text(text))) => return Ok(text.as_str().to_owned()),
                Some(Ok(Message::Ping(_) | Message::Pong(_))) => {}
                _ => return Err(gone()),
            }
        }
    }

    async fn send(&mut self, reply: &WikiReply) -> Result<(), Reason> {
        let json = serde_json::to_string(reply).expect("a reply has only text keys");
        self.write(Message::text(json)).await
    }

    async fn write(&mut self, message: Message) -> Result<(), Reason> {
        match timeout(self.timeout.0, self.socket.send(message)).await {
            Ok(Ok(())) => Ok(()),
            _ => Err(gone()),
        }
    }
}

fn gone() -> Reason {
    ReasonCode::Cancelled.because("the launcher went away")
}
