//! A POI around the `emv` crate, a contact kernel that was not written for swittest.
//!
//! `adapter` talks to swittest, `config` sets the kernel up, `reader` reaches the card, and `kernel`
//! drives it. `payment` joins them.

#[path = "../adapter/mod.rs"]
mod adapter;
mod config;
mod faults;
mod kernel;
mod options;
mod payment;
mod reader;

use clap::Parser;

use crate::options::Options;

fn main() {
    let options = Options::parse();
    adapter::run(&options.addresses, |switcloud, start| {
        payment::make(&options, switcloud, start)
    })
}
