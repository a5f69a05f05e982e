//! Makes reports, comparisons and recordings from stored results. No I/O.

mod archive;
mod bundle;
mod diff;
mod html;
mod junit;
pub mod markup;
mod record;
mod trace;
mod waivers;

pub use archive::Archive;
pub use bundle::{BundleWriter, other_tests};
pub use diff::{Fingerprint, change};
pub use html::POLICY as HTML_POLICY;
pub use record::Recorder;
pub use waivers::{WaiverDrafter, waivers_as_yaml};

use crate::{
    model::{Message, PlannedTest, Run, TestResult, WaiverUse},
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

/// A result, with what only the HTML report says besides.
pub struct ReportedTest {
    pub result: TestResult,
    pub planned: Option<PlannedTest>,
    /// The messages of a test that is NON CONCLUSIVE.
    pub messages: Vec<Message>,
}

impl From<TestResult> for ReportedTest {
    fn from(result: TestResult) -> Self {
        Self {
            result,
            planned: None,
            messages: Vec::new(),
        }
    }
}

/// Writes a report piece by piece: the head, each test in order, and the tail. A large run need not
/// fit in memory.
pub enum ReportWriter {
    Junit(junit::JunitWriter),
    Html(trace::Trace),
    Json,
    Trace(trace::Trace),
}

impl ReportWriter {
    pub fn head(&self, run: &Run, waivers: &[WaiverUse]) -> String {
        match self {
            Self::Junit(_) => junit::head(run),
            Self::Html(_) => html::head(run, waivers),
            Self::Trace(_) => String::new(),
            Self::Json => {
                let waivers = if waivers.is_empty() {
                    String::new()
                } else {
                    format!(",\"waivers\":{}", json(&waivers))
                };
                format!(
                    "{}{waivers},\"results\":[",
                    json(run).strip_suffix('}').expect("a run is an object")
                )
            }
        }
    }

    pub fn test(&mut self, run: &Run, reported: &ReportedTest) -> String {
        let test = &reported.result;
        match self {
            Self::Junit(writer) => writer.test(run, test),
            Self::Html(trace) => {
                trace.add(test);
                html::test(reported)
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
