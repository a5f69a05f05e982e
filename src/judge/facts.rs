//! Decides what is known of a payment. This is the one place that does, for a new payment and for a
//! stored one.
//!
//! A wrong answer that the terminal gave counts against it, even if the payment then broke off.
//! What the terminal did not get to write, or may still have changed, does not.

use super::{
    NoValue, signals,
    source::{SourceKind, TlvSource},
};
use crate::{
    emv::{
        List, Log, ReportField, Tlv,
        apdu::Trace,
        outcome::{self, APPROVED, DECLINED, OutcomeStatus, STATUS},
        outcomes_in_list,
    },
    model::{
        Agreement, ArqcStatus, Evidence, IssuerEvidence, Part, PaymentState, Reason, ReasonCode,
    },
};

/// The parts of a payment that masking changes. They are unmasked for a new payment, and masked for
/// a stored one.
pub struct Contents {
    pub authorization: Content,
    pub completion: Content,
    pub all_tags: Content,
    pub signals: Content,
    pub sent_trd: List,
    /// The PIN block, as an element with tag 99.
    pub pin_block: Option<Tlv>,
    pub trace: Option<Trace>,
}

/// A part or a log that should be TLV in hex.
pub enum Content {
    Missing,
    Tlv(List),
    /// With the cause.
    NotHex(String),
    /// Why the stored evidence does not show what the terminal wrote.
    Unknown(String),
}

pub struct Facts {
    pub status_code: Option<u32>,
    pub duration_ms: u64,
    /// How much of the duration may have been spent in swittest and not in the terminal.
    pub own_delay_ms: u64,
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
    pub agreement: Agreement,
    pub issuer: Result<IssuerEvidence, NoValue>,
}

pub struct KnownTrace {
    pub trace: Trace,
    /// Why the terminal may have sent other commands too, or might yet have sent them.
    pub doubt: Option<Reason>,
}

impl Facts {
    /// `fault` is that of the evidence, or one that other expectations make of its status code.
    pub fn of(evidence: &Evidence, fault: Option<Reason>, contents: Contents) -> Self {
        let progress = Progress::of(evidence, fault.as_ref(), &contents.authorization);
        let mut written_parts = Vec::new();
        for (part, content) in [
            (Part::Authorization, &contents.authorization),
            (Part::Completion, &contents.completion),
        ] {
            if content.is_written() {
                written_parts.push(part);
            }
        }
        Self {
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
            sent_trd: TlvSource::new(SourceKind::Log(Log::Trd), Ok(contents.sent_trd)),
            signals: signals::split(progress.log(Log::Signals, contents.signals)),
            pin_block: progress.pin_block(contents.pin_block),
            trace: progress.trace(contents.trace),
            agreement: evidence.agreement.clone().unwrap_or_default(),
            issuer: progress.issuer(),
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

    pub fn trace(&self) -> Result<&KnownTrace, NoValue> {
        self.trace.as_ref().map_err(NoValue::clone)
    }
}

impl Content {
    /// A text with only filler counts as not written, so that it cannot prove that a tag is absent.
    fn is_written(&self) -> bool {
        match self {
            Self::Missing | Self::Unknown(_) => false,
            Self::Tlv(list) => !list.is_empty(),
            Self::NotHex(_) => true,
        }
    }

    fn last_outcome(&self) -> Option<Vec<u8>> {
        let Self::Tlv(list) = self else { return None };
        outcomes_in_list(list).pop().map(|outcome| outcome.0)
    }
}

/// How far the terminal got.
struct Progress<'a> {
    evidence: &'a Evidence,
    unfinished: Option<&'a Reason>,
    probe_failed: bool,
    /// Whether the terminal has approved or declined for good, and so is done with the card.
    has_decided: bool,
}

impl<'a> Progress<'a> {
    fn of(evidence: &'a Evidence, fault: Option<&'a Reason>, authorization: &Content) -> Self {
        let probe_failed =
            fault.is_some() && (evidence.probe_failed || !evidence.is_of_current_revision());
        let unfinished =
            fault.filter(|fault| probe_failed || fault.code != ReasonCode::Contradiction);
        let unfinished = evidence.broken_off.as_ref().or(unfinished);
        let has_ended_with_decision = evidence.state == Some(PaymentState::Completed)
            && evidence
                .outcome_status
                .is_some_and(OutcomeStatus::is_decision);
        let status = authorization
            .last_outcome()
            .and_then(|outcome| STATUS.read(&outcome));
        let has_decided_offline = matches!(status.as_deref(), Some(APPROVED | DECLINED));
        let is_up_to_date = !probe_failed && evidence.out_of_date.is_empty();
        let has_decided = is_up_to_date && (has_ended_with_decision || has_decided_offline);
        Self {
            evidence,
            unfinished,
            probe_failed,
            has_decided,
        }
    }

