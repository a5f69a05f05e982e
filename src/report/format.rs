//! The formats of a report.

use crate::text::named_enum;

named_enum! {
    pub enum ReportFormat as "report format" {
        Junit = "junit",
        Html = "html",
        Json = "json",
        Trace = "trace",
    }
}

impl ReportFormat {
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
