//! Reads hand-written JSON and YAML into typed values, and says where each error is. No I/O.
//!
//! A document first becomes a tree in which every scalar is still the text that was typed, so that
//! `0978`, `1E10` and `15.00` keep their digits even where a value may also be a list or a map.

mod cases;
mod diagnostic;
mod emptiness;
mod exclusions;
mod filler;
mod json;
mod lines;
mod parsed;
mod reader;
mod secrecy;
mod tree;
mod writer;
mod yaml;

pub use diagnostic::{Diagnostic, Diagnostics, KeyPath, MAX_DIAGNOSTICS, Violation};
pub use lines::LineStarts;
pub use parsed::{Document, Format};
pub use writer::to_yaml;

#[cfg(test)]
mod tests;
