//! A daemon that tests payment terminals. The product is the `swittest` binary: its commands,
//! routes, settings and files. `docs/architecture.md` says what is where.

mod api;
mod card;
mod cli;
mod conform;
mod daemon;
mod device;
mod document;
mod emv;
mod engine;
mod explore;
mod fitnesse;
mod issuer;
mod judge;
mod lab;
mod model;
mod net;
mod poi;
mod probe;
mod protocol;
mod report;
mod runs;
mod script;
mod secret;
mod sim;
mod store;
mod suite;
mod switcloud;
mod text;
mod web;
mod webhooks;

pub use crate::cli::main;

/// Property tests run the same cases every time, and write no files.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config {
        rng_seed: RngSeed::Fixed(0x9F02),
        failure_persistence: None,
        ..Config::default()
    }
}
