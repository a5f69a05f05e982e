//! Tests of the real binary, over real sockets and a real database. `rig` shares no code with the product.

mod access;
mod api;
mod commands;
mod conform;
mod crash;
mod endurance;
mod faults;
mod files;
mod fit;
mod hosted;
mod limits;
mod pairing;
mod privacy;
mod real_fitnesse;
mod real_input;
mod remote;
mod rig;
mod runs;
mod scripts;
mod service;
mod settings;
mod simulator;
mod slim;
mod switcloud;
