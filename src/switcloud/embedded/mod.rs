//! The embedded Switcloud. POIs call it over HTTP, and the engine calls it directly.

mod account;
mod account_state;
mod backend;
mod catalog;
mod error;
mod payment;
mod poi_write;
mod record;
mod refused_writes;
mod responses;
mod routes;
mod tokens;

pub use account::EmbeddedAccount;
pub use backend::Embedded;
pub use payment::EmbeddedPayment;
pub use routes::router;
