//! An event that waits for a commit. It is turned into JSON beforehand, so that the writer, which
//! all runs share, has less to do.

use super::new_tests::NewTests;
use crate::{
    model::{RunEvent, Timestamp},
    store::{database::sql::json, rows::packed::Packed},
};

/// An event that has no number yet.
pub struct PendingEvent {
    pub at: Timestamp,
    pub event: RunEvent,
    pub body: EventBody,
    /// The tests that the event adds to its run.
    pub(super) tests: NewTests,
    /// The event is copied from another run, and so is not counted again in the metrics.
    pub is_copy: bool,
}

/// Evidence and messages are compressed. The other events stay readable to anyone who opens the
/// database.
pub enum EventBody {
    Plain(String),
    Packed(Packed),
}

impl PendingEvent {
    pub fn now(event: RunEvent) -> Self {
        let body = match event {
            RunEvent::PaymentEnded { .. }
            | RunEvent::CaseEnded { .. }
            | RunEvent::Messages { .. } => EventBody::Packed(Packed::new(&json(&event))),
            _ => EventBody::Plain(json(&event)),
        };
        Self {
            at: Timestamp::now(),
            body,
            event,
            tests: NewTests::default(),
            is_copy: false,
        }
    }
}
