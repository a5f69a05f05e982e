//! The code that all listeners share: connection limits, TLS, and an HTTP server that a slow peer
//! cannot block.

mod http;
mod listen;
mod origin;
mod port;
mod throttle;
pub mod tls;

pub use http::{BODY_WAIT, serve_http};
pub use listen::Listen;
pub use origin::{is_from_another_site, names_this_machine};
pub use port::{ConnectionLimit, ConnectionPolicy, DeviceTrust, Peer, Port, Stream};
pub use throttle::Throttle;
