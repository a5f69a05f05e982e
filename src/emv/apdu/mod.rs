//! The commands that a terminal sends to a card, and the card's responses.
//!
//! A probe or a log gives a [`RawTrace`]. That and stored evidence are both read into a [`Trace`]
//! of taps.

mod command;
mod decoded;
mod dol;
mod exchange;
mod log;
mod payments;
mod raw;
mod status;
mod trace;
mod transaction;
mod transaction_log;

pub use command::{Apdu, CryptogramType, Instruction, P1_CDA};
pub use decoded::DecodedExchange;
pub use dol::{Dol, DolFormat};
pub use exchange::{Exchange, NoFields, Round};
pub use log::{LogError, LogMarks, read_log};
pub use payments::LoggedPayment;
pub use raw::{RawExchange, RawTrace};
pub use status::StatusWord;
pub use trace::{Gap, MAX_TAPS, Tap, TapStart, Trace, TraceSource};
pub use transaction::{Transaction, WireValue};

#[cfg(test)]
mod tests;
