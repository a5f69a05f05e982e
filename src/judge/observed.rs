//! Turns the observations of a payment into the evidence to store, and a judge that sees them
//! unmasked.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use super::{
    Faults, Judge, arqc,
    facts::{Content, Contents, Facts},
    faults,
};
use crate::{
    emv::{
        CardSecrets, Hex, List, Log, MaskedText, Masker, Masking, RawReport, Tag, Tlv,
        UnreplacedRefusal,
        apdu::{Gap, LogError, RawTrace, Trace, TraceSource, read_log},
        outcome::OutcomeStatus,
        tlv,
    },
    issuer::Authorization,
    model::{Evidence, Part, PaymentState, Status},
};

/// Everything that was observed of one payment, unmasked.
#[derive(Clone, Default)]
pub struct Observed {
    /// The POI's reply to the start-payment message.
    pub reply: Option<Status>,
    /// The test states a status code, so any code is an answer to be checked and none is a fault.
    pub expects_code: bool,
    pub duration: Duration,
    /// How much of the duration may have been spent in swittest and not in the terminal.
    pub own_delay: Duration,
    /// The payment's state in Switcloud, or `None` for a payment that swittest did not create.
    pub state: Option<PaymentState>,
    pub report: RawReport,
    /// The transaction data as swittest gave it. The terminal may write over that in `report`.
    pub sent_trd: Hex,
    /// The exchanges with the card, if a probe recorded them.
    pub trace: Option<RawTrace>,
    pub card_seed: Option<u32>,
    /// The card's rules that applied in the test's earlier payments.
    pub earlier_rules: BTreeSet<u32>,
    /// Whether swittest played the issuer, and if so the terminal's latest request to it.
    pub has_issuer: bool,
    pub online_request: Option<Authorization>,
    pub faults: Faults,
    pub is_probe_silent: bool,
    /// Why Switcloud refused one of the terminal's writes.
    pub refusal: Option<String>,
    pub unreplaced_refusal: Option<UnreplacedRefusal>,
}

impl Observed {
    /// Returns a judge for the payment, and its masked evidence.
    pub fn examine(&self, masking: Masking, card: &CardSecrets) -> (Judge, Evidence) {
        let parsed = Parsed::of(self);
        let pin_blocks = self
            .report
            .pin_block
            .iter()
            .chain(&self.report.earlier_pin_blocks);
        let masker = Masker::with_card(
            masking,
            pin_blocks.map(String::as_str),
            parsed.lists(),
            card,
        );
        let mut evidence = self.evidence(&parsed, &masker);
        let facts = Facts::of(
            &evidence,
            evidence.fault.clone(),
            parsed.into_contents(self.pin_block()),
        );
        let mut judge = Judge { facts, masker };
        evidence.agreement = judge.compare_with_trace();
        judge.facts.agreement = evidence.agreement.clone().unwrap_or_default();
        (judge, evidence)
    }

    fn evidence(&self, parsed: &Parsed<'_>, masker: &Masker) -> Evidence {
        let broken_off = faults::rank(self);
        let probe_failed =
            self.faults.probe.is_some() || (self.is_probe_silent && broken_off.is_some());
        let (fault, broken_off) = match faults::contradiction(self, broken_off.is_some()) {
            Some(contradiction) => (Some(contradiction), broken_off),
            None => (broken_off, None),
        };
        let mask = |reported: &ReportedTlv<'_>| reported.mask(masker);
        let is_trd_rewritten = parsed
            .trd
            .as_ref()
            .is_some_and(|trd| trd.bytes() != Some(&self.sent_trd));
        let trace = parsed.trace.as_ref();
        let gap = trace.and_then(|trace| trace.gap);
        let mut applied_rules = self.earlier_rules.clone();
        applied_rules.extend(
            trace
                .into_iter()
                .flat_map(Trace::exchanges)
                .flat_map(|one| &one.rules),
        );
        let out_of_date = self
            .unreplaced_refusal
            .as_ref()
            .map(|refusal| refusal.fields.clone());
        Evidence {
            revision: Evidence::REVISION,
            status_code: self.reply.as_ref().map(|reply| reply.code),
            duration_ms: millis(self.duration),
            own_delay_ms: Some(millis(self.own_delay)).filter(|delay| *delay > 0),
            state: self.state,
            outcome_status: self.outcome_status(),
            trd: parsed.trd.as_ref().map(mask),
            sent_trd: is_trd_rewritten.then(|| masker.mask_tlv(&self.sent_trd, &parsed.sent_trd)),
            authorization: parsed.authorization.as_ref().map(mask),
            completion: parsed.completion.as_ref().map(mask),
            has_pin_block: self.state.map(|_| self.report.pin_block.is_some()),
            logs: self
                .report
                .logs
                .iter()
                .map(|(log, text)| (*log, parsed.mask_log(*log, text, masker)))
                .collect(),
            exchanges: trace.map(|trace| masker.mask_trace(trace)),
            exchanges_source: trace.map(|trace| trace.source),
            exchanges_cut: gap == Some(Gap::Cut),
            exchanges_unread_line: if let Some(Gap::UnreadLine(line)) = gap {
                Some(line)
            } else {
                None
            },
            applied_rules,
            card_seed: self.card_seed,
            agreement: None,
            issuer: self
                .has_issuer
                .then(|| arqc::evidence(self.online_request.as_ref(), trace, masker)),
            probe_failed,
            broken_off,
            refusal: self.refusal.clone(),
            out_of_date: out_of_date.unwrap_or_default(),
            notes: self.notes(parsed, fault.is_some()),
            fault,
        }
    }

