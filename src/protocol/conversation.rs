//! Matches the replies on one connection to the requests that are still open.

use super::{Header, Mid, message::Xid};

/// Some devices read an `xid` as a signed number.
const MAX_XID: u32 = i32::MAX.unsigned_abs();

/// The open requests, each with a `W` that waits for its reply.
pub struct Conversation<W> {
    last_xid: u32,
    open: Vec<(Header, W)>,
}

impl<W> Conversation<W> {
    pub fn new() -> Self {
        Self { last_xid: 0, open: Vec::new() }
    }

    /// Opens a request, and returns the header to send it with.
    pub fn open(&mut self, mid: Mid, waiter: W) -> Header {
        self.last_xid = self.last_xid % MAX_XID + 1;
        let header = Header { xid: Some(Xid(self.last_xid)), mid };
        self.open.push((header, waiter));
        header
    }

    /// Closes the request that a reply answers and returns its waiter, or returns `None` if no request
    /// matches.
    pub fn answer(&mut self, reply: Header) -> Option<W> {
        let fits = |request: &Header| {
            request.mid.reply() == reply.mid && (reply.xid.is_none() || reply.xid == request.xid)
        };
        let index = self.open.iter().position(|(request, _)| fits(request))?;
        Some(self.open.remove(index).1)
    }

    /// Closes every open request, and returns their waiters.
    pub fn abort(&mut self) -> Vec<W> {
        self.open.drain(..).map(|(_, waiter)| waiter).collect()
    }

    /// Closes the requests whose waiters have given up, so that a late reply answers nothing.
    pub fn forget(&mut self, has_given_up: impl Fn(&W) -> bool) {
        self.open.retain(|(_, waiter)| !has_given_up(waiter));
    }

    pub fn is_open(&self, mid: Mid) -> bool {
        self.open.iter().any(|(request, _)| request.mid == mid)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reply(xid: Option<u32>, mid: u32) -> Header {
        Header { xid: xid.map(Xid), mid: Mid(mid) }
    }

    #[test]
    fn a_reply_needs_the_right_xid_and_mid_and_answers_once() {
        let mut conversation = Conversation::new();
        conversation.open(Mid::START_PAYMENT, "payment");
        assert_eq!(conversation.answer(reply(Some(2), 2003)), None);
        assert_eq!(conversation.answer(reply(Some(1), 2001)), None);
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

    #[test]
    fn xids_stay_between_one_and_the_largest_signed_number() {
        let mut conversation = Conversation { last_xid: 0x7FFF_FFFE, open: Vec::new() };
        assert_eq!(conversation.open(Mid::IDENTIFY, ()).xid, Some(Xid(0x7FFF_FFFF)));
        assert_eq!(conversation.open(Mid::IDENTIFY, ()).xid, Some(Xid(1)));
    }
}
