//! A launcher's connection to the daemon. Once it is lost it stays lost, and every use says why.

use std::time::Duration;

use futures_util::{FutureExt, SinkExt, StreamExt};
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::Message;

use super::{DaemonArgs, SILENCE_WAIT, Socket};
use crate::{
    fitnesse::{Protocol, Reply},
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
    pub async fn open(connect: DaemonArgs, protocol: Protocol) -> Self {
        let url = connect.origin();
        let socket = match connect.client() {
            Ok(client) => {
                client.websocket(&["sessions", protocol.name()]).await.map_err(|error| error.naming(&url))
            }
            Err(failure) => Err(failure.to_string()),
        };
        let mut relay = Self { url, socket, run: None };
        if let Ok(Reply::Opened { run }) = relay.receive().await {
            relay.run = Some(run);
        }
        relay
    }

    /// Sends a page or a SLIM message. If that fails, [`Self::receive`] says why.
    pub async fn send(&mut self, message: &str) {
        // The daemon may have ended the session meanwhile, and writing now could lose its reason.
        self.receive().now_or_never();
        if let Ok(socket) = &mut self.socket
            && let Ok(Err(cause)) = timeout(SILENCE_WAIT, socket.send(Message::text(message))).await
        {
            self.lose(&root_cause(&cause));
        }
    }

    pub async fn receive(&mut self) -> Result<Reply, String> {
        loop {
            let socket = self.socket.as_mut().map_err(|why| why.clone())?;
            match timeout(SILENCE_WAIT, socket.next()).await {
                Ok(Some(Ok(Message::Text(json)))) => match serde_json::from_str(&json) {
                    Ok(Reply::Ended { why }) => self.lose(why.as_deref().unwrap_or("it is over")),
                    Ok(reply) => return Ok(reply),
                    Err(cause) => self.lose(&format!("the daemon is of another version: {cause}")),
                },
                Ok(Some(Ok(_))) => {}
                Ok(Some(Err(_)) | None) => self.lose("the daemon went away"),
                Err(_) => self.lose("the daemon has fallen silent"),
            }
        }
    }

    /// Ends the session as a finished one, and waits for its verdict to be stored.
    pub async fn finish(mut self) {
        let ending = async {
            self.send("").await;
            self.receive().await
        };
        timeout(END_WAIT, ending).await.ok();
    }

    fn lose(&mut self, why: &str) {
        self.socket = Err(format!("the session with the daemon at {} has ended: {why}", self.url));
    }
}
