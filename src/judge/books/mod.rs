//! Checks a whole payment against EMV Books 1 to 4, version 4.4. No I/O.
//!
//! This is a model that checks, and not a kernel. It goes through the steps of Book 3, chapter 10,
//! beside the commands that the terminal sent, with one file for each step. `transaction.rs` calls
//! them in order.
//!
//! `contactless` has the few rules that are certain for a contactless payment.
//!
//! - What the card said comes from the trace, and not from the card's file.
//! - Where the books leave the terminal a choice, every choice passes.
//! - A check that needs something that swittest neither set nor saw is left out, and is listed.
//! - After a wrong step, the model goes on from what the terminal really did.

mod authentication;
mod card_action;
mod card_data;
mod cardholder;
mod cda;
mod clause;
mod commands;
mod completion;
mod contactless;
mod cvm_list;
mod dol;
mod due_value;
mod fci;
mod findings;
mod initiation;
mod log;
mod online;
mod payment;
mod pin;
mod reading;
mod register;
mod report;
mod restrictions;
mod risk;
mod scripts;
mod selection;
mod signatures;
mod terminal;
mod terminal_action;
mod transaction;
mod unpredictable;

pub use findings::BookChecks;
pub use log::{CheckedPayment, check_log};
pub use terminal::Circumstances;
