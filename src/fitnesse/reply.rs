//! What the daemon tells a launcher.

use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;

use crate::{model::RunId, runs::Session};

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
        counts: CellCounts,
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

impl WikiReply {
    /// Sends the reply once the results in it are on disk.
    pub(super) async fn send(self, session: &mut Session, replies: &mpsc::Sender<Self>) {
        session.flush().await;
        replies.send(self).await.ok();
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CellCounts {
    pub right: u32,
    pub wrong: u32,
    pub exceptions: u32,
}

impl CellCounts {
    pub fn add(&mut self, more: Self) {
        self.right = self.right.saturating_add(more.right);
        self.wrong = self.wrong.saturating_add(more.wrong);
        self.exceptions = self.exceptions.saturating_add(more.exceptions);
    }

    /// Encodes the message that ends a page: a zero length, then the right, wrong, ignored and
    /// exception counts. No cell is ever counted as ignored.
    pub fn encode(self) -> String {
        [0, self.right, self.wrong, 0, self.exceptions]
            .map(|number| format!("{number:010}"))
            .concat()
    }

    /// Returns the number of failed cells, capped at 255 because an exit code of 256 would mean
    /// success.
    pub fn exit_code(self) -> u8 {
        self.wrong
            .saturating_add(self.exceptions)
            .try_into()
            .unwrap_or(u8::MAX)
    }
}
