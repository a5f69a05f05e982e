//! The frames and messages of the device protocol, and which reply answers which request. No I/O.

mod conversation;
mod frame;
mod message;

pub use conversation::Conversation;
pub use frame::{ByteOrder, FrameCodec, FrameError, MAX_MESSAGE};
pub use message::{
    Answer, Envelope, Header, Incoming, Mid, Request, SetCredentials, StartPayment, Xid, alert,
};
