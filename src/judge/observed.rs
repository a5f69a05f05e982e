//! From all that was seen of a payment to its judge and its evidence.

use std::{collections::BTreeMap, time::Duration};

use super::{
    Judge, NoValue, contradiction, signals,
    source::{Kind, Source},
};
use crate::{
    emv::{Hex, Kept, List, Log, Masker, Masking, RawReport, Tag, tlv},
    model::{Evidence, Part, PaymentState, Reason, ReasonCode},
};

/// All that was seen of one payment, unmasked.
#[derive(Clone, Default)]
pub struct Observed {
    pub status_code: Option<u32>,
    pub duration: Duration,
    /// How much of the duration may be swittest's own doing.
    pub own_delay: Duration,
    /// `None` for a payment that was made elsewhere.
    pub state: Option<PaymentState>,
    pub report: RawReport,
    /// Why the payment did not reach its end. The report is then not the terminal's last word.
    pub fault: Option<Reason>,
    /// The probe failed, so not even the POI's status code can be held against it.
    pub probe_failed: bool,
    /// Why Switcloud refused a write, which may have held what the report lacks.
    pub refusal: Option<String>,
    pub notes: Vec<String>,
}

/// A text of the report that should be TLV in hex. It is read once, for masking and for judging.
struct Written<'a> {
    text: &'a str,
    /// An error says why the text is not hex.
    read: Result<(Hex, List), String>,
}

impl<'a> Written<'a> {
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

    fn keep(&self, masker: &Masker) -> Kept {
        match &self.read {
            Ok((bytes, list)) => masker.keep_tlv(bytes, list),
            Err(_) => masker.keep_unreadable(self.text),
        }
    }
}

impl Observed {
    /// `card` is the card that the payment was made with. If it is TLV, its PAN is masked wherever it turns up.
    pub fn examine(mut self, masking: Masking, card: Option<&str>) -> (Judge, Evidence) {
        self.fault = self.fault.or_else(|| contradiction::find(&self.report));
        let report = &self.report;
        let [trd, authorization, completion, card] =
            [report.trd.as_deref(), report.authorization.as_deref(), report.completion.as_deref(), card]
                .map(|text| text.map(Written::new));
        let tlv_logs = report.logs.iter().filter(|(log, _)| log.is_tlv());
        let mut logs: BTreeMap<_, _> = tlv_logs.map(|(log, text)| (*log, Written::new(text))).collect();
        let all = [&authorization, &completion, &trd, &card].into_iter().flatten().chain(logs.values());
        let masker = Masker::new(masking, report.pin_block.as_deref(), all.filter_map(Written::list));

        let keep = |written: &Written<'_>| written.keep(&masker);
        let keep_log = |log, text| logs.get(log).map_or_else(|| masker.keep_text(text), keep);
        let parts = [(Part::Authorization, &authorization), (Part::Completion, &completion)];
        let broken = parts.into_iter().filter_map(|(part, written)| {
            Some(format!("the {part} cannot be read to its end: {}", written.as_ref()?.list()?.error()?))
        });
        let evidence = Evidence {
            status_code: self.status_code,
            duration_ms: self.duration.as_millis().try_into().unwrap_or(u64::MAX),
            state: self.state,
            trd: trd.as_ref().map(keep),
            authorization: authorization.as_ref().map(keep),
            completion: completion.as_ref().map(keep),
            has_pin_block: self.state.map(|_| report.pin_block.is_some()),
            logs: report.logs.iter().map(|(log, text)| (*log, keep_log(log, text))).collect(),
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
            authorization: self.source(Kind::Part(Part::Authorization), authorization),
            completion: self.source(Kind::Part(Part::Completion), completion),
            all_tags: self.source(Kind::Log(Log::AllTags), logs.remove(&Log::AllTags)),
            signals: signals::split(self.source(Kind::Log(Log::Signals), logs.remove(&Log::Signals))),
            pin_block: Ok(pin_block),
            masker,
        };
        (judge, evidence)
    }

    fn source(&self, kind: Kind, written: Option<Written<'_>>) -> Source {
        // Filler alone is no report, and must not prove that a tag is absent.
        let written = written.filter(|written| !written.list().is_some_and(List::is_empty));
        let list = match (&self.fault, written, &self.refusal) {
            (Some(fault), ..) => Err(NoValue::Unknowable(fault.clone())),
            _ if self.state.is_none() => Err(NoValue::made_elsewhere()),
            (None, Some(Written { read: Ok((_, list)), .. }), _) => Ok(list),
            (None, Some(Written { read: Err(cause), .. }), _) => {
                Err(kind.gap(&format!("is not hex: {cause}")))
            }
            (None, None, Some(refusal)) => Err(match kind {
                Kind::Part(part) => NoValue::Unknowable(
                    ReasonCode::ProtocolError.because(format!("there is no {part}; {refusal}")),
                ),
                Kind::Log(_) => kind.gap(&format!("is missing or out of date; {refusal}")),
            }),
            (None, None, None) => Err(kind.gap("was not reported")),
        };
        Source { kind, list }
    }
}
