//! Runs FitNesse tables over its two protocols, FIT and SLIM. The tables run in the daemon.
//! FitNesse starts a launcher (`swittest fit` or `swittest slim`), which only relays the messages.

mod action;
mod column;
pub mod fit;
mod fixture;
mod markup;
mod query;
pub mod slim;

use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;

use crate::{model::RunId, runs::Session, text::named_enum};

/// The largest page or SLIM message.
pub const MAX_MESSAGE: usize = 16 << 20;

named_enum! {
    pub enum Protocol as "protocol" {
        Fit = "fit",
        Slim = "slim",
    }
}

/// A message from the daemon to a launcher, sent as JSON. In the other direction, the launcher
/// sends each page or SLIM message unchanged, and an empty message to end the session.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum WikiReply {
    Opened {
        run: RunId,
    },
    /// The next piece of a page, and the counts of the cells in it.
    Chunk {
        html: String,
        counts: fit::CellCounts,
    },
    PageEnded,
    /// The answer to a SLIM message.
    Results {
        message: String,
    },
    /// The last message of every session. `why` is absent if the launcher asked to end the session.
    Ended {
        why: Option<String>,
    },
}

/// Runs the tables of one session, and keeps the state that carries over from one table to the
/// next.
pub struct WikiRunner {
    pub session: Session,
    /// The number of `Payments` and `Bench` tables so far, which is used to name their tests.
    tables: u32,
    fit: fit::FitState,
    slim: slim::SlimState,
}

impl WikiRunner {
    pub fn new(session: Session) -> Self {
        Self {
            session,
            tables: 0,
            fit: fit::FitState::default(),
            slim: slim::SlimState::default(),
        }
    }

    /// Runs a page or a SLIM message to its end, even if the receiver of `replies` has been
    /// dropped.
    pub async fn answer(
        &mut self,
        protocol: Protocol,
        message: &str,
        replies: mpsc::Sender<WikiReply>,
    ) {
        let last = match protocol {
            Protocol::Fit => {
                self.run_page(message, &replies).await;
                WikiReply::PageEnded
            }
            Protocol::Slim => WikiReply::Results {
                message: self.run_instructions(message).await,
            },
        };
        self.reply(last, &replies).await;
    }

    /// Sends a reply once the results in it are on disk.
    async fn reply(&mut self, reply: WikiReply, replies: &mpsc::Sender<WikiReply>) {
        self.session.flush().await;
        replies.send(reply).await.ok();
    }
}
