//! The texts of a new payment, each parsed once for both masking and judging.

use std::collections::BTreeMap;

use super::{
    contents::{Content, Contents},
    observed::Observed,
};
use crate::emv::{
    Hex, List, Log, MaskedText, Masker, Tag, Tlv,
    apdu::{LogError, Trace, TraceSource, read_log},
    tlv,
};

pub struct ParsedReport<'a> {
    pub trd: Option<ReportedTlv<'a>>,
    pub sent_trd: List,
    pub authorization: Option<ReportedTlv<'a>>,
    pub completion: Option<ReportedTlv<'a>>,
    tlv_logs: BTreeMap<Log, ReportedTlv<'a>>,
    pin_block: Option<&'a str>,
    /// The probe's trace, or else the one in the terminal's `apdus` log.
    pub trace: Option<Trace>,
    /// Why the `apdus` log cannot be read.
    pub log_error: Option<LogError>,
    /// A wrapped line or a chain of blocks may break a PIN up, so that it is not found in the text.
    log_may_hold_pin: bool,
    issuer_answer: Option<List>,
}

impl<'a> ParsedReport<'a> {
    pub fn of(observed: &'a Observed) -> Self {
        let report = &observed.report;
        let text = report.logs.get(&Log::Apdus);
        let logged = text.map(|text| read_log(text, observed.log_marks.as_ref()));
        let (logged, log_error) = match logged {
            Some(Ok(logged)) => (Some(logged.read(TraceSource::Terminal)), None),
            Some(Err(error)) => (None, Some(error)),
            None => (None, None),
        };
        let log_may_hold_pin = match (&logged, &log_error) {
            (Some(logged), _) => logged.exchanges().any(|one| one.instruction.carries_pin()),
            // A PIN cannot be found in a command that cannot be read.
            (None, Some(error)) => *error != LogError::NoCommand(None),
            (None, None) => false,
        };
        let recorded = observed.trace.as_ref();
        let trace = recorded
            .map(|recorded| recorded.read(TraceSource::Probe))
            .or(logged);
        let tlv_logs = report.logs.iter().filter(|(log, _)| log.is_tlv());
        let answer = observed
            .online_request
            .as_ref()
            .and_then(|request| request.answer.as_ref());
        Self {
            trd: report.trd.as_deref().map(ReportedTlv::new),
            sent_trd: tlv::read(&observed.sent_trd),
            authorization: report.authorization.as_deref().map(ReportedTlv::new),
            completion: report.completion.as_deref().map(ReportedTlv::new),
            tlv_logs: tlv_logs
                .map(|(log, text)| (*log, ReportedTlv::new(text)))
                .collect(),
            pin_block: report.pin_block.as_deref(),
            trace,
            log_error,
            log_may_hold_pin,
            issuer_answer: answer.map(|bytes| tlv::read(bytes)),
        }
    }

    pub fn lists(&self) -> Vec<&List> {
        let mut lists = Vec::new();
        for part in [&self.authorization, &self.completion, &self.trd] {
            lists.extend(part.as_ref().and_then(ReportedTlv::list));
        }
        lists.extend(self.tlv_logs.values().filter_map(ReportedTlv::list));
        if let Some(trace) = &self.trace {
            lists.extend(trace.lists());
        }
        lists.push(&self.sent_trd);
        lists
    }

    pub fn mask_log(&self, log: Log, text: &str, masker: &Masker) -> MaskedText {
        if let Some(reported) = self.tlv_logs.get(&log) {
            return reported.mask(masker);
        }
        if log == Log::Apdus && self.log_may_hold_pin {
            MaskedText::withheld(text)
        } else {
            masker.mask_text(text)
        }
    }

    pub fn into_contents(mut self) -> Contents {
        Contents {
            authorization: content(self.authorization),
            completion: content(self.completion),
            all_tags: content(self.tlv_logs.remove(&Log::AllTags)),
            signals: content(self.tlv_logs.remove(&Log::Signals)),
            sent_trd: self.sent_trd,
            pin_block: self.pin_block.and_then(pin_block),
            trace: self.trace,
            issuer_answer: self.issuer_answer,
        }
    }
}

/// A text of the report that should be TLV in hex.
pub struct ReportedTlv<'a> {
    text: &'a str,
    /// The bytes and their elements, or why the text is not hex.
    read: Result<(Hex, List), String>,
}

impl<'a> ReportedTlv<'a> {
    fn new(text: &'a str) -> Self {
        let read = match text.parse::<Hex>() {
            Ok(bytes) => {
                let list = tlv::read(&bytes);
                Ok((bytes, list))
            }
            Err(error) => Err(error.to_string()),
        };
        Self { text, read }
    }

    pub fn bytes(&self) -> Option<&Hex> {
        self.read.as_ref().ok().map(|(bytes, _)| bytes)
    }

    pub fn list(&self) -> Option<&List> {
        self.read.as_ref().ok().map(|(_, list)| list)
    }

    pub fn mask(&self, masker: &Masker) -> MaskedText {
        match &self.read {
            Ok((bytes, list)) => masker.mask_tlv(bytes, list),
            Err(_) => masker.mask_unreadable(self.text),
        }
    }
}

fn content(reported: Option<ReportedTlv<'_>>) -> Content {
    match reported.map(|reported| reported.read) {
        None => Content::Missing,
        Some(Ok((_, list))) => Content::Tlv(list),
        Some(Err(cause)) => Content::NotHex(cause),
    }
}

/// Returns the PIN block as an element with tag 99.
fn pin_block(text: &str) -> Option<Tlv> {
    let bytes = text.parse().unwrap_or_else(|_| Hex(text.into()));
    let encoded = tlv::encode([(Tag::PIN_DATA, &*bytes)]);
    tlv::read(&encoded).elements.pop()
}
