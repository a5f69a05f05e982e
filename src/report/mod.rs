//! Makes reports, comparisons and recordings from stored results. No I/O.

mod diff;
mod html;
mod junit;
pub mod markup;
mod record;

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
    }
}

/// Writes a report piece by piece: the head, each test in order, and the tail. A large run need not fit in memory.
pub enum ReportWriter {
    Junit(junit::JunitWriter),
    Html,
    Json,
}

impl ReportWriter {
    pub fn head(&self, run: &Run) -> String {
        match self {
            Self::Junit(_) => junit::head(run),
            Self::Html => html::head(run),
            Self::Json => {
                format!("{},\"results\":[", json(run).strip_suffix('}').expect("a run is an object"))
            }
        }
    }

    pub fn test(&mut self, run: &Run, test: &TestResult) -> String {
        match self {
            Self::Junit(writer) => writer.test(run, test),
            Self::Html => html::test(test),
            Self::Json => format!("{}\n{}", if test.index == 0 { "" } else { "," }, json(test)),
        }
    }

    pub fn tail(&self, run: &Run) -> String {
        match self {
            Self::Junit(writer) => writer.tail(run),
            Self::Html => html::TAIL.to_owned(),
            Self::Json => "\n]}\n".to_owned(),
        }
    }
}

impl ReportFormat {
    pub fn writer(self) -> ReportWriter {
        match self {
            Self::Junit => ReportWriter::Junit(junit::JunitWriter::default()),
            Self::Html => ReportWriter::Html,
            Self::Json => ReportWriter::Json,
        }
    }

    pub fn media_type(self) -> &'static str {
        match self {
            Self::Junit => "application/xml; charset=utf-8",
            Self::Html => "text/html; charset=utf-8",
            Self::Json => "application/json",
        }
    }

    pub fn extension(self) -> &'static str {
        if self == Self::Junit { "xml" } else { self.name() }
    }
}

fn json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("what the API serves has only text keys")
}
