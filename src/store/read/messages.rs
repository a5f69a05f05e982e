//! Reading a run's messages, which lie inside its events.

use std::{fmt, str::FromStr};

use super::events;
use crate::{
    model::{Message, Page, RunEvent, RunId},
    store::{BYTES_PER_READ, Result, Store},
    text::text_type,
};

/// A message's place in its run: its event, and its index within that.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct MessageCursor(u64, usize);

text_type!(MessageCursor, "The `next` of the page before");

impl FromStr for MessageCursor {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = || {
            text.split_once('.')
                .and_then(|(seq, index)| Some(Self(seq.parse().ok()?, index.parse().ok()?)))
        };
        parse().ok_or("not the `next` of a page of messages")
    }
}

impl fmt::Display for MessageCursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

const EVENTS_PER_READ: usize = 200;

impl Store {
    /// A run's messages, or those of one of its tests. Those of a damaged event are left out.
    pub async fn messages(
        &self,
        run: RunId,
        test: Option<u32>,
        after: MessageCursor,
        limit: usize,
    ) -> Result<Page<Message>> {
        let (first, last) = match test {
            Some(test) => self.span(run, test, test).await?,
            None => (0, i64::MAX.cast_unsigned()),
        };
        let (mut next, mut found) = (after.0.max(first), Vec::new());
        while found.len() <= limit {
            let query = events::select(run)
                .with(" AND seq BETWEEN ", next)
                .with(" AND ", last);
            let query = query
                .then(" AND type IN ('payment_ended', 'messages')")
                .within(BYTES_PER_READ);
            let query = query
                .with_some(" AND test = ", test)
                .with(" ORDER BY seq LIMIT ", EVENTS_PER_READ);
            let events = self.read(query, events::read).await?;
            if events.is_empty() {
                break;
            }
            for stored in events {
                let event = match stored {
                    Ok(event) => event,
                    Err(damaged) => {
                        self.note_damage(&damaged.in_run(run)).await;
                        next = damaged.seq + 1;
                        continue;
                    }
                };
                next = event.seq + 1;
                if let RunEvent::PaymentEnded { messages, .. } | RunEvent::Messages { messages } =
                    event.what
                {
                    let placed = (0..)
                        .map(|index| MessageCursor(event.seq, index))
                        .zip(messages);
                    found.extend(placed.filter(|(cursor, _)| *cursor > after));
                }
            }
        }
        self.check_not_deleted(run).await?;
        Ok(Page::of(found, limit))
    }
}
