//! Runs FitNesse tables over its two protocols, FIT and SLIM. The tables run in the daemon.
//! FitNesse starts a launcher (`swittest fit` or `swittest slim`), which only relays the messages.

mod action;
mod column;
pub mod fit;
mod fixture;
mod length;
mod markup;
mod query;
mod reply;
mod runner;
pub mod slim;

pub use length::MAX_MESSAGE;
pub use reply::WikiReply;
pub use runner::{Protocol, WikiRunner};
