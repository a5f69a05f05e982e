//! The frames and messages of the device protocol, and the matching of replies to requests. This
//! module does no I/O.

mod conversation;
mod features;
mod frame;
mod message;

pub use conversation::Conversation;
pub use features::DeviceFeatures;
pub use frame::{ByteOrder, FrameCodec, FrameError, MAX_MESSAGE};
pub use message::{
    Answer, Envelope, Header, Incoming, Mid, Request, SetCredentials, StartPayment, Xid, alert,
};
