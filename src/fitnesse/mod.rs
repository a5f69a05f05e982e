//! FitNesse's two protocols, and the tables that both run on a session. The daemon answers; a launcher
//! beside FitNesse only carries the messages.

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

/// What the daemon sends a launcher, as JSON. The launcher sends each page or SLIM message as it is,
/// and an empty one at the end.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Reply {
    Opened {
        run: RunId,
    },
    /// The next piece of a page, and the counts of the cells in it.
    Chunk {
        html: String,
        counts: fit::Counts,
    },
    PageEnded,
    /// The answer to a SLIM message.
    Results {
        message: String,
    },
    /// Always the last. `why` is absent if the launcher asked for it.
    Ended {
        why: Option<String>,
    },
}

/// A session, and what the tables so far have left behind.
pub struct Wiki {
    pub session: Session,
    /// How many tables have made payments, for naming their tests.
    tables: u32,
    fit: fit::Memory,
    slim: slim::Memory,
}

impl Wiki {
    pub fn new(session: Session) -> Self {
        Self { session, tables: 0, fit: fit::Memory::default(), slim: slim::Memory::default() }
    }

    /// Runs a page or a SLIM message to its end, even if nobody is left to take the replies.
    pub async fn answer(&mut self, protocol: Protocol, message: &str, replies: mpsc::Sender<Reply>) {
        let last = match protocol {
            Protocol::Fit => {
                self.run_page(message, &replies).await;
                Reply::PageEnded
            }
            Protocol::Slim => Reply::Results { message: self.run_instructions(message).await },
        };
        self.reply(last, &replies).await;
    }

    async fn reply(&mut self, reply: Reply, replies: &mpsc::Sender<Reply>) {
        self.session.flush().await;
        replies.send(reply).await.ok();
    }
}