    /// Returns `None` if it is not known what the terminal wrote.
    fn outcome_status(&self) -> Option<OutcomeStatus> {
        self.state?;
        match (self.report.outcome_status, &self.refusal) {
            (None, Some(_)) => None,
            (status, _) => Some(status.unwrap_or(OutcomeStatus::Undefined)),
        }
    }

    fn pin_block(&self) -> Option<Tlv> {
        let text = self.report.pin_block.as_ref()?;
        let bytes = text
            .parse()
            .unwrap_or_else(|_| Hex(text.clone().into_bytes()));
        tlv::read(&tlv::encode([(Tag::PIN_DATA, &*bytes)]))
            .elements
            .pop()
    }

    /// Returns what else is unusual. A fault's own message already tells how the devices answered.
    fn notes(&self, parsed: &Parsed<'_>, has_fault: bool) -> Vec<String> {
        let mut notes = Vec::new();
        if !has_fault {
            notes.extend(
                self.reply
                    .as_ref()
                    .and_then(faults::device_error)
                    .map(|error| error.message),
            );
            if self.is_probe_silent {
                notes.push(
                    "the probe never answered, so its card may not have been read".to_owned(),
                );
            }
        }
        if let Some(error) = &parsed.log_error {
            notes.push(format!("the apdus log is not read as exchanges: {error}"));
        }
        if let Some(gap @ Gap::UnreadLine(_)) = parsed.trace.as_ref().and_then(|trace| trace.gap) {
            notes.push(format!("the trace of the card {gap}"));
        }
        notes.extend(self.refusal.clone());
        for (part, reported) in [
            (Part::Authorization, &parsed.authorization),
            (Part::Completion, &parsed.completion),
        ] {
            if let Some(error) = reported
                .as_ref()
                .and_then(ReportedTlv::list)
                .and_then(List::error)
            {
                notes.push(format!("the {part} cannot be read to its end: {error}"));
            }
        }
        notes
    }
}

/// The texts of a payment, each parsed once for both masking and judging.
struct Parsed<'a> {
    trd: Option<ReportedTlv<'a>>,
    sent_trd: List,
    authorization: Option<ReportedTlv<'a>>,
    completion: Option<ReportedTlv<'a>>,
    tlv_logs: BTreeMap<Log, ReportedTlv<'a>>,
    /// The probe's trace, or else the one in the terminal's `apdus` log.
    trace: Option<Trace>,
    /// Why the `apdus` log cannot be read.
    log_error: Option<LogError>,
}

impl<'a> Parsed<'a> {
    fn of(observed: &'a Observed) -> Self {
        let report = &observed.report;
        let logged = report.logs.get(&Log::Apdus).map(|text| read_log(text));
        let trace = match (&observed.trace, &logged) {
            (Some(recorded), _) => Some(recorded.read(TraceSource::Probe)),
            (None, Some(Ok(logged))) => Some(logged.read(TraceSource::Terminal)),
            (None, _) => None,
        };
        let tlv_logs = report.logs.iter().filter(|(log, _)| log.is_tlv());
        Self {
            trd: report.trd.as_deref().map(ReportedTlv::new),
            sent_trd: tlv::read(&observed.sent_trd),
            authorization: report.authorization.as_deref().map(ReportedTlv::new),
            completion: report.completion.as_deref().map(ReportedTlv::new),
            tlv_logs: tlv_logs
                .map(|(log, text)| (*log, ReportedTlv::new(text)))
                .collect(),
            trace,
            log_error: logged.and_then(Result::err),
        }
    }

    fn lists(&self) -> impl Iterator<Item = &List> {
        let parts = [&self.authorization, &self.completion, &self.trd]
            .into_iter()
            .flatten();
        let reported = parts
            .chain(self.tlv_logs.values())
            .filter_map(ReportedTlv::list);
        reported
            .chain(self.trace.iter().flat_map(Trace::lists))
            .chain([&self.sent_trd])
    }

    fn mask_log(&self, log: Log, text: &str, masker: &Masker) -> MaskedText {
        if let Some(reported) = self.tlv_logs.get(&log) {
            return reported.mask(masker);
        }
        // A PIN cannot be found in a command that cannot be read.
        let has_unread_command = self
            .log_error
            .as_ref()
            .is_some_and(|error| *error != LogError::NoCommand);
        if log == Log::Apdus && has_unread_command {
            MaskedText::withheld(text)
        } else {
            masker.mask_text(text)
        }
    }

    fn into_contents(mut self, pin_block: Option<Tlv>) -> Contents {
        let content =
            |reported: Option<ReportedTlv<'_>>| match reported.map(|reported| reported.read) {
                None => Content::Missing,
                Some(Ok((_, list))) => Content::Tlv(list),
                Some(Err(cause)) => Content::NotHex(cause),
            };
        Contents {
            authorization: content(self.authorization),
            completion: content(self.completion),
            all_tags: content(self.tlv_logs.remove(&Log::AllTags)),
            signals: content(self.tlv_logs.remove(&Log::Signals)),
            sent_trd: self.sent_trd,
            pin_block,
            trace: self.trace,
        }
    }
}

/// A text of the report that should be TLV in hex.
struct ReportedTlv<'a> {
    text: &'a str,
    /// The bytes and their elements, or why the text is not hex.
    read: Result<(Hex, List), String>,
}

impl<'a> ReportedTlv<'a> {
    fn new(text: &'a str) -> Self {
        let read = text
            .parse::<Hex>()
            .map_err(|error| error.to_string())
            .map(|bytes| {
                let list = tlv::read(&bytes);
                (bytes, list)
            });
        Self { text, read }
    }

    fn bytes(&self) -> Option<&Hex> {
        self.read.as_ref().ok().map(|(bytes, _)| bytes)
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

fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}