    /// Fails if the payment broke off, unless the terminal had given its last word on the matter by
    /// then.
    fn unless_open(&self, is_last_word: bool) -> Result<(), NoValue> {
        match self.unfinished {
            Some(fault) if self.probe_failed || !is_last_word => {
                Err(NoValue::Unknowable(fault.clone()))
            }
            _ => Ok(()),
        }
    }

    fn is_completed(&self) -> bool {
        self.evidence.state == Some(PaymentState::Completed)
    }

    fn outcome_status(&self) -> Result<OutcomeStatus, NoValue> {
        let is_last_word = match self.evidence.outcome_status {
            None | Some(OutcomeStatus::Undefined) => false,
            // No write may change a decision, so a refused one makes no difference.
            Some(status) if status.is_decision() => true,
            Some(_) if !self.evidence.out_of_date.is_empty() => false,
            Some(status) => status.is_final() || self.is_completed(),
        };
        self.unless_open(is_last_word)?;
        match (self.evidence.outcome_status, &self.evidence.refusal) {
            _ if self.evidence.state.is_none() => Err(NoValue::made_elsewhere()),
            (Some(OutcomeStatus::Undefined), _) => Err(NoValue::NotReported(
                "the terminal wrote no outcome_status".to_owned(),
            )),
            (Some(status), _) => Ok(status),
            (None, Some(refusal)) => Err(refused("outcome_status", refusal)),
            (None, None) => Err(NoValue::not_checked("the evidence has no outcome_status")),
        }
    }

    fn part(&self, part: Part, content: Content) -> TlvSource {
        let field = if part == Part::Completion {
            ReportField::Completion
        } else {
            ReportField::Authorization
        };
        let asks_for_restart = match content.last_outcome() {
            Some(outcome) => outcome::asks_for_restart(&outcome),
            None => self
                .evidence
                .outcome_status
                .is_some_and(OutcomeStatus::asks_for_restart),
        };
        let is_last_word = content.is_written()
            && !self.evidence.out_of_date.contains(&field)
            && (self.is_completed() || !asks_for_restart);
        self.source(SourceKind::Part(part), content, is_last_word)
    }

    fn log(&self, log: Log, content: Content) -> TlvSource {
        let is_last_word = self.has_decided && content.is_written();
        self.source(SourceKind::Log(log), content, is_last_word)
    }

    fn source(&self, kind: SourceKind, content: Content, is_last_word: bool) -> TlvSource {
        let list = self
            .unless_open(is_last_word)
            .and_then(|()| self.list(kind, content));
        TlvSource::new(kind, list)
    }

    fn list(&self, kind: SourceKind, content: Content) -> Result<List, NoValue> {
        if self.evidence.state.is_none() {
            return Err(NoValue::made_elsewhere());
        }
        match (content, &self.evidence.refusal, kind) {
            (Content::Tlv(list), ..) if !list.is_empty() => Ok(list),
            (Content::NotHex(cause), ..) => Err(kind.no_value(&format!("is not hex: {cause}"))),
            (_, Some(refusal), SourceKind::Part(part)) => Err(refused(part.name(), refusal)),
            (Content::Unknown(why), ..) => Err(NoValue::not_checked(why)),
            (_, Some(refusal), _) => {
                Err(kind.no_value(&format!("is missing or out of date; {refusal}")))
            }
            (_, None, _) => Err(kind.no_value("was not reported")),
        }
    }

    fn pin_block(&self, block: Option<Tlv>) -> Result<Option<Tlv>, NoValue> {
        let is_up_to_date = !self.evidence.out_of_date.contains(&ReportField::PinBlock);
        self.unless_open(is_up_to_date && (block.is_some() || self.has_decided))?;
        match self.evidence.has_pin_block {
            Some(_) => Ok(block),
            None => Err(NoValue::not_checked(
                "the evidence does not say whether there was a PIN block",
            )),
        }
    }

    fn trace(&self, trace: Option<Trace>) -> Result<KnownTrace, NoValue> {
        self.unless_open(trace.is_some())?;
        let trace = trace.ok_or_else(|| {
            SourceKind::Exchanges.no_value(
                "is missing; it comes from a probe that traces, or from the terminal's apdus log",
            )
        })?;
        let gap = trace
            .gap
            .map(|gap| ReasonCode::MissingLog.because(format!("the trace of the card {gap}")));
        let unfinished = self.unfinished.filter(|_| !self.has_decided);
        Ok(KnownTrace {
            trace,
            doubt: unfinished.cloned().or(gap),
        })
    }

    fn issuer(&self) -> Result<IssuerEvidence, NoValue> {
        let issuer = self.evidence.issuer.clone();
        let was_asked = issuer
            .as_ref()
            .is_some_and(|issuer| issuer.arqc != ArqcStatus::None);
        self.unless_open(self.has_decided || (was_asked && self.evidence.out_of_date.is_empty()))?;
        issuer
            .ok_or_else(|| NoValue::not_checked("swittest did not play the issuer in this payment"))
    }
}

fn refused(what: &str, refusal: &str) -> NoValue {
    NoValue::Unknowable(ReasonCode::ProtocolError.because(format!("there is no {what}; {refusal}")))
}
