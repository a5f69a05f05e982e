//! The log, which goes to standard error.

use std::{env, fmt, fs, io, os::unix::fs::MetadataExt};

use serde::Deserialize;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::{
    filter::{LevelFilter, Targets},
    fmt::{FmtContext, FormatEvent, FormatFields, format},
    prelude::*,
    registry::LookupSpan,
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

named_enum! {
    #[derive(Default)]
    pub enum LogFormat as "log format" {
        #[default]
        Text = "text",
        Json = "json",
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LogSettings {
    pub level: LogLevel,
    pub format: LogFormat,
}

impl LogSettings {
    pub fn start_logging(&self) {
        let level = match self.level {
            LogLevel::Error => LevelFilter::ERROR,
            LogLevel::Warn => LevelFilter::WARN,
            LogLevel::Info => LevelFilter::INFO,
            LogLevel::Debug => LevelFilter::DEBUG,
        };
        // Libraries log only warnings and errors, since their lower levels may show secrets.
        let filter = Targets::new()
            .with_default(level.min(LevelFilter::WARN))
            .with_target("swittest", level);
        let lines = tracing_subscriber::fmt::layer()
            .with_writer(io::stderr)
            .with_target(false)
            .log_internal_errors(false);
        let lines = match self.format {
            LogFormat::Json => lines
                .json()
                .flatten_event(true)
                .with_span_list(false)
                .boxed(),
            LogFormat::Text if goes_to_the_journal() => {
                lines.with_ansi(false).event_format(JournalFormat).boxed()
            }
            LogFormat::Text => lines.with_ansi(console::colors_enabled_stderr()).boxed(),
        };
        tracing_subscriber::registry()
            .with(lines)
            .with(filter)
            .init();
    }
}

/// Child processes inherit `JOURNAL_STREAM`, so it counts only if it names this process's standard
/// error.
fn goes_to_the_journal() -> bool {
    let stderr =
        fs::metadata("/proc/self/fd/2").map(|file| format!("{}:{}", file.dev(), file.ino()));
    env::var("JOURNAL_STREAM").is_ok_and(|stream| stderr.is_ok_and(|stderr| stderr == stream))
}

/// The format for systemd's journal, which adds the time itself and reads a line's priority from a
/// prefix.
struct JournalFormat;

impl<S: Subscriber + for<'a> LookupSpan<'a>, N: for<'a> FormatFields<'a> + 'static>
    FormatEvent<S, N> for JournalFormat
{
    fn format_event(
        &self,
        context: &FmtContext<'_, S, N>,
        mut line: format::Writer<'_>,
        event: &Event<'_>,
    ) -> fmt::Result {
        let priority = match *event.metadata().level() {
            Level::ERROR => 3,
            Level::WARN => 4,
            Level::INFO => 6,
            _ => 7,
        };
        write!(line, "<{priority}>")?;
        format()
            .without_time()
            .with_level(false)
            .with_target(false)
            .format_event(context, line, event)
    }
}
