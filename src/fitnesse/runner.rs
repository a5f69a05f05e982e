//! Passes each message of a session to the runner of its protocol.

use tokio::sync::mpsc;

use super::{fit::FitRunner, reply::WikiReply, slim::SlimRunner};
use crate::{runs::Session, text::named_enum};

named_enum! {
    pub enum Protocol as "protocol" {
        Fit = "fit",
        Slim = "slim",
    }
}

/// Runs the tables of one session, and keeps the state that carries over from one table to the
/// next.
pub struct WikiRunner {
    pub session: Session,
    fit: FitRunner,
    slim: SlimRunner,
}

impl WikiRunner {
    pub fn new(session: Session) -> Self {
        Self {
            session,
            fit: FitRunner::default(),
            slim: SlimRunner::default(),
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
                self.fit
                    .run_page(&mut self.session, message, &replies)
                    .await;
                WikiReply::PageEnded
            }
            Protocol::Slim => WikiReply::Results {
                message: self.slim.run_message(&mut self.session, message).await,
            },
        };
        last.send(&mut self.session, &replies).await;
    }
}
