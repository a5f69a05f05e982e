//! The software card: commands in, responses out. No I/O.
//!
//! A card goes through four types. A user writes a [`crate::model::Card`]. [`complete`] adds what
//! it inherits, which gives a [`ResolvedCard`]. Laying that out and signing it gives a
//! [`SignedCard`]. A [`SoftwareCard`] plays a signed card in one payment.
//!
//! It follows EMV Books 1 to 3, and Books B, C-2 and C-3 for contactless. A command first passes
//! `t0`, then the user's `rules`, then `selection`, and then reaches the selected `application`.

mod application;
mod ca_key;
mod check;
pub mod cryptogram;
mod data;
mod import;
mod issuer_data;
mod keys;
mod layout;
mod reading;
mod records;
mod reply;
mod resolved;
mod rules;
mod selection;
mod shipped;
mod signatures;
mod software_card;
mod t0;
pub mod tags;
mod unmasking;

pub use ca_key::{Rid, ca_scope, rids_of_shipped_keys, with_shipped_ca};
pub use check::{check_own_keys, check_whole};
pub use data::{given_data, secrets};
pub use import::{import_card, import_test};
pub use issuer_data::initial_issuer_data;
pub use keys::generate_keys;
pub use reading::read_whole;
pub use reply::Reply;
pub use resolved::{ResolvedApplication, ResolvedCard};
pub use shipped::{complete, pinned_name, shipped, shipped_names};
pub use software_card::{ATR_CONTACTLESS, CardState, SignedCard, SoftwareCard};
pub use unmasking::unmask;

#[cfg(test)]
mod tests;
