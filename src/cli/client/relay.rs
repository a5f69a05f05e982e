//! The connection from `swittest fit` or `swittest slim` to the daemon. It never reconnects: once
//! it is lost, every later use returns the reason.

use std::time::Duration;

use futures_util::{FutureExt, SinkExt, StreamExt};
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::Message;

use super::{DaemonArgs, SILENCE_WAIT, Socket};
use crate::{
    fitnesse::{Protocol, WikiReply},
    model::RunId,
    text::root_cause,
};

/// FitNesse gives a launcher 2 s to exit.
const END_WAIT: Duration = Duration::from_millis(1500);

pub struct Relay {
    url: String,
    socket: Result<Socket, String>,
    pub run: Option<RunId>,
}

impl Relay {
    pub async fn open(daemon: DaemonArgs, protocol: Protocol) -> Self {
        let url = daemon.origin();
        let socket = match daemon.client() {
            Ok(client) => client
                .websocket(&["sessions", protocol.name()])
                .await
                .map_err(|error| error.message_with_url(&url)),
            Err(failure) => Err(failure.to_string()),
        };
        let mut relay = Self {
            url,
            socket,
            run: None,
        };
        if let Ok(WikiReply::Opened { run }) = relay.receive().await {
            relay.run = Some(run);
        }
        relay
    }

    /// Sends a page or a SLIM message. If that fails, [`Self::receive`] says why.
    pub async fn send(&mut self, message: &str) {
        // The daemon may have ended the session. Its reason is read first, since a failed write
        // could discard it.
        self.receive().now_or_never();
        if let Ok(socket) = &mut self.socket
            && let Ok(Err(cause)) = timeout(SILENCE_WAIT, socket.send(Message::text(message))).await
        {
            self.mark_lost(&root_cause(&cause));
        }
    }

    pub async fn receive(&mut self) -> Result<WikiReply, String> {
        loop {
            let socket = self.socket.as_mut().map_err(|why| why.clone())?;
            match timeout(SILENCE_WAIT, socket.next()).await {
                Ok(Some(Ok(Message::Text(json)))) => match serde_json::from_str(&json) {
                    Ok(WikiReply::Ended { why }) => {
                        self.mark_lost(why.as_deref().unwrap_or("it is over"))
                    }
                    Ok(reply) => return Ok(reply),
                    Err(cause) => {
                        self.mark_lost(&format!("the daemon is of another version: {cause}"))
                    }
                },
                Ok(Some(Ok(_))) => {}
                Ok(Some(Err(_)) | None) => self.mark_lost("the daemon went away"),
                Err(_) => self.mark_lost("the daemon has fallen silent"),
            }
        }
    }

    /// Ends the session normally, and waits for its verdict to be stored.
    pub async fn finish(mut self) {
        let ending = async {
            self.send("").await;
            self.receive().await
        };
        timeout(END_WAIT, ending).await.ok();
    }

    fn mark_lost(&mut self, why: &str) {
        self.socket = Err(format!(
            "the session with the daemon at {} has ended: {why}",
            self.url
        ));
    }
}
