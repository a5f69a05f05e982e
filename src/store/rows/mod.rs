//! How values lie in the tables. The writer and the readers both go by this.

pub mod attempt;
mod checksum;
pub mod damage;
pub mod digests;
pub mod event;
pub mod packed;
pub mod quarantine;
pub mod run;
