//! What every listener needs: accepting within limits, TLS, and HTTP that no slow peer can hold up.

mod http;
mod listen;
mod origin;
mod port;
mod throttle;
pub mod tls;

pub use http::{BODY_WAIT, serve_http};
pub use listen::Listen;
pub use origin::{is_from_another_site, names_this_machine};
pub use port::{Door, Peer, Port, Stream};
pub use throttle::Throttle;
