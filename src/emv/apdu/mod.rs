//! The commands that a terminal sends to a card, and the card's responses.

mod command;
mod decoded;
mod dol;
mod exchange;
mod log;
mod status;
mod trace;

pub use command::{Apdu, CryptogramType, Instruction, P1_CDA};
pub use decoded::DecodedExchange;
pub use dol::Dol;
pub use exchange::{Exchange, NoFields};
pub use log::read_log;
pub use status::StatusWord;
pub use trace::{MAX_EXCHANGES, RawExchange, Trace, TraceSource};

#[cfg(test)]
mod tests;
