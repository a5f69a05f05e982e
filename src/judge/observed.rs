//! Turns the observations of a payment into a judge and the evidence to store.

use std::{collections::BTreeMap, time::Duration};

use super::{
    Judge, NoValue, arqc, card, contradiction,
    lookup::millis,
    signals,
    source::{SourceKind, TlvSource},
};
use crate::{
    emv::{
        Hex, List, Log, MaskedText, Masker, Masking, RawReport, Tag,
        apdu::{Exchange, Trace, TraceSource, read_log},
        outcome::OutcomeStatus,
        tlv,
    },
    issuer::Authorization,
    model::{Agreement, Evidence, Part, PaymentState, Reason, ReasonCode},
    text::plural,
};

/// Everything that was observed of one payment, unmasked.
#[derive(Clone, Default)]
pub struct Observed {
    pub status_code: Option<u32>,
    pub duration: Duration,
    /// How much of the duration may have been spent in swittest and not in the terminal.
    pub own_delay: Duration,
    /// The payment's state in Switcloud, or `None` for a payment that swittest did not create.
    pub state: Option<PaymentState>,
    pub report: RawReport,
    /// The transaction data as swittest gave it. The terminal may write over that in `report`.
    pub sent_trd: Hex,
    /// The exchanges with the card, if a probe recorded them.
    pub trace: Option<Trace>,
    /// Whether swittest played the issuer, and if so the terminal's latest request to it.
    pub has_issuer: bool,
    pub online_request: Option<Authorization>,
    /// Why the payment did not finish. The report may then be incomplete.
    pub fault: Option<Reason>,
    /// Whether the probe failed. If so, even a wrong status code is not the POI's fault.
    pub probe_failed: bool,
    /// Why Switcloud refused one of the terminal's writes. That write may have held what the report lacks.
    pub refusal: Option<String>,
    pub notes: Vec<String>,
}

/// A text of the report that should be TLV in hex. It is parsed once, for both masking and judging.
struct ReportedTlv<'a> {
    text: &'a str,
    /// The bytes and their elements, or why the text is not hex.
    read: Result<(Hex, List), String>,
}

impl<'a> ReportedTlv<'a> {
    fn new(text: &'a str) -> Self {
        let read = text.parse::<Hex>().map_err(|error| error.to_string()).map(|bytes| {
            let list = tlv::read(&bytes);
            (bytes, list)
        });
        Self { text, read }
    }

    fn list(&self) -> Option<&List> {
        self.read.as_ref().ok().map(|(_, list)| list)
    }

    fn mask(&self, masker: &Masker) -> MaskedText {
        match &self.read {
            Ok((bytes, list)) => masker.mask_tlv(bytes, list),
            Err(_) => masker.mask_unreadable(self.text),
        }
    }
}

