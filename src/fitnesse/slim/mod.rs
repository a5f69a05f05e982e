//! In the SLIM protocol, FitNesse turns its tables into method calls and compares the results
//! itself.

pub mod codec;
mod instance;
mod instruction;
mod query;
mod runner;
mod symbols;

pub use instruction::{refuse_all, split};
pub(super) use runner::SlimRunner;
