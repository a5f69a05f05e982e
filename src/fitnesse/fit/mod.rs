//! In the FIT protocol, FitNesse sends a page's HTML and gets it back with its cells coloured and
//! counted.

pub mod codec;
mod incoming;
mod marks;
mod page;
mod payments;
mod query;
mod runner;
mod script;

pub use super::reply::CellCounts;
pub use incoming::IncomingPages;
pub use marks::error_table;
pub(super) use runner::FitRunner;
