//! Matches the replies on one connection to the requests that are still open.

use std::collections::VecDeque;

use super::{Header, Mid, message::Xid};

/// Some devices read an `xid` as a signed number.
const MAX_XID: u32 = i32::MAX.unsigned_abs();

/// How many requests that were given up are remembered.
const MAX_OWED: usize = 64;

/// The open requests, each with a `W` that waits for its reply.
///
/// A reply without an `xid` answers the oldest request that its `mid` fits. So a request that was
/// given up is remembered if the device must answer it, lest its late reply be taken for that of
/// the next payment.
pub struct Conversation<W> {
    last_xid: u32,
    open: Vec<Open<W>>,
    /// The kinds of request that this device must answer, however late.
    pub must_answer: &'static [Mid],
    owed: VecDeque<Header>,
    is_out_of_step: bool,
}

struct Open<W> {
    header: Header,
    waiter: W,
    /// Whether a reply that was taken for an earlier request's may have been this one's.
    may_be_answered: bool,
}

impl<W> Conversation<W> {
    pub fn new() -> Self {
        Self {
            last_xid: 0,
            open: Vec::new(),
            must_answer: &[],
            owed: VecDeque::new(),
            is_out_of_step: false,
        }
    }

    /// Opens a request, and returns the header to send it with.
    pub fn open(&mut self, mid: Mid, waiter: W) -> Header {
        self.last_xid = self.last_xid % MAX_XID + 1;
        let header = Header {
            xid: Some(Xid(self.last_xid)),
            mid,
        };
        self.open.push(Open {
            header,
            waiter,
            may_be_answered: false,
        });
        header
    }

    /// Closes the request that a reply answers and returns its waiter, or returns `None` if no
    /// request matches.
    pub fn answer(&mut self, reply: Header) -> Option<W> {
        let fits = |request: &Header| {
            request.mid.reply() == reply.mid && (reply.xid.is_none() || reply.xid == request.xid)
        };
        if let Some(index) = self.owed.iter().position(fits) {
            self.owed.remove(index);
            for open in self.open.iter_mut().filter(|open| fits(&open.header)) {
                open.may_be_answered = true;
            }
            return None;
        }
        let index = self.open.iter().position(|open| fits(&open.header))?;
        Some(self.open.remove(index).waiter)
    }

    /// Closes every open request, and returns their waiters. A POI's alert may stand in for its
    /// reply, but a probe still owes its trace.
    pub fn abort(&mut self) -> Vec<W> {
        let mut waiters = Vec::new();
        for open in std::mem::take(&mut self.open) {
            if open.header.mid == Mid::REMOVE_CARD {
                self.give_up(&open);
            }
            waiters.push(open.waiter);
        }
        waiters
    }

    /// Closes the requests whose waiters have given up, so that a late reply answers nothing.
    pub fn forget(&mut self, has_given_up: impl Fn(&W) -> bool) {
        let given_up: Vec<_> = self
            .open
            .extract_if(.., |open| has_given_up(&open.waiter))
            .collect();
        for open in &given_up {
            self.give_up(open);
        }
    }

    fn give_up(&mut self, open: &Open<W>) {
        if !self.must_answer.contains(&open.header.mid) {
            return;
        }
        self.is_out_of_step |= open.may_be_answered;
        if self.owed.len() == MAX_OWED {
            self.owed.pop_front();
        }
        self.owed.push_back(open.header);
    }

    /// Whether it can no longer be told which request a reply answers. Only a new connection mends
    /// that.
    pub fn is_out_of_step(&self) -> bool {
        self.is_out_of_step
    }

    pub fn is_open(&self, mid: Mid) -> bool {
        self.open.iter().any(|open| open.header.mid == mid)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reply(xid: Option<u32>, mid: u32) -> Header {
        Header {
            xid: xid.map(Xid),
            mid: Mid(mid),
        }
    }

    #[test]
    fn a_reply_with_another_xid_or_mid_answers_nothing() {
        let mut conversation = Conversation::new();
        conversation.open(Mid::START_PAYMENT, "payment");
        assert_eq!(conversation.answer(reply(Some(2), 2003)), None);
        assert_eq!(conversation.answer(reply(Some(1), 2001)), None);
        assert!(conversation.is_open(Mid::START_PAYMENT));
    }

    #[test]
    fn a_request_is_answered_once() {
        let mut conversation = Conversation::new();
        conversation.open(Mid::START_PAYMENT, "payment");
        assert_eq!(conversation.answer(reply(Some(1), 2003)), Some("payment"));
        assert_eq!(conversation.answer(reply(Some(1), 2003)), None);
    }

    #[test]
    fn a_reply_without_an_xid_answers_the_request_that_its_mid_fits() {
        let mut conversation = Conversation::new();
        conversation.open(Mid::IDENTIFY, "who");
        assert_eq!(conversation.answer(reply(None, 2003)), None);
        assert_eq!(conversation.answer(reply(None, 2001)), Some("who"));
    }

    fn after_giving_up_on_a_trace() -> Conversation<&'static str> {
        let mut conversation = Conversation {
            must_answer: &[Mid::REMOVE_CARD],
            ..Conversation::new()
        };
        conversation.open(Mid::REMOVE_CARD, "first");
        conversation.forget(|_| true);
        conversation.open(Mid::REMOVE_CARD, "second");
        conversation
    }

    #[test]
    fn a_late_reply_without_an_xid_does_not_answer_the_next_request() {
        let mut conversation = after_giving_up_on_a_trace();
        assert_eq!(conversation.answer(reply(None, 2101)), None);
        assert_eq!(conversation.answer(reply(None, 2101)), Some("second"));
        assert!(!conversation.is_out_of_step());
    }

    #[test]
    fn a_reply_with_its_xid_does_not_wait_for_a_late_one() {
        assert_eq!(
            after_giving_up_on_a_trace().answer(reply(Some(2), 2101)),
            Some("second")
        );
    }

    #[test]
    fn one_reply_without_an_xid_to_two_requests_puts_the_conversation_out_of_step() {
        let mut conversation = after_giving_up_on_a_trace();
        conversation.answer(reply(None, 2101));
        conversation.forget(|_| true);
        assert!(conversation.is_out_of_step());
    }

    #[test]
    fn xids_start_again_after_the_largest_signed_number() {
        let mut conversation = Conversation {
            last_xid: 0x7FFF_FFFE,
            ..Conversation::new()
        };
        assert_eq!(
            conversation.open(Mid::IDENTIFY, ()).xid,
            Some(Xid(0x7FFF_FFFF))
        );
        assert_eq!(conversation.open(Mid::IDENTIFY, ()).xid, Some(Xid(1)));
    }
}
