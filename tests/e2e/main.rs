//! Tests of the real binary, over real sockets and a real database. `rig` shares no code with the product.

mod api;
mod commands;
mod crash;
mod faults;
mod files;
mod fit;
mod pairing;
mod privacy;
mod real_fitnesse;
mod real_input;
mod rig;
mod runs;
mod settings;
mod simulator;
mod slim;
mod switcloud;
