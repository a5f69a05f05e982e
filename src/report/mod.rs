//! What is made of stored results: reports, comparisons and recordings. No I/O.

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
    pub enum Format as "report format" {
        Junit = "junit",
        Html = "html",
        Json = "json",
    }
}

/// Writes a report piece by piece: its head, each test in order, and its tail. So no run is too large for one.
pub enum Writer {
    Junit(junit::Writer),
    Html,
    Json,
}

impl Writer {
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

impl Format {
    pub fn writer(self) -> Writer {
        match self {
            Self::Junit => Writer::Junit(junit::Writer::default()),
            Self::Html => Writer::Html,
            Self::Json => Writer::Json,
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
