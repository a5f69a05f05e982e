//! Reading a run's messages, which lie inside its events.

use std::{fmt, str::FromStr};

use super::StoredResults;
use crate::{
    model::{Message, Page, RunEvent, RunId},
    store::{access::BYTES_PER_READ, error::StoreResult, rows::event},
    text::text_type,
};

/// A message's place in its run: its event, and its index within that.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct MessageCursor {
    event: u64,
    index: usize,
}

text_type!(MessageCursor, "The `next` of the page before");

impl FromStr for MessageCursor {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const WRONG: &str = "not the `next` of a page of messages";
        let (event, index) = text.split_once('.').ok_or(WRONG)?;
        Ok(Self {
            event: event.parse().map_err(|_| WRONG)?,
            index: index.parse().map_err(|_| WRONG)?,
        })
    }
}

impl fmt::Display for MessageCursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.event, self.index)
    }
}

const EVENTS_PER_READ: usize = 200;

impl StoredResults {
    /// A run's messages, or those of one of its tests. Those of a damaged event are left out.
    pub async fn messages(
        &self,
        run: RunId,
        test: Option<u32>,
        after: MessageCursor,
        limit: usize,
    ) -> StoreResult<Page<Message>> {
        let span = match test {
            Some(test) => {
                self.event_span(run, &(test..test.saturating_add(1)))
                    .await?
            }
            None => 0..=i64::MAX.cast_unsigned(),
        };
        let mut next = after.event.max(*span.start());
        let mut found = Vec::new();
        while found.len() <= limit {
            let query = event::select(run)
                .with(" AND seq BETWEEN ", next)
                .with(" AND ", *span.end())
                .then(" AND type IN ('payment_ended', 'messages')")
                .with_some(" AND test = ", test)
                .with(" ORDER BY seq LIMIT ", EVENTS_PER_READ)
                .within(BYTES_PER_READ);
            let events = self.access.read(query, event::read).await?;
            if events.is_empty() {
                break;
            }
            for stored in events {
                let event = match stored {
                    Ok(event) => event,
                    Err(damaged) => {
                        self.access.note_damage(&damaged.in_run(run)).await;
                        next = damaged.seq + 1;
                        continue;
                    }
                };
                next = event.seq + 1;
                if let RunEvent::PaymentEnded { messages, .. } | RunEvent::Messages { messages } =
                    event.what
                {
                    for (index, message) in messages.into_iter().enumerate() {
                        let cursor = MessageCursor {
                            event: event.seq,
                            index,
                        };
                        if cursor > after {
                            found.push((cursor, message));
                        }
                    }
                }
            }
        }
        self.access.check_not_deleted(run).await?;
        Ok(Page::of(found, limit))
    }
}