impl Observed {
    /// Returns a judge for the payment, and its masked evidence. `card` is the card that the payment was made with.
    /// If the card is TLV, its PAN is masked wherever it occurs.
    pub fn examine(mut self, masking: Masking, card: Option<&str>) -> (Judge, Evidence) {
        self.fault = self.fault.or_else(|| contradiction::find(&self.report));
        let (source, trace) = self.take_trace().unzip();
        let exchanges = trace.as_ref().map(Trace::read);
        let report = &self.report;
        let [trd, authorization, completion, card] =
            [report.trd.as_deref(), report.authorization.as_deref(), report.completion.as_deref(), card]
                .map(|text| text.map(ReportedTlv::new));
        let sent_trd = tlv::read(&self.sent_trd);
        let is_trd_rewritten =
            trd.as_ref().is_some_and(|trd| trd.read.as_ref().is_ok_and(|(bytes, _)| *bytes != self.sent_trd));
        let tlv_logs = report.logs.iter().filter(|(log, _)| log.is_tlv());
        let mut logs: BTreeMap<_, _> = tlv_logs.map(|(log, text)| (*log, ReportedTlv::new(text))).collect();
        let all = [&authorization, &completion, &trd, &card].into_iter().flatten().chain(logs.values());
        let on_the_wire = exchanges.iter().flatten().flat_map(Exchange::lists);
        let masker = Masker::new(
            masking,
            report.pin_block.as_deref(),
            all.filter_map(ReportedTlv::list).chain(on_the_wire).chain([&sent_trd]),
        );

        let mask = |reported: &ReportedTlv<'_>| reported.mask(&masker);
        let mask_log = |log, text| logs.get(log).map_or_else(|| masker.mask_text(text), mask);
        let parts = [(Part::Authorization, &authorization), (Part::Completion, &completion)];
        let broken = parts.into_iter().filter_map(|(part, reported)| {
            Some(format!("the {part} cannot be read to its end: {}", reported.as_ref()?.list()?.error()?))
        });
        let outcome_status = self.outcome_status();
        let evidence = Evidence {
            status_code: self.status_code,
            duration_ms: millis(self.duration),
            own_delay_ms: Some(millis(self.own_delay)).filter(|delay| *delay > 0),
            state: self.state,
            outcome_status: outcome_status.clone().ok(),
            trd: trd.as_ref().map(mask),
            sent_trd: is_trd_rewritten.then(|| masker.mask_tlv(&self.sent_trd, &sent_trd)),
            authorization: authorization.as_ref().map(mask),
            completion: completion.as_ref().map(mask),
            has_pin_block: self.state.map(|_| report.pin_block.is_some()),
            logs: report.logs.iter().map(|(log, text)| (*log, mask_log(log, text))).collect(),
            exchanges: exchanges
                .as_ref()
                .map(|all| all.iter().map(|one| masker.mask_exchange(one)).collect()),
            exchanges_source: source,
            exchanges_cut: trace.is_some_and(|trace| trace.is_cut),
            agreement: None,
            issuer: self.has_issuer.then(|| {
                arqc::evidence(
                    self.online_request.as_ref(),
                    exchanges.as_deref().unwrap_or_default(),
                    &masker,
                )
            }),
            fault: self.fault.clone(),
            notes: self.notes.iter().chain(&self.refusal).cloned().chain(broken).collect(),
        };
        let pin_block = report.pin_block.as_ref().and_then(|text| {
            let bytes = text.parse().unwrap_or_else(|_| Hex(text.clone().into_bytes()));
            tlv::read(&tlv::encode([(Tag::PIN_DATA, &*bytes)])).elements.pop()
        });
        let judge = Judge {
            status_code: self.status_code,
            duration: self.duration,
            own_delay: self.own_delay,
            fault: self.fault.clone(),
            probe_failed: self.probe_failed,
            authorization: self.source(SourceKind::Part(Part::Authorization), authorization),
            completion: self.source(SourceKind::Part(Part::Completion), completion),
            all_tags: self.source(SourceKind::Log(Log::AllTags), logs.remove(&Log::AllTags)),
            signals: signals::split(self.source(SourceKind::Log(Log::Signals), logs.remove(&Log::Signals))),
            sent_trd: TlvSource::new(SourceKind::Log(Log::Trd), Ok(sent_trd)),
            pin_block: Ok(pin_block),
            outcome_status,
            exchanges: card::usable(exchanges, evidence.exchanges_cut, self.fault.as_ref()),
            agreement: Agreement::default(),
            issuer: evidence.issuer.clone(),
            masker,
        };
        let agreement = judge.compare_with_exchanges();
        (
            Judge { agreement: agreement.clone().unwrap_or_default(), ..judge },
            Evidence { agreement, ..evidence },
        )
    }

    /// Returns the probe's trace, or else the one in the terminal's `apdus` log.
    fn take_trace(&mut self) -> Option<(TraceSource, Trace)> {
        if let Some(trace) = self.trace.take() {
            return Some((TraceSource::Probe, trace));
        }
        let read = read_log(self.report.logs.get(&Log::Apdus)?);
        let read =
            read.map_err(|why| self.notes.push(format!("the apdus log is not read as exchanges: {why}")));
        let trace = read.ok()?;
        if trace.skipped_lines > 0 {
            self.notes.push(format!(
                "the exchanges leave out {} of the apdus log, for lack of a known mark",
                plural(trace.skipped_lines, "line")
            ));
        }
        Some((TraceSource::Terminal, trace))
    }

    fn outcome_status(&self) -> Result<OutcomeStatus, NoValue> {
        match (self.state, self.report.outcome_status, &self.refusal) {
            (None, ..) => Err(NoValue::made_elsewhere()),
            (_, None, Some(refusal)) => Err(NoValue::Unknowable(
                ReasonCode::ProtocolError.because(format!("there is no outcome_status; {refusal}")),
            )),
            (_, status, _) => Ok(status.unwrap_or(OutcomeStatus::Undefined)),
        }
    }

    fn source(&self, kind: SourceKind, reported: Option<ReportedTlv<'_>>) -> TlvSource {
        // A text with only filler counts as not reported, so that it cannot prove that a tag is absent.
        let reported = reported.filter(|reported| !reported.list().is_some_and(List::is_empty));
        let list = match (&self.fault, reported, &self.refusal) {
            (Some(fault), ..) => Err(NoValue::Unknowable(fault.clone())),
            _ if self.state.is_none() => Err(NoValue::made_elsewhere()),
            (None, Some(ReportedTlv { read: Ok((_, list)), .. }), _) => Ok(list),
            (None, Some(ReportedTlv { read: Err(cause), .. }), _) => {
                Err(kind.no_value(&format!("is not hex: {cause}")))
            }
            (None, None, Some(refusal)) => Err(match kind {
                SourceKind::Part(part) => NoValue::Unknowable(
                    ReasonCode::ProtocolError.because(format!("there is no {part}; {refusal}")),
                ),
                _ => kind.no_value(&format!("is missing or out of date; {refusal}")),
            }),
            (None, None, None) => Err(kind.no_value("was not reported")),
        };
        TlvSource::new(kind, list)
    }
}
