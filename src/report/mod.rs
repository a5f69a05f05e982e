//! Makes reports, comparisons and recordings from stored results. No I/O.

mod diff;
mod html;
mod junit;
pub mod markup;
mod record;
mod trace;

pub use diff::{Fingerprint, change};
pub use html::POLICY as HTML_POLICY;
pub use record::Recorder;

use crate::{
    model::{Run, TestResult},
    text::named_enum,
};

pub const STYLE: &str = include_str!("style.css");

named_enum! {
    pub enum ReportFormat as "report format" {
        Junit = "junit",
        Html = "html",
        Json = "json",
        Trace = "trace",
    }
}

/// Writes a report piece by piece: the head, each test in order, and the tail. A large run need not fit in memory.
pub enum ReportWriter {
    Junit(junit::JunitWriter),
    Html(trace::Trace),
    Json,
    Trace(trace::Trace),
}

impl ReportWriter {
    pub fn head(&self, run: &Run) -> String {
        match self {
            Self::Junit(_) => junit::head(run),
            Self::Html(_) => html::head(run),
            Self::Trace(_) => String::new(),
            Self::Json => {
                format!("{},\"results\":[", json(run).strip_suffix('}').expect("a run is an object"))
            }
        }
    }

    pub fn test(&mut self, run: &Run, test: &TestResult) -> String {
        match self {
            Self::Junit(writer) => writer.test(run, test),
            Self::Html(trace) => {
                trace.add(test);
                html::test(test)
            }
            Self::Trace(trace) => {
                trace.add(test);
                String::new()
            }
            Self::Json => format!("{}\n{}", if test.index == 0 { "" } else { "," }, json(test)),
        }
    }

    pub fn tail(&self, run: &Run) -> String {
        match self {
            Self::Junit(writer) => writer.tail(run),
            Self::Html(trace) => trace.html().into_string() + html::TAIL,
            Self::Trace(trace) => trace.csv(),
            Self::Json => "\n]}\n".to_owned(),
        }
    }
}

impl ReportFormat {
    pub fn writer(self) -> ReportWriter {
        match self {
            Self::Junit => ReportWriter::Junit(junit::JunitWriter::default()),
            Self::Html => ReportWriter::Html(trace::Trace::default()),
            Self::Trace => ReportWriter::Trace(trace::Trace::default()),
            Self::Json => ReportWriter::Json,
        }
    }

    pub fn media_type(self) -> &'static str {
        match self {
            Self::Junit => "application/xml; charset=utf-8",
            Self::Html => "text/html; charset=utf-8",
            Self::Json => "application/json",
            Self::Trace => "text/csv; charset=utf-8",
        }
    }

    pub fn extension(self) -> &'static str {
        match self {
            Self::Junit => "xml",
            Self::Trace => "csv",
            Self::Html | Self::Json => self.name(),
        }
    }
}

fn json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("what the API serves has only text keys")
}
