//! Reads XML scripts, and checks all that can be known before a payment is made. No I/O.

mod assertion;
mod errors;
mod expand;
mod grammar;
mod parameters;
pub mod promela;
mod reachability;
mod read;
mod size;
mod step;
mod unjoined;
mod usage;
mod xml;

pub use assertion::assertion;
pub use expand::{ScopeNames, Script, ScriptCase};
pub use parameters::Parameters;
pub use reachability::Reachability;

#[cfg(test)]
pub mod random;
#[cfg(test)]
mod tests;
