//! The log, which goes to standard error.

use std::io;

use serde::Deserialize;
use tracing_subscriber::{
    filter::{LevelFilter, Targets},
    fmt,
    prelude::*,
};

use crate::text::named_enum;

named_enum! {
    #[derive(Default)]
    pub enum LogLevel as "log level" {
        Error = "error",
        Warn = "warn",
        #[default]
        Info = "info",
        Debug = "debug",
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LogSettings {
    pub level: LogLevel,
}

impl LogLevel {
    pub fn start_logging(self) {
        let level = match self {
            Self::Error => LevelFilter::ERROR,
            Self::Warn => LevelFilter::WARN,
            Self::Info => LevelFilter::INFO,
            Self::Debug => LevelFilter::DEBUG,
        };
        // Below warnings, libraries log what passes through them, which may be a secret.
        let filter = Targets::new().with_default(level.min(LevelFilter::WARN)).with_target("swittest", level);
        let lines = fmt::layer()
            .with_writer(io::stderr)
            .with_ansi(console::colors_enabled_stderr())
            .with_target(false)
            .log_internal_errors(false);
        tracing_subscriber::registry().with(lines).with(filter).init();
    }
}
