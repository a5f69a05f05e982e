//! The command line.

use clap::Parser;

use crate::faults::Fault;

#[derive(Parser)]
pub struct Options {
    #[arg(long, env = "POI_ID")]
    pub poi_id: String,
    /// The daemon's port for POIs
    #[arg(long, env = "POI_DAEMON", default_value = "127.0.0.1:7101")]
    pub daemon: String,
    /// The address at which `swittest probe` listens
    #[arg(long, env = "POI_CARD", default_value = "127.0.0.1:7200")]
    pub card: String,
    /// What the cardholder enters when asked for a PIN
    #[arg(long, default_value = "1234")]
    pub pin: String,
    /// Behave wrongly in this way, to see whether a suite notices
    #[arg(long, value_enum)]
    pub fault: Option<Fault>,
}
