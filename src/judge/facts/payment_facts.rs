//! Decides what is known of a payment. This is the one place that does, for a new payment and for a
//! stored one.

use super::{
    contents::Contents,
    known_trace::KnownTrace,
    no_value::{NoValue, SourceKind},
    progress::PaymentProgress,
    signals,
    source::TlvSource,
};
use crate::{
    emv::apdu::CryptogramType,
    emv::{Interface, List, Log, Tag, Tlv, outcome::OutcomeStatus},
    model::{Agreement, Evidence, IssuerEvidence, OutsideView, Part, Reason},
};

/// What checks are made from. Where a value is not the terminal's last word, its place holds the
/// reason instead.
pub struct Facts {
    pub status_code: Option<u32>,
    pub duration_ms: u64,
    /// How much of the duration may have been spent in swittest and not in the terminal.
    pub own_delay_ms: u64,
    /// What keeps the payment from a PASS: a contradiction in the report, or else what broke it
    /// off.
    pub fault: Option<Reason>,
    /// The fault, if it kept the payment from its end.
    pub unfinished: Option<Reason>,
    /// Whether the probe may have caused the fault. If so, even a wrong status code is not held
    /// against the POI.
    pub probe_failed: bool,
    /// Whether the terminal has approved or declined for good, and so is done with the card.
    pub has_decided: bool,
    pub outcome_status: Result<OutcomeStatus, NoValue>,
    pub authorization: TlvSource,
    pub completion: TlvSource,
    /// The parts that the terminal wrote, whether or not they can be read.
    pub written_parts: Vec<Part>,
    pub all_tags: TlvSource,
    /// The transaction data as swittest gave it, whatever the terminal has written over it since.
    pub sent_trd: TlvSource,
    pub signals: Result<Vec<TlvSource>, NoValue>,
    pub pin_block: Result<Option<Tlv>, NoValue>,
    pub trace: Result<KnownTrace, NoValue>,
    /// By the exchanges, or else by the authorization.
    pub interface: Option<Interface>,
    pub agreement: Agreement,
    pub issuer: Result<IssuerEvidence, NoValue>,
    pub issuer_answer: Option<List>,
    pub reversal: Result<bool, NoValue>,
    pub outside: Option<OutsideView>,
}

impl Facts {
    /// `fault` is that of the evidence, or one that other expectations make of its status code.
    pub fn of(evidence: &Evidence, fault: Option<Reason>, contents: Contents) -> Self {
        let progress = PaymentProgress::of(evidence, fault.as_ref(), &contents.authorization);
        let mut written_parts = Vec::new();
        for (part, content) in [
            (Part::Authorization, &contents.authorization),
            (Part::Completion, &contents.completion),
        ] {
            if content.is_written() {
                written_parts.push(part);
            }
        }
        let interface = contents.interface();
        let mut sent_trd = contents.sent_trd;
        if evidence.has_own_clock {
            sent_trd
                .elements
                .retain(|one| !matches!(one.tag, Tag::DATE | Tag::TIME));
        }
        Self {
            interface,
            status_code: evidence.status_code,
            duration_ms: evidence.duration_ms,
            own_delay_ms: evidence.own_delay_ms.unwrap_or(0),
            unfinished: progress.unfinished.cloned(),
            probe_failed: progress.probe_failed,
            has_decided: progress.has_decided,
            outcome_status: progress.outcome_status(),
            authorization: progress.part(Part::Authorization, contents.authorization),
            completion: progress.part(Part::Completion, contents.completion),
            written_parts,
            all_tags: progress.log(Log::AllTags, contents.all_tags),
            sent_trd: TlvSource::new(SourceKind::Log(Log::Trd), Ok(sent_trd)),
            signals: signals::split(progress.log(Log::Signals, contents.signals)),
            pin_block: progress.pin_block(contents.pin_block),
            trace: progress.trace(contents.trace),
            agreement: evidence.agreement.clone().unwrap_or_default(),
            issuer: progress.issuer(),
            issuer_answer: contents.issuer_answer,
            reversal: progress.reversal(),
            outside: evidence.outside,
            fault,
        }
    }

    /// Returns the authorization or the completion.
    pub fn part(&self, part: Part) -> &TlvSource {
        if part == Part::Completion {
            &self.completion
        } else {
            &self.authorization
        }
    }

    /// Whether the authorization is about the second cryptogram. A terminal that gets an ARQC and
    /// asks no issuer may write only one part, at the end.
    pub fn authorization_is_final(&self) -> bool {
        let trace = self.trace.as_ref().ok().map(|known| &known.trace);
        let transaction = trace.and_then(|trace| trace.final_transaction());
        let second = transaction.and_then(|transaction| transaction.cryptograms().nth(1));
        let (Some(second), Ok(reported)) = (second, self.authorization.list()) else {
            return false;
        };
        if self.written_parts.contains(&Part::Completion) {
            return false;
        }
        if let Some(cryptogram) = reported.find(Tag::CRYPTOGRAM) {
            return second.cryptogram() == Some(cryptogram.hex());
        }
        // The first cryptogram was an ARQC, so another type can only be the second's.
        let information = reported.find(Tag::CRYPTOGRAM_INFORMATION);
        let given = information.and_then(|one| CryptogramType::of(*one.value.first()?));
        given.is_some_and(|given| given != CryptogramType::Arqc)
            && given == second.given_cryptogram_type()
    }

    pub fn trace(&self) -> Result<&KnownTrace, NoValue> {
        self.trace.as_ref().map_err(NoValue::clone)
    }
}
